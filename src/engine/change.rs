//! A write to one session, with every rule already applied. The engine stores it in one transaction.

use std::borrow::Cow;

use super::imports::SourceRecord;
use super::record::SessionRecord;
use crate::base::Json;
use crate::model::{
    CompressedUnreadable, Effects, Entry, EventFilter, Item, ItemChange, JournalStep, OwnerId, Record, State,
    StoredTransition, TurnEvent,
};

#[derive(Default)]
pub(crate) struct Change<'e> {
    pub append: Option<Append<'e>>,
    /// Replaces the header, the given name and whether it is removed. The session's times, and so its place in the list, stay.
    pub record: Option<SessionRecord>,
    /// To be added to the journal in this order.
    pub journal: Vec<JournalStep>,
    pub host_value: Option<HostValueChange<'e>>,
    pub items: Option<Cow<'e, ItemChange>>,
    /// Whether the deltas of the response that was streaming go.
    pub clears_deltas: bool,
    /// An owner that goes to the back of the session's queue.
    pub joins_queue: Option<OwnerId>,
    pub leaves_queue: Option<OwnerId>,
    /// Owners that were found dead. They leave the queue, and whatever else the engine keeps of them can go.
    pub dead_owners: Vec<OwnerId>,
    pub import: Option<ImportChange<'e>>,
    pub revision: Option<Revision>,
    /// The owners that the handle holds. Where one can be taken for dead while its process lives, the write then
    /// fails as `Conflict`.
    pub fence: Vec<OwnerId>,
    /// Those of them whose runs it ends. They are about to be dropped.
    pub released: Vec<OwnerId>,
}

impl Change<'_> {
    pub fn is_empty(&self) -> bool {
        let Self {
            append,
            record,
            journal,
            host_value,
            items,
            clears_deltas,
            joins_queue,
            leaves_queue,
            dead_owners,
            import,
            revision,
            fence: _,
            released: _,
        } = self;
        let has_rows = append.is_some()
            || record.is_some()
            || host_value.is_some()
            || items.is_some()
            || *clears_deltas
            || import.is_some()
            || revision.is_some();
        !has_rows && journal.is_empty() && dead_owners.is_empty() && joins_queue.or(*leaves_queue).is_none()
    }
}

/// Entries whose ids are new to the session. Even with none, it makes the session the most recently active.
pub(crate) struct Append<'e> {
    pub entries: Vec<(Cow<'e, Entry>, Effects)>,
    /// The session's state after the last of them.
    pub state: State,
}

/// A change to the values that the host program keeps in the journal.
pub(crate) enum HostValueChange<'e> {
    AddEvent(TurnEvent),
    ClearEvents(&'e EventFilter),
    SetState(Option<&'e Json>),
}

/// How far an import that adds to the session has come.
pub(crate) struct ImportChange<'e> {
    pub source: SourceRecord,
    /// A line that was the file's last, and may have been completed since. What was kept of it goes.
    pub reread_line: Option<u32>,
    /// To be kept, except those that are already.
    pub unreadable: &'e [CompressedUnreadable],
}

/// New forms of what a session has besides its entries and its record.
#[derive(Default)]
pub(crate) struct Revision {
    /// By their numbers.
    pub transitions: Vec<(i64, StoredTransition)>,
    pub records: Vec<Record>,
    pub events: Vec<TurnEvent>,
    pub host_state: Option<Json>,
    pub items: Vec<Item>,
    /// All the pieces of some lines, by line.
    pub unreadable: Vec<CompressedUnreadable>,
}
