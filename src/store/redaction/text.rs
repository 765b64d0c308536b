//! Redacts a text. It reads the entries themselves, since a search does not see everything.

use std::collections::{BTreeSet, HashMap};
use std::ops::Range;
use std::time::{Duration, Instant};

use super::job::{Findings, Job};
use super::reach::logs_of;
use crate::base::{Error, ErrorKind, OnProgress, ProgressReporter, Result, Text};
use crate::engine::position::{Pos, log_of, pos};
use crate::engine::{Consistency, Holding, ListQuery, Presence, SessionKey, SessionRef, Which};
use crate::model::redaction::{Replacer, spellings};
use crate::model::{RedactOptions, Redacted, Redaction, Seq};
use crate::store::holders;
use crate::store::store_handle::Store;

/// What is written meanwhile may have been copied from an entry before that was redacted, so it is looked at in another round.
const MAX_ROUNDS: usize = 4;
/// How long one write should take. The number of bytes in it follows.
const STEP_TIME: Duration = Duration::from_millis(25);
const STEP_BYTES: Range<usize> = 4 << 10..4 << 20;

impl Store {
    /// Replaces a text wherever it is stored, however JSON spells it. Ids, the tree and spend stay as they are.
    ///
    /// Each entry changes whole or not at all, and the call can be repeated. Damage stops it only there: it then fails as
    /// `Corrupt`, having done the rest.
    pub fn redact(&self, text: &Text, options: &RedactOptions, on_progress: OnProgress) -> Result<Redacted> {
        self.find_text(text, options, false, on_progress).map(Redacted::from)
    }

    pub(crate) fn find_text(
        &self,
        text: &Text,
        options: &RedactOptions,
        is_dry_run: bool,
        on_progress: OnProgress,
    ) -> Result<Findings> {
        let replacer = |text: &Text| Replacer::new(text, options.replacement.as_ref());
        let given = replacer(text)?;
        // Another spelling may be too short, or too long.
        let others: Vec<Replacer> =
            spellings(text).iter().skip(1).filter_map(|text| replacer(text).ok()).collect();
        if !is_dry_run {
            self.require_writable()?;
        }
        let mut scan = Scan {
            job: Job::new(self, Redaction::of_text(given), is_dry_run),
            options,
            reporter: ProgressReporter::new(0, on_progress),
            counts: HashMap::new(),
            step_bytes: STEP_BYTES.start,
            damaged: BTreeSet::new(),
        };
        self.in_steps(|| {
            scan.run()?;
            for other in others {
                scan.job.go_on_with(Redaction::of_text(other));
                scan.counts.clear();
                scan.run()?;
            }
            scan.finish()
        })
    }
}

struct Scan<'a> {
    job: Job<'a>,
    options: &'a RedactOptions,
    reporter: ProgressReporter<'a>,
    /// How many entries each session had when it was last looked at.
    counts: HashMap<SessionKey, Seq>,
    step_bytes: usize,
    damaged: BTreeSet<Text>,
}

