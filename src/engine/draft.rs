//! Building a session of any size that then appears all at once.

use super::imports::SourceRecord;
use super::record::SessionRef;
use super::session::OpenedSession;
use super::sharing::{EntryMap, SharedRange};
use crate::base::{Error, ErrorKind, Json, Micros, Result, Text};
use crate::model::{
    CompressedUnreadable, Derived, Edition, Entry, Header, Item, JournalStep, Seq, TurnEvent,
};

/// A session that nobody sees yet. Entries are added in append order, and no call holds other writers up for
/// long. If it is dropped unpublished, or its process dies, the engine clears it away.
pub(crate) trait Draft {
    fn copy(&mut self, seq: Seq, entry: &Entry) -> Result<()>;

    /// Where the entries of another session in the same storage are, for sharing them. Those that it has once this has
    /// returned are still there if `publish` succeeds. If it is deleted before that, either call fails as `NotFound`, and if it is
    /// no longer at `edition`, `publish` fails as `Conflict`.
    fn borrow_from(&mut self, source: &SessionRef, edition: Edition) -> Result<EntryMap>;

    fn keep_unreadable(&mut self, piece: CompressedUnreadable) -> Result<()>;

    /// Makes the session visible in one atomic step, or fails as `AlreadyExists` if its id is taken.
    fn publish(
        self: Box<Self>,
        publication: &Publication,
        derived: &Derived,
        shared: &[SharedRange],
    ) -> Result<OpenedSession>;
}

pub(crate) fn source_was_redacted() -> Error {
    ErrorKind::Conflict.because("a session that it shares entries with was redacted meanwhile. Try again")
}

/// What a copy of a session has and a fork has not.
#[derive(Default)]
pub(crate) struct Belongings {
    pub journal: Vec<JournalStep>,
    pub events: Vec<TurnEvent>,
    pub last_event_seq: u32,
    pub host_state: Option<Json>,
    pub items: Vec<Item>,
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
    pub belongings: Belongings,
}

impl Publication {
    /// Of a session with no name, which comes from no file.
    pub fn new(header: Header, updated: Micros) -> Self {
        Self {
            header,
            given_name: None,
            is_removed: false,
            updated,
            source: None,
            parent_alias: None,
            belongings: Belongings::default(),
        }
    }
}
