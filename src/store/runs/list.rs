//! The unfinished runs of a store.

use serde::{Deserialize, Serialize};

use crate::base::{ErrorKind, Result, Text, abort, time};
use crate::engine::{ListPlace, Pending, PendingQuery, Reach, Snapshot};
use crate::model::{Header, List, MetadataFilter, Record, RunState, Unfinished};
use crate::store::lookup;
use crate::store::standing::{Owed, owed};
use crate::store::store_handle::Store;

const PAGE: usize = 512;

/// Which sessions to look in, and which page to return.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
#[cfg_attr(feature = "node", derive(ts_rs::TS), ts(optional_fields = nullable))]
pub struct PendingOptions {
    /// Only those whose metadata matches.
    pub metadata: Option<MetadataFilter>,
    /// At most so many.
    pub limit: Option<u32>,
    /// The `cursor` of the last one on the page before.
    pub cursor: Option<String>,
}

/// Which runs to list.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
#[cfg_attr(feature = "node", derive(ts_rs::TS), ts(optional_fields = nullable))]
pub struct RunsOptions {
    /// Only those in this state.
    pub state: Option<RunState>,
    /// Only those whose session's metadata matches.
    pub metadata: Option<MetadataFilter>,
    /// At most so many.
    pub limit: Option<u32>,
    /// The `cursor` of the last one on the page before.
    pub cursor: Option<String>,
}

/// A run that has neither completed nor been cancelled.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
#[cfg_attr(feature = "node", derive(ts_rs::TS), ts(optional_fields))]
pub struct UnfinishedRun {
    /// Its session.
    pub session_id: Text,
    /// It stays the same while others go on with it.
    pub run_id: Text,
    /// Where it stands.
    pub state: RunState,
    /// When it started.
    pub started_at: Text,
    /// How often workers have taken it, apart from the times that it has then parked or been handed off.
    pub attempts: u32,
    /// Why it last stopped, if that was a failure.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<Text>,
    /// Whether its session is a storage of pi-durable.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    #[cfg_attr(feature = "node", ts(as = "Option<bool>"))]
    pub durable: bool,
    /// For the next page.
    pub cursor: String,
}

impl UnfinishedRun {
    pub(super) fn new(header: &Header, work: Unfinished, state: RunState, cursor: String) -> Self {
        let Unfinished { run_id, started_at, attempts, error, .. } = work;
        let (session_id, durable) = (header.id.clone(), header.is_durable());
        Self { session_id, run_id, state, started_at, attempts, error, durable, cursor }
    }
}

impl Store {
    /// The runs that have neither completed nor been cancelled, oldest first.
    pub fn runs(&self, options: &RunsOptions) -> Result<Vec<UnfinishedRun>> {
        let lists: &[List] = match options.state {
            Some(RunState::Live | RunState::Interrupted) => &[List::Open, List::Interrupted, List::Sleeping],
            Some(RunState::AwaitingApproval) => &[List::Parked],
            Some(RunState::Abandoned) => &[List::Open, List::Interrupted, List::Abandoned],
            Some(RunState::Completed | RunState::Cancelled) => &[],
            None => &[List::Open, List::Interrupted, List::Parked, List::Abandoned, List::Sleeping],
        };
        let RunsOptions { state: wanted, metadata, limit, cursor } = options.clone();
        self.find_pending(lists, &PendingOptions { metadata, limit, cursor }, |_, pending, cursor| {
            let is_wanted =
                |state| state != RunState::Cancelled && wanted.is_none_or(|wanted| wanted == state);
            let found = standing(pending).filter(|(_, state)| is_wanted(*state));
            if matches!(found, Some((_, RunState::AwaitingApproval))) && self.is_overtaken(pending)? {
                return Ok(None);
            }
            Ok(found.map(|(work, state)| UnfinishedRun::new(&pending.session.header, work, state, cursor)))
        })
    }

    /// The runs that a worker should [try to resume](crate::Session::resume) now, oldest first. Among them are dead ones that
    /// only need to be ended.
    pub fn due_runs(&self, options: &PendingOptions) -> Result<Vec<UnfinishedRun>> {
        self.require_writable()?;
        self.find_pending(&[List::Open, List::Interrupted, List::Sleeping], options, |_, pending, cursor| {
            let is_due = |(work, state): &(Unfinished, RunState)| {
                matches!(pending.record, Record::Run(_))
                    || (*state == RunState::Interrupted && work.due <= time::now())
            };
            let found = standing(pending)
                .filter(is_due)
                .filter(|_| !pending.runs.iter().any(|(_, is_alive)| *is_alive));
            Ok(found.map(|(work, state)| UnfinishedRun::new(&pending.session.header, work, state, cursor)))
        })
    }

