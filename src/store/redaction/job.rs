//! One redaction at work, and what it has found.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::reach::Reach;
use super::rewrite;
use crate::base::{Result, Text};
use crate::engine::position::Pos;
use crate::engine::{Consistency, SessionKey, SessionRef, SourceQuery};
use crate::model::{Redacted, Redaction};
use crate::store::store_handle::Store;

/// What a redaction changes.
#[derive(Default, Serialize)]
#[cfg_attr(feature = "node", derive(ts_rs::TS))]
pub(crate) struct Findings {
    /// Each with the number of its entries.
    pub sessions: Vec<(Text, u64)>,
    pub entries: u64,
    /// The sessions that could not be read in full.
    pub damaged: Vec<Text>,
}

impl From<Findings> for Redacted {
    fn from(Findings { sessions, entries, .. }: Findings) -> Self {
        Self { sessions: sessions.len() as u64, entries }
    }
}

pub(super) struct Job<'a> {
    pub store: &'a Store,
    pub redaction: Redaction,
    /// The sessions that it was asked for.
    pub targets: BTreeSet<SessionKey>,
    pub is_dry_run: bool,
    /// Rises with each change.
    pub changes: u64,
    remembered: BTreeSet<SessionKey>,
    sessions: BTreeMap<SessionKey, (Text, u64)>,
    entries: u64,
}

impl<'a> Job<'a> {
    pub fn new(store: &'a Store, redaction: Redaction, is_dry_run: bool) -> Self {
        Self {
            store,
            redaction,
            targets: BTreeSet::new(),
            is_dry_run,
            changes: 0,
            remembered: BTreeSet::new(),
            sessions: BTreeMap::new(),
            entries: 0,
        }
    }

    /// What it has found so far still counts.
    pub fn go_on_with(&mut self, redaction: Redaction) {
        self.redaction = redaction;
        self.remembered.clear();
    }

    /// The sessions in which it reaches each of these entries.
    pub fn reached(&self, positions: &[Pos]) -> Result<Vec<Vec<SessionRef>>> {
        let reach = self.store.survey(Consistency::Loose, |survey| Reach::of(survey, positions))?;
        let sessions = |&pos| {
            let redacted = reach.sides(pos, &self.targets).redacted.into_iter();
            redacted
                .map(|holding| SessionRef { key: holding.session, id: holding.holder.id.clone() })
                .collect()
        };
        Ok(positions.iter().map(sessions).collect())
    }

    /// Redacts these entries, each of which it changes, in one atomic step.
    pub fn rewrite(&mut self, positions: &[Pos]) -> Result<()> {
        if positions.is_empty() {
            return Ok(());
        }
        for sessions in self.reached(positions)? {
            self.entries += u64::from(!sessions.is_empty());
            sessions.iter().try_for_each(|session| self.note(session, 1))?;
        }
        if self.is_dry_run {
            return Ok(());
        }
        self.store
            .engine
            .rewrite(&mut |survey| rewrite::plan(survey, &self.redaction, positions, &self.targets))
    }

    /// This comes before a session is changed, since a repeat after a kill would not find that session.
    pub fn remember(&mut self, session: &SessionRef) -> Result<()> {
        if !self.is_dry_run && self.remembered.insert(session.key) {
            self.store
                .engine
                .save_redactions(&self.store.ids_of(session)?, std::slice::from_ref(&self.redaction))?;
        }
        Ok(())
    }

    /// Goes before a change to a session.
    pub fn note(&mut self, session: &SessionRef, entries: u64) -> Result<()> {
        self.remember(session)?;
        self.sessions.entry(session.key).or_insert_with(|| (session.id.clone(), 0)).1 += entries;
        self.changes += 1;
        Ok(())
    }

    /// Also if it has changed nothing, so that repeating a redaction which was stopped finishes its work.
    pub fn finish(self) -> Result<Findings> {
        if !self.is_dry_run {
            self.store.engine.collect()?;
        }
        Ok(Findings {
            sessions: self.sessions.into_values().collect(),
            entries: self.entries,
            damaged: Vec::new(),
        })
    }
}

impl Store {
    /// Like `ask`, for work that a failure may leave half done.
    pub(super) fn in_steps<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        self.ask(|_| work().map_err(|error| error.halfway("Repeat the call to finish the redaction")))
    }

    /// A session's own id, and those that it has in its files. Its redactions are remembered under each.
    pub(crate) fn ids_of(&self, session: &SessionRef) -> Result<Vec<Text>> {
        let origins = self
            .engine
            .sources(SourceQuery::Session(session))?
            .into_iter()
            .map(|source| source.record.origin);
        Ok(Vec::from_iter(origins.chain([session.id.clone()]).collect::<BTreeSet<_>>()))
    }
}
