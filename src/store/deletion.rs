//! The rule for what a delete leaves behind: whose the session was and, unless that is to go too, what it cost.

use std::collections::HashSet;
use std::ops::Range;

use super::store_handle::Store;
use super::{holders, tallies};
use crate::base::{ErrorKind, Micros, Result, abort, unless_damaged};
use crate::engine::position::{Pos, gaps, log_of};
use crate::engine::{
    Consistency, DeletedSession, Group, Payer, Provenance, Removal, SessionKey, SessionRef, SourceQuery,
    SourceRecord, Survey, Which,
};
use crate::model::MetadataFilter;

/// How to delete. A session that no longer meets the conditions is spared.
#[derive(Default)]
pub(crate) struct Deletion<'a> {
    pub idle_since: Option<Micros>,
    pub metadata: Option<&'a MetadataFilter>,
    pub only_removed: bool,
    /// Whether its tallies stay, with its id, its directory and hashes of its metadata.
    pub keeps_spend: bool,
    /// Whether its import sources go, as if its files had never been seen.
    pub forgets_sources: bool,
}

/// A log whose spend is to be kept.
struct Account {
    log: SessionKey,
    payer: Payer,
    ranges: Vec<Range<Pos>>,
}

/// The spend that is read before the session is locked, which is nearly all.
#[derive(Default)]
struct EarlySpend {
    ranges: Vec<Range<Pos>>,
    tallies: Vec<Group>,
}

impl Store {
    /// Deletes each session whole or not at all, and returns the keys of those that it has deleted.
    pub(super) fn delete_all(&self, sessions: &[SessionRef], deletion: &Deletion) -> Result<Vec<SessionKey>> {
        // A run that stored its end would make its session count as active, and so be cancelled for nothing.
        if deletion.keeps_spend && deletion.idle_since.is_none() {
            self.stop_runs(sessions);
        }
        let mut deleted = Vec::new();
        for session in sessions {
            abort::check()?;
            let sources = if deletion.forgets_sources {
                Vec::new()
            } else {
                self.sources(SourceQuery::Session(session))?
            };
            self.save_tombstones(session, &sources)?;
            let sources: Vec<SourceRecord> =
                sources.into_iter().map(|source| source.record.without_text()).collect();
            let is_deleted = self.ask(|engine| {
                let early =
                    if deletion.keeps_spend { self.read_early(session)? } else { EarlySpend::default() };
                engine.delete(session, &early.tallies, &mut |survey| {
                    let (removal, forgets_sources) =
                        (deletion.plan(survey, session.key, &early)?, deletion.forgets_sources);
                    Ok(removal.map(|removal| Removal {
                        forgets_sources,
                        sources: sources.clone(),
                        ..removal
                    }))
                })
            })?;
            deleted.extend(is_deleted.then_some(session.key));
        }
        // Also if there was nothing to delete, so that repeating a call that failed here finishes its work.
        let advice = "It is deleted, but repeat the call to clear its text away";
        self.ask(|engine| engine.collect().map_err(|error| error.halfway(advice)))?;
        Ok(deleted)
    }

    /// Removes the kept spend and the metadata of the deleted sessions that match, and were idle since then. What
    /// forks still share of them is from then on nobody's under a filter.
    pub(super) fn forget_payers(&self, filter: &MetadataFilter, idle_since: Option<Micros>) -> Result<()> {
        self.ask(|engine| {
            let is_idle = |payer: &Payer| idle_since.is_none_or(|cutoff| payer.updated < cutoff);
            let deleted = self
                .survey(Consistency::Loose, |survey| survey.deleted(Which::Matching(filter)))?
                .into_iter();
            engine.forget(
                &deleted
                    .filter(|one| one.payer.as_ref().is_some_and(is_idle))
                    .map(|one| one.key)
                    .collect::<Vec<_>>(),
            )
        })
    }

    /// Whatever goes wrong here is met again by the delete itself, if it still matters then.
    fn read_early(&self, session: &SessionRef) -> Result<EarlySpend> {
        let read = || {
            let accounts = self.survey(Consistency::Loose, |survey| {
                let found =
                    survey.provenance(session.key)?.filter(|found| found.record.header.id == session.id);
                found.map_or(Ok(Vec::new()), |found| accounts_of(survey, &found))
            })?;
            let mut early = EarlySpend {
                ranges: accounts.into_iter().flat_map(|account| account.ranges).collect(),
                tallies: Vec::new(),
            };
            for mut rest in early.ranges.clone() {
                while !rest.is_empty() {
                    early.tallies.extend(
                        self.survey(Consistency::Loose, |survey| tallies::next_groups(survey, &mut rest))?,
                    );
                }
            }
            Ok(early)
        };
        Ok(unless_damaged(read())?.unwrap_or_default())
    }
}