    /// Whether a parked run's session has gone on without it, by a plain append or a move of its leaf.
    fn is_overtaken(&self, pending: &Pending) -> Result<bool> {
        let is_parked = |snapshot: &mut dyn Snapshot| {
            let view = lookup::end_of_session(snapshot)?;
            Ok(matches!(owed(snapshot.journal(), &view)?, Owed::Approval { .. }))
        };
        let session = self.open_unless_deleted(&pending.session.reference());
        match session
            .and_then(|session| session.map(|session| session.read_as(Reach::End, is_parked)).transpose())
        {
            Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::Corrupt) => Ok(true),
            answer => Ok(answer? != Some(true)),
        }
    }

    /// What `pick` makes of the records on some lists. It is given when each came on its list, and its cursor.
    pub(super) fn find_pending<T>(
        &self,
        lists: &[List],
        PendingOptions { metadata, limit, cursor }: &PendingOptions,
        mut pick: impl FnMut(time::Micros, &Pending, String) -> Result<Option<T>>,
    ) -> Result<Vec<T>> {
        let (wanted, mut found) = (limit.map_or(usize::MAX, |limit| limit as usize), Vec::new());
        let after = cursor.as_deref().map_or(Ok((i64::MIN, 0, 0)), parse_cursor)?;
        let mut query = PendingQuery { lists, metadata: metadata.as_ref(), after, limit: wanted.min(PAGE) };
        while found.len() < wanted {
            abort::check()?;
            let page = self.ask(|engine| engine.pending(&query))?;
            for (place @ (since, key, born), pending) in &page {
                let is_shown = |pending: &&Pending| {
                    !pending.session.is_removed
                        && metadata.as_ref().is_none_or(|filter| pending.session.header.matches(filter))
                };
                if let Some(pending) = pending.as_ref().filter(is_shown).filter(|_| found.len() < wanted) {
                    found.extend(pick(*since, pending, format!("{since}.{key}.{born}"))?);
                }
                query.after = *place;
            }
            if page.len() < query.limit {
                break;
            }
            query.limit = PAGE.min(query.limit * 4);
        }
        Ok(found)
    }
}

/// The run that a record stands for. The open runs of a session that has left one unfinished are at work on that one, and
/// the oldest of them stands for it.
fn standing(Pending { record, runs, .. }: &Pending) -> Option<(Unfinished, RunState)> {
    let has_life = runs.iter().any(|(_, is_alive)| *is_alive);
    let is_held = runs.iter().any(|found| matches!(found, (Record::Run(run), true) if run.is_hold));
    let first_open = runs
        .iter()
        .map(|(record, _)| record)
        .find(|record| matches!(record, Record::Run(run) if !run.is_hold));
    let unfinished = runs.iter().find_map(|(record, _)| match record {
        Record::Unfinished(work) if work.is_pending() => Some(work.clone()),
        _ => None,
    });
    let (work, is_live) = match (record, unfinished) {
        (Record::Run(run), None) => (Unfinished::of(run), runs.contains(&(record.clone(), true))),
        (Record::Run(_), Some(work)) if first_open == Some(record) && has_life => (work, true),
        (Record::Run(_), Some(work)) if first_open == Some(record) => (work.failed(None), false),
        (Record::Unfinished(_), Some(work)) if first_open.is_none() => {
            let is_live = is_held || (has_life && work.is_resuming());
            (work, is_live)
        }
        _ => return None,
    };
    let is_cancelled = matches!(record, Record::Run(run) if run.is_cancelled);
    let state = match work.state() {
        _ if is_live => RunState::Live,
        _ if is_cancelled => RunState::Cancelled,
        state => state,
    };
    Some((work, state))
}

fn parse_cursor(cursor: &str) -> Result<ListPlace> {
    match cursor.split('.').map(str::parse).collect::<Result<Vec<i64>, _>>().as_deref() {
        Ok(&[since, key, born]) => Ok((since, key, born)),
        _ => Err(ErrorKind::InvalidArgument
            .because(format!("`cursor` must come from an earlier page, not be {cursor:.60?}"))),
    }
}
