//! Reading and writing one session.

use std::ops::Range;

use super::change::Change;
use super::journal::JournalSnapshot;
use super::record::SessionRecord;
use crate::base::{Json, Result, Text};
use crate::model::{Derived, Entry, Item, ItemQuery, Redaction, Seq, SettingsSnapshot, State, Tree};

pub(crate) struct OpenedSession {
    pub record: SessionRecord,
    /// As it was on opening.
    pub state: State,
    pub access: Box<dyn SessionAccess>,
}

/// How long a call may keep its thread waiting.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum WaitPolicy {
    /// For the whole busy timeout.
    Full,
    /// For a moment. It is for background work, which will come up again.
    Brief,
    /// Not at all: not for a lock, a sync, the network or a large read. It is for JavaScript's thread.
    Never,
}

/// What a read is going to ask for, so that an engine behind a network can fetch that along with the state.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Reach {
    Any,
    /// The last entries, the open runs and the queue.
    End,
    /// Only items, or entries that the handle has seen. The state may then be the one that it last saw.
    Seen,
}

/// Whether a write has to be on the disk when it returns, if the store's writes have to be at all.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Commit {
    Synced,
    /// A power cut may undo it, as a whole, until a later write is synced.
    Unsynced,
}

/// One handle's way to a session. Both calls fail as `NotFound` once the session is deleted, or the
/// database has lost it, even if another has its key and id by then.
pub(crate) trait SessionAccess: Send + Sync {
    /// Runs `work` on the session as it is now. An engine may run it again, but only if it has asked for more than
    /// the state and entries, and only the last run counts.
    fn read(
        &self,
        wait: WaitPolicy,
        reach: Reach,
        work: &mut dyn FnMut(&mut dyn Snapshot) -> Result<()>,
    ) -> Result<()>;

    /// Commits the change that `prepare` makes of a snapshot, provided that every answer which the snapshot
    /// gave is still true. So writes to one session, from any process, take effect one after another.
    ///
    /// An engine that locks the session first calls `prepare` once. One behind a network may first call it
    /// on a snapshot that answers from what this handle last saw, and send the change along with the
    /// conditions it rests on, in one round trip. If they no longer hold, or `prepare` failed on that
    /// snapshot, it calls `prepare` again on a newer one. Only the last call counts.
    ///
    /// Appending to the last entry asks a snapshot only for [`Snapshot::state`] and [`Snapshot::is_unused`].
    fn write<'e>(
        &self,
        wait: WaitPolicy,
        commit: Commit,
        prepare: &mut dyn FnMut(&mut dyn Snapshot) -> Result<Change<'e>>,
    ) -> Result<()>;
}

/// A session at one moment. Other writers may go on meanwhile, but none of that shows.
pub(crate) trait Snapshot: Tree {
    fn state(&self) -> &State;

    /// The same, for a caller that does not need it to be of one moment with any other answer.
    fn extent(&self) -> &State {
        self.state()
    }

    fn record(&mut self) -> Result<SessionRecord>;

    /// True if no entry has this id, and false if one may have it. During a write an engine may answer true
    /// without looking, and make that a condition of the commit.
    fn is_unused(&mut self, id: &Text) -> Result<bool>;

    /// The first entries of `range`, or those of one type among them, in append order. The range is shortened
    /// by at least one entry, and by as many as make a few megabytes.
    fn next_page(&mut self, range: &mut Range<Seq>, kind: Option<&Text>) -> Result<Vec<Entry>>;

    fn label(&mut self, target: &Text) -> Result<Option<Text>>;

    /// The last [`Effects::settings`] that were stored at or before `seq`.
    fn settings_at(&mut self, seq: Seq) -> Result<SettingsSnapshot>;

    /// The state, with every label and every change of settings.
    fn derived(&mut self) -> Result<Derived>;

    /// Those that were [saved](super::Rewriting::save_redactions) under an id.
    fn redactions(&mut self, id: &Text) -> Result<Vec<Redaction>>;

    fn items(&self, query: &ItemQuery) -> Result<Vec<Item>>;

    /// The value of the head item, which every commit to a storage asks for.
    fn item_head(&self) -> Result<Option<Json>> {
        Ok(self.items(&ItemQuery::head())?.pop().map(|head| head.value))
    }

    /// In the order of their keys.
    fn each_item(&self, take: &mut dyn FnMut(Item)) -> Result<()> {
        let mut page = self.items(&ItemQuery::page_after(None))?;
        while let Some(next) = page.last().map(|last| ItemQuery::page_after(Some(last))) {
            page.into_iter().for_each(&mut *take);
            page = self.items(&next)?;
        }
        Ok(())
    }

    fn journal(&self) -> &dyn JournalSnapshot;
}
