//! Building a session of any size that then appears all at once.

use std::ops::Range;

use super::imports::SourceRecord;
use super::record::SessionRef;
use super::session::OpenedSession;
use crate::base::{Json, Micros, Result, Text};
use crate::model::{CompressedUnreadable, Derived, Entry, Header, JournalStep, Seq, TurnEvent};

/// A session that nobody sees yet. Entries are added in append order, and no call holds other writers up for
/// long. If it is dropped unpublished, or its process dies, the engine clears it away.
pub(crate) trait Draft {
    fn copy(&mut self, entry: &Entry) -> Result<()>;

    /// Adds entries of another session in the same storage, without storing them again. Search and spend count
    /// them once. If `source` is deleted before the draft is published, this or `publish` fails as `NotFound`.
    /// If the source has them once this has returned, it still does when `publish` succeeds.
    fn share(&mut self, source: &SessionRef, entries: Range<Seq>) -> Result<()>;

    fn keep_unreadable(&mut self, piece: CompressedUnreadable) -> Result<()>;

    /// Has these stored in the same step as the session is published.
    fn attach(&mut self, belongings: Belongings);

    /// Makes the session visible in one atomic step, or fails as `AlreadyExists` if its id is taken.
    fn publish(self: Box<Self>, publication: &Publication, derived: &Derived) -> Result<OpenedSession>;
}

/// What a copy of a session has and a fork has not.
#[derive(Default)]
pub(crate) struct Belongings {
    pub journal: Vec<JournalStep>,
    pub events: Vec<TurnEvent>,
    pub last_event_seq: u32,
    pub host_state: Option<Json>,
    pub sources: Vec<SourceRecord>,
}

pub(crate) struct Publication {
    pub header: Header,
    pub given_name: Option<Text>,
    pub is_removed: bool,
    /// When the session counts as last written.
    pub updated: Micros,
    /// For an import, its file. This is stored in the same atomic step.
    pub source: Option<SourceRecord>,
    /// For an imported fork, the alias of its parent's file, or its parent's id there.
    pub parent_alias: Option<String>,
}

impl Publication {
    /// Of a session with no name, which comes from no file.
    pub fn new(header: Header, updated: Micros) -> Self {
        Self { header, given_name: None, is_removed: false, updated, source: None, parent_alias: None }
    }
}