impl Scan<'_> {
    fn run(&mut self) -> Result<()> {
        if self.job.is_dry_run {
            return self.round().map(drop);
        }
        for _ in 0..MAX_ROUNDS {
            if !self.round()? {
                break;
            }
        }
        if self.options.is_store_wide() { self.job.redact_deleted_sources() } else { Ok(()) }
    }

    /// Goes through what is new since the last round, and tells whether that had the text.
    fn round(&mut self) -> Result<bool> {
        let mut sessions = self.sessions()?;
        self.job.targets.extend(sessions.iter().map(|(session, _)| session.key));
        sessions.retain(|(session, count)| self.counts.get(&session.key) != Some(count));
        let (unread, changes) = (self.unread(&sessions)?, self.job.changes);
        self.counts.extend(sessions.iter().map(|(session, count)| (session.key, *count)));
        self.reporter.progress.total += unread.iter().map(|holding| length(&holding.range)).sum::<u64>();
        let mut unread = unread.into_iter().peekable();
        for (session, _) in &sessions {
            while let Some(Holding { range, .. }) = unread.next_if(|holding| holding.session == session.key) {
                self.redact_entries(session, range)?;
            }
            let outcome = self.job.store.open_unless_deleted(session).and_then(|opened| {
                let Some(opened) = opened else { return Ok(()) };
                self.job.redact_asides(&opened, self.options.metadata.as_ref())?;
                self.job.redact_items(&opened)
            });
            self.go_past_damage(session, outcome)?;
        }
        Ok(self.job.changes > changes)
    }

    /// Each with its number of entries, by key.
    fn sessions(&self) -> Result<Vec<(SessionRef, Seq)>> {
        let (store, RedactOptions { session_id, metadata, .. }) = (self.job.store, self.options);
        if self.options.is_store_wide() {
            let mut all = store.engine.all_sessions()?;
            all.sort_by_key(|(session, _)| session.key);
            return Ok(all);
        }
        let metadata = metadata.as_ref();
        let mut sessions = match session_id.as_ref().map(|id| store.session_even_if_removed(id)) {
            Some(Err(error)) if error.kind() == ErrorKind::NotFound && !self.counts.is_empty() => Vec::new(),
            Some(session) => store.with_versions(&session?, metadata)?,
            None => {
                let query = ListQuery { metadata, presence: Presence::Either, ..ListQuery::default() };
                store.engine.list(&query)?.iter().map(|listed| listed.record.reference()).collect()
            }
        };
        sessions.sort_by_key(|session| session.key);
        let counts =
            store.engine.entry_counts(&sessions.iter().map(|session| session.key).collect::<Vec<_>>())?;
        Ok(sessions.into_iter().zip(counts).filter_map(|(session, count)| Some((session, count?))).collect())
    }

    /// The entries of these sessions that no round has read, each once, by session.
    fn unread(&self, sessions: &[(SessionRef, Seq)]) -> Result<Vec<Holding>> {
        let keys: BTreeSet<SessionKey> = sessions.iter().map(|(session, _)| session.key).collect();
        let mut holdings = self.job.store.survey(Consistency::Loose, |survey| match self.options {
            _ if keys.is_empty() => Ok(Vec::new()),
            RedactOptions { session_id: Some(_), .. } => {
                survey.holdings(Which::Logs(&logs_of(survey, &keys)?))
            }
            RedactOptions { metadata, .. } => {
                survey.holdings(metadata.as_ref().map_or(Which::All, Which::Matching))
            }
        })?;
        holdings.retain_mut(|Holding { range, session, .. }| {
            if let Some(&count) = self.counts.get(session) {
                range.start = if log_of(range.start) == *session {
                    range.start.max(pos(*session, count))
                } else {
                    range.end
                };
            }
            keys.contains(session) && !range.is_empty()
        });
        let mut unread: Vec<Holding> = holders::by_log(holdings).into_values().flatten().collect();
        unread.sort_by_key(|holding| holding.session);
        Ok(unread)
    }

    fn redact_entries(&mut self, session: &SessionRef, mut rest: Range<Pos>) -> Result<()> {
        while !rest.is_empty() {
            let start = rest.start;
            let outcome = self.redact_page(session, &mut rest);
            self.go_past_damage(session, outcome)?;
            rest.start = rest.start.max(start + 1);
            self.reporter.advance(length(&(start..rest.start)))?;
        }
        Ok(())
    }

    fn redact_page(&mut self, session: &SessionRef, rest: &mut Range<Pos>) -> Result<()> {
        let (mut step, mut bytes) = (Vec::new(), 0);
        for (pos, entry) in self.job.store.survey(Consistency::Loose, |survey| survey.next_page(rest))? {
            if self.job.redaction.entry(&entry)?.is_some() {
                step.push(pos);
                bytes += entry.as_json().len();
            }
            if bytes >= self.step_bytes {
                self.rewrite(session, &std::mem::take(&mut step))?;
                bytes = 0;
            }
        }
        self.job.rewrite(&step)
    }

    fn rewrite(&mut self, session: &SessionRef, step: &[Pos]) -> Result<()> {
        let (start, outcome) = (Instant::now(), self.job.rewrite(step));
        self.go_past_damage(session, outcome)?;
        let bytes = if start.elapsed() < STEP_TIME { self.step_bytes * 2 } else { self.step_bytes / 2 };
        self.step_bytes = bytes.clamp(STEP_BYTES.start, STEP_BYTES.end);
        self.reporter.advance(0)
    }

    /// A session that has been deleted meanwhile needs no redaction.
    fn go_past_damage(&mut self, session: &SessionRef, outcome: Result<()>) -> Result<()> {
        match outcome.as_ref().map_err(Error::kind) {
            Err(ErrorKind::Corrupt) => _ = self.damaged.insert(session.id.clone()),
            Err(ErrorKind::NotFound)
                if self.job.store.find(&session.id)?.is_none_or(|found| found.key != session.key) => {}
            _ => return outcome,
        }
        Ok(())
    }

    fn finish(self) -> Result<Findings> {
        let is_dry_run = self.job.is_dry_run;
        let findings = self.job.finish()?;
        if self.damaged.is_empty() || is_dry_run {
            return Ok(Findings { damaged: Vec::from_iter(self.damaged), ..findings });
        }
        let ids: Vec<String> = self.damaged.iter().take(5).map(Text::to_string).collect();
        Err(ErrorKind::Corrupt.because(format!(
            "the text is redacted elsewhere, but may remain in {} damaged session(s) or their forks: {}. Run check(), and repair or delete them",
            self.damaged.len(),
            ids.join(", ")
        )))
    }
}

impl RedactOptions {
    fn is_store_wide(&self) -> bool {
        self.session_id.is_none() && self.metadata.is_none()
    }
}

fn length(range: &Range<Pos>) -> u64 {
    range.end.abs_diff(range.start)
}
