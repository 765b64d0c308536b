//! A session's appends, and what they do when another handle has appended first.

use std::borrow::Cow;

use super::appender::{Appended, Appender};
use super::recording::Recording;
use super::session::Session;
use super::{lookup, update};
use crate::base::{Error, ErrorKind, Result, Text};
use crate::engine::Change;
use crate::model::{Compaction, Entry, OnConflict, Seq, Transition, limits};

impl Session {
    /// Commits all of the entries or none. `expected_count`, if given, must be the session's entry count.
    pub fn append_entries(&mut self, entries: &[Entry], expected_count: Option<u32>) -> Result<Appended> {
        self.append_with_transitions(entries, expected_count, &[])
    }

    /// Like [`Session::append_entries`], with journal transitions that are committed or refused along with them.
    pub fn append_with_transitions(
        &mut self,
        entries: &[Entry],
        expected_count: Option<u32>,
        transitions: &[Transition],
    ) -> Result<Appended> {
        self.append(expected_count, transitions, |appender| {
            for entry in entries {
                if appender.push(Cow::Borrowed(entry))? {
                    limits::check_entry(entry)?;
                }
            }
            Ok(())
        })
    }

    /// Appends a `leaf` entry.
    pub(crate) fn move_leaf(&mut self, target: Option<&Text>) -> Result<Appended> {
        self.append(None, &[], |appender| {
            if let Some(target) = target
                && lookup::place_of(appender.snapshot, target)?.is_none()
            {
                return Err(ErrorKind::NotFound.missing_entry(target));
            }
            appender.push_leaf(target)
        })
    }

    /// Appends a compaction that needs nothing before it.
    pub fn replace_history(&mut self, compaction: &Compaction) -> Result<Appended> {
        let fields = compaction.fields()?;
        self.append(None, &[], |appender| {
            appender.push_new("compaction", appender.leaf_id().cloned().as_ref(), &fields)
        })
    }

    pub(super) fn append<'e>(
        &mut self,
        expected: Option<Seq>,
        transitions: &[Transition],
        fill: impl Fn(&mut Appender<'_, 'e>) -> Result<()>,
    ) -> Result<Appended> {
        let rejects = self.engine.info().options.on_conflict == OnConflict::Reject;
        let recording = Recording::new(self, transitions)?;
        let outcome = self.write(|snapshot| {
            let count = snapshot.state().count;
            if let Some(expected) = expected.filter(|&expected| expected != count) {
                return Err(conflict(expected, count));
            }
            let mut appender = Appender::new(snapshot, self.leaf.clone());
            fill(&mut appender)?;
            let (append, mut outcome) = appender.finish()?;
            // A caller that names the right count has seen the other writer's entries.
            outcome.branched = outcome.added > 0 && expected.is_none() && count != self.seen;
            if outcome.branched && rejects {
                return Err(conflict(self.seen, count));
            }
            let record = update::record_after(snapshot, append.as_ref())?;
            Ok((Change { append, record, journal: recording.steps(snapshot)?, ..Change::default() }, outcome))
        })?;
        recording.finish(self);
        if outcome.added > 0 {
            (self.leaf, self.seen) = (outcome.leaf_id.clone(), outcome.count);
        }
        Ok(outcome)
    }
}

fn conflict(seen: Seq, count: Seq) -> Error {
    ErrorKind::Conflict.because(format!(
        "it has {count} entries where {seen} were expected, so another writer came first. Call refresh() and try again"
    ))
}
