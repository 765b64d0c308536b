//! A session's writes.

use super::janitor::Chore;
use super::position::{int, pos};
use super::session::{Session, unused_id};
use super::view::View;
use super::{catalog, chunks, derived, pack};
use crate::entry::{Seq, id_or_null};
use crate::tree::{self, Tree};
use crate::{Compaction, Entry, ErrorKind, OnConflict, Result, Text, json, time};

const SAVE_HEAD: &str =
    "UPDATE logs SET length = ?2, updated_at = ?3, loose_bytes = loose_bytes + ?4, head = ?5 WHERE key = ?1";

/// What an append did.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Appended {
    /// How many entries were new.
    pub added: usize,
    /// The session's entry count afterwards.
    pub count: u32,
    /// Whether another handle had appended since this one last looked.
    pub branched: bool,
    /// The handle's leaf afterwards.
    pub leaf_id: Option<Text>,
    /// Whether the paths to the leaf are now the former ones followed by exactly the entries given.
    pub(crate) extends_path: bool,
    /// Whether each new entry has the settings of its parent.
    pub(crate) keeps_settings: bool,
    /// An id that no entry had afterwards, which saves the next append a transaction of its own.
    pub(crate) next_id: Text,
}

impl Session {
    /// Commits all of the entries or none. `expected_count`, if given, must be the session's entry count.
    pub fn append_entries(&mut self, entries: &[Entry], expected_count: Option<u32>) -> Result<Appended> {
        self.append_with(expected_count, |appender| {
            entries.iter().try_for_each(|entry| appender.push(entry).map(drop))
        })
    }

    /// Appends a `leaf` entry.
    pub(crate) fn move_leaf(&mut self, target: Option<&Text>) -> Result<Appended> {
        self.append_with(None, |appender| {
            if let Some(target) = target {
                appender.view.seq_of(target)?.ok_or_else(|| ErrorKind::NotFound.missing_entry(target))?;
            }
            appender.push_leaf(target)
        })
    }

    /// Appends a compaction that needs nothing before it.
    pub fn replace_history(&mut self, compaction: &Compaction) -> Result<Appended> {
        self.append_with(None, |appender| {
            let entry = compaction.to_entry(&unused_id(appender.view)?, appender.outcome.leaf_id.as_ref())?;
            appender.push(&entry).map(drop)
        })
    }

    fn append_with(
        &mut self,
        expected: Option<Seq>,
        work: impl FnOnce(&mut Appender) -> Result<()>,
    ) -> Result<Appended> {
        let rejects = self.database.options.on_conflict == OnConflict::Reject;
        let (outcome, wants_packing) = self.edit(|view| {
            let count = view.head.state.count;
            let mut appender = Appender::new(view, self.leaf.clone());
            if let Some(expected) = expected.filter(|&expected| expected != count) {
                return Err(conflict(expected, count));
            }
            work(&mut appender)?;
            // A caller that names the right count has seen the other writer's entries.
            appender.outcome.branched =
                appender.outcome.added > 0 && expected.is_none() && count != self.seen;
            if appender.outcome.branched && rejects {
                return Err(conflict(self.seen, count));
            }
            appender.finish(&self.identity)
        })?;
        if outcome.added > 0 {
            (self.leaf, self.seen) = (outcome.leaf_id.clone(), outcome.count);
        }
        if wants_packing {
            self.database.request(Chore::Pack(self.identity.key));
        }
        Ok(outcome)
    }
}

fn conflict(seen: Seq, count: Seq) -> crate::Error {
    ErrorKind::Conflict.because(format!(
        "it has {count} entries where {seen} were expected, so another writer came first. Call refresh() and try again"
    ))
}

/// Appends within one transaction.
pub(super) struct Appender<'v, 't> {
    pub view: &'v mut View<'t>,
    outcome: Appended,
    bytes: usize,
}

impl<'v, 't> Appender<'v, 't> {
    pub fn new(view: &'v mut View<'t>, leaf_id: Option<Text>) -> Self {
        Self {
            view,
            outcome: Appended { leaf_id, extends_path: true, keeps_settings: true, ..Appended::default() },
            bytes: 0,
        }
    }

    /// False if the session has the entry already.
    pub fn push(&mut self, entry: &Entry) -> Result<bool> {
        if let Some((_, existing)) = self.view.find(entry.id())? {
            if !json::equivalent(existing.as_json(), entry.as_json()) {
                return Err(ErrorKind::InvalidEntry
                    .about_entry(entry.id(), "already exists with other content. Give this one a new `id`"));
            }
            self.outcome.extends_path = false;
            return Ok(false);
        }
        let (tx, key) = (self.view.tx, self.view.layout.key);
        let parent_mark = entry.parent_id().map(|parent| self.view.mark_of(parent)).transpose()?.flatten();
        let effects = self.view.head.state.apply(entry, parent_mark.clone())?;
        self.outcome.keeps_settings &=
            parent_mark.is_some_and(|mark| mark == self.view.head.state.last_mark && !mark.has_gap());
        self.view.head.note_id(tx, key, entry.id())?;
        chunks::insert_loose(tx, pos(key, effects.seq), entry)?;
        if let Some((target, label)) = &effects.label {
            derived::set_label(tx, key, target, label.as_ref())?;
        }
        if let Some(mark) = &effects.mark {
            derived::set_mark(tx, key, effects.seq, mark)?;
        }
        self.outcome.extends_path &= tree::extends_path(self.outcome.leaf_id.as_ref(), entry);
        self.outcome.leaf_id = entry.leaf_after();
        self.outcome.added += 1;
        self.bytes += entry.as_json().len();
        Ok(true)
    }

    pub fn push_leaf(&mut self, target: Option<&Text>) -> Result<()> {
        let fields = [("targetId", Some(id_or_null(target)))];
        self.push(&Entry::compose("leaf", &unused_id(self.view)?, self.outcome.leaf_id.as_ref(), &fields)?)
            .map(drop)
    }

    /// Saves the head, and tells whether enough is loose to be worth packing.
    pub fn finish(mut self, session: &catalog::Identity) -> Result<(Appended, bool)> {
        let (tx, now) = (self.view.tx, time::now());
        (self.outcome.count, self.outcome.next_id) = (self.view.head.state.count, unused_id(self.view)?);
        if self.outcome.added == 0 {
            return Ok((self.outcome, false));
        }
        let sealed = self.view.head.seal(session)?;
        tx.run(SAVE_HEAD, (session.key, self.outcome.count, now, int(self.bytes), &sealed))?;
        catalog::note_activity(tx, session.key, now)?;
        // Asking is a query, so small appends only do it now and then.
        let should_ask =
            self.bytes >= chunks::BLOCK_BYTES / 8 || self.view.head.recent_ids.len() < self.outcome.added;
        std::mem::take(&mut self.view.head).remember(sealed);
        Ok((self.outcome, should_ask && pack::is_due(tx, session.key)?))
    }
}