impl Deletion<'_> {
    /// None if the session is to be spared.
    fn plan(&self, survey: &dyn Survey, key: SessionKey, early: &EarlySpend) -> Result<Option<Removal>> {
        let mut removal = Removal::of(DeletedSession { key, payer: None, keeps_spend: false });
        let is_plain = self.idle_since.is_none() && self.metadata.is_none() && !self.only_removed;
        let session = match survey.provenance(key) {
            Err(error) if is_plain && error.kind() == ErrorKind::Corrupt => return Ok(Some(removal)),
            found => found?,
        };
        let Some(session) = session.filter(|session| self.admits(session)) else { return Ok(None) };
        let accounts = if self.keeps_spend { unless_damaged(accounts_of(survey, &session))? } else { None };
        let Some(accounts) = accounts else {
            removal.session.payer = Some(tallies::payer_of(survey, &session)?);
            return Ok(Some(removal));
        };
        for Account { log, payer, ranges } in accounts {
            for mut rest in ranges.into_iter().flat_map(|range| gaps(range, &early.ranges)) {
                while !rest.is_empty() {
                    // A damaged session must still be deletable, so it keeps the spend that can be read.
                    match unless_damaged(tallies::next_groups(survey, &mut rest))? {
                        Some(groups) => removal.tallies.extend(groups),
                        None => rest.start += 1,
                    }
                }
            }
            let keeps_spend =
                early.tallies.iter().chain(&removal.tallies).any(|group| log_of(group.pos) == log);
            let record = DeletedSession { key: log, payer: Some(payer), keeps_spend };
            if log == key {
                removal.session = record;
            } else if keeps_spend {
                removal.others.push(record);
            }
        }
        Ok(Some(removal))
    }

    fn admits(&self, Provenance { record, updated, .. }: &Provenance) -> bool {
        (record.is_removed || !self.only_removed)
            && self.idle_since.is_none_or(|cutoff| *updated < cutoff)
            && self.metadata.is_none_or(|filter| record.header.matches(filter))
    }
}

/// The session's own log, and those of deleted sessions whose spend counts only while a fork has their entries. In
/// rising order.
fn accounts_of(survey: &dyn Survey, session: &Provenance) -> Result<Vec<Account>> {
    let (key, mut logs) = (session.record.key, Vec::from_iter(session.map.clone()?.logs));
    // In a chain of forks every session has every earlier log, so it is only asked who holds those that are still unpaid.
    if logs != [key] {
        let visible: HashSet<SessionKey> = survey.visible(&logs)?.into_iter().collect();
        logs.retain(|log| *log == key || !visible.contains(log));
    }
    let mut deleted = survey.deleted(Which::Logs(&logs))?;
    let settled: HashSet<SessionKey> =
        deleted.iter().filter(|one| one.keeps_spend || one.payer.is_none()).map(|one| one.key).collect();
    logs.retain(|log| !settled.contains(log));
    let holdings = survey.holdings(Which::Logs(&logs))?;
    let mut accounts = Vec::new();
    for log in logs {
        let of_log: Vec<_> =
            holdings.iter().filter(|holding| log_of(holding.range.start) == log).cloned().collect();
        if let Some(own) = of_log.iter().find(|holding| holding.session == log) {
            if log == key {
                accounts.push(Account {
                    log,
                    payer: tallies::payer_of(survey, session)?,
                    ranges: vec![own.range.clone()],
                });
            }
            continue;
        }
        let payer = match (
            deleted.iter_mut().find(|one| one.key == log),
            holders::in_order(log, of_log.clone()).first(),
        ) {
            (Some(record), _) => record.payer.take(),
            // With nobody on record, its first holder pays.
            (None, Some(first)) => survey
                .provenance(first.session)?
                .map(|first| tallies::payer_of(survey, &first))
                .transpose()?,
            (None, None) => None,
        };
        let ranges = holders::by_log(of_log).into_values().flatten().map(|held| held.range).collect();
        accounts.extend(payer.map(|payer| Account { log, payer, ranges }));
    }
    Ok(accounts)
}
