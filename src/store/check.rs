//! Verifies a store, and rebuilds what can be derived again.

use std::collections::BTreeMap;

use super::session::Session;
use super::store_handle::Store;
use crate::base::{Error, ErrorKind, OnProgress, ProgressReporter, Result, Text, abort};
use crate::engine::{Engine, Inspection, SessionRef, WaitPolicy};
use crate::model::{CheckReport, Derived, EventFilter, Problem, Record, RecordKey, Replay, journal, tree};

impl Store {
    /// Runs the database's own integrity check, verifies every checksum, compares derived state with a rebuild, and
    /// makes sure that each session can resume. With `repair` it stores the rebuild where they differ. Entries are never changed.
    pub fn check(&self, repair: bool, on_progress: OnProgress) -> Result<CheckReport> {
        let mut checker = Checker {
            store: self,
            repair,
            report: CheckReport::default(),
            reporter: ProgressReporter::new(0, on_progress),
        };
        let outcome = checker.everything();
        checker.note_damage(None, outcome)?;
        let Checker { mut report, .. } = checker;
        report.ok = report.problems.iter().all(|problem| problem.repaired);
        Ok(report)
    }
}

struct Checker<'a> {
    store: &'a Store,
    repair: bool,
    report: CheckReport,
    reporter: ProgressReporter<'a>,
}

impl Checker<'_> {
    fn everything(&mut self) -> Result<()> {
        let (store, repair) = (self.store, self.repair);
        let storage =
            store.ask(|engine| engine.check_storage(repair)).map(|found| self.report.problems.extend(found));
        self.note_damage(None, storage)?;
        let sessions = store.ask(<dyn Engine>::all_sessions)?;
        self.reporter.progress.total = sessions.iter().map(|(_, count)| u64::from(*count)).sum();
        for (session, _) in sessions {
            abort::check()?;
            let outcome = self.session(&session);
            // A session that is deleted while it is read has not been damaged.
            if outcome.is_ok() || !matches!(store.engine.inspect(session.key), Ok(None)) {
                self.report.sessions += 1;
                self.note_damage(Some(&session.id), outcome)?;
            }
        }
        Ok(())
    }

    fn session(&mut self, session: &SessionRef) -> Result<()> {
        let edition_of = |inspection: &dyn Inspection| inspection.state().map(|state| state.edition);
        let (engine, entries) = (&self.store.engine, self.report.entries);
        let (inspection, rebuilt, mut is_derived_right) = loop {
            let Some(mut inspection) = engine.inspect(session.key)? else { return Ok(()) };
            let rebuilt = self.rebuild(&mut *inspection);
            let is_right = rebuilt.as_ref().is_ok_and(|rebuilt| inspection.matches(rebuilt));
            if is_right
                || engine
                    .inspect(session.key)?
                    .is_none_or(|now| edition_of(&*now) == edition_of(&*inspection))
            {
                break (inspection, rebuilt?, is_right);
            }
            // It was redacted while it was read.
            self.report.entries = entries;
        };
        if !is_derived_right {
            is_derived_right = self.repair && self.store.ask(|_| inspection.replace_derived(&rebuilt))?;
            self.note(
                Some(&session.id),
                "Its derived state differs from a rebuild from its entries".into(),
                is_derived_right,
            );
        }
        if !journal_matches_replay(&*inspection)? {
            if self.repair {
                self.store.ask(|_| inspection.replace_records(journal::replay))?;
            }
            let message = "Its journal's state differs from a replay of its transitions";
            self.note(Some(&session.id), message.into(), self.repair);
        }
        if is_derived_right && let Some(fault) = self.read_as_a_host_would(session)? {
            let message = format!("It cannot resume at its leaf: {fault}. Move the leaf with setLeafId()");
            self.note(Some(&session.id), message, false);
        }
        Ok(())
    }

    /// Fails if the host's own values are damaged. Returns any missing entry or cycle on the way to the last compaction.
    fn read_as_a_host_would(&self, session: &SessionRef) -> Result<Option<Error>> {
        let Some(opened) = self.store.ask(|engine| engine.open(&session.id, WaitPolicy::Full))? else {
            return Ok(None);
        };
        let is_durable = opened.record.header.is_durable();
        let outcome = Session::new(&self.store.engine, opened).read(|snapshot| {
            let (journal, mut page) =
                (snapshot.journal(), EventFilter { limit: Some(256), ..EventFilter::default() });
            while let Some(last) = journal.events(&page)?.pop() {
                page.after = last.seq;
            }
            journal.last_event_seq().and(journal.host_state())?;
            if is_durable {
                snapshot.each_item(&mut drop)?;
            }
            let leaf = snapshot.state().leaf.clone();
            match tree::walk_up(snapshot, leaf.as_ref(), tree::end_of_live_path(), &mut drop) {
                Err(fault) if matches!(fault.kind(), ErrorKind::NotFound | ErrorKind::InvalidSession) => {
                    Ok(Some(fault))
                }
                outcome => outcome.map(|()| None),
            }
        });
        outcome.or_else(|error| if error.kind() == ErrorKind::NotFound { Ok(None) } else { Err(error) })
    }

    fn rebuild(&mut self, inspection: &mut dyn Inspection) -> Result<Derived> {
        let mut replay = Replay::default();
        loop {
            let page = inspection.next_page()?;
            if page.is_empty() {
                let mut rebuilt = replay.into_derived();
                inspection.state().inspect(|stored| rebuilt.state.take_edition(stored));
                return Ok(rebuilt);
            }
            for entry in &page {
                replay.push(entry)?;
            }
            self.report.entries += page.len() as u64;
            self.reporter.advance(page.len() as u64)?;
        }
    }

    fn note_damage(&mut self, session: Option<&Text>, outcome: Result<()>) -> Result<()> {
        match outcome {
            Err(error) if error.kind() == ErrorKind::Corrupt => {
                self.note(session, error.without_advice(), false);
                Ok(())
            }
            other => other,
        }
    }

    fn note(&mut self, session: Option<&Text>, message: String, repaired: bool) {
        self.report.problems.push(Problem { session_id: session.cloned(), message, repaired });
    }
}

fn journal_matches_replay(inspection: &dyn Inspection) -> Result<bool> {
    let by_key = |records: Vec<Record>| -> BTreeMap<RecordKey, Record> {
        records.into_iter().map(|record| (record.key(), record)).collect()
    };
    let (transitions, stored) = inspection.journal()?;
    let replayed = journal::replay(transitions)?.into_iter().flat_map(|step| step.records).collect();
    Ok(stored.map(by_key) == Some(by_key(replayed)))
}
