//! How an engine names a session.

use crate::base::Text;
use crate::model::{Header, State};

/// The engine's own number for a session. Unlike an id, it is never used again after a delete. But a database that has lost
/// its last writes gives their keys out again, so a key that is kept from one call to the next needs its id beside it.
pub(crate) type SessionKey = i64;

/// Both names of a session.
#[derive(Debug, Clone)]
pub(crate) struct SessionRef {
    pub key: SessionKey,
    pub id: Text,
}

/// What a session has besides its entries and its journal.
#[derive(Debug, Clone)]
pub(crate) struct SessionRecord {
    pub key: SessionKey,
    pub header: Header,
    /// For an imported fork, the id of the session that its parent's file was imported as.
    pub imported_parent: Option<Text>,
    /// The name that an update gave it, unless a `session_info` entry has been appended since. It may be empty.
    pub given_name: Option<Text>,
    /// Whether it is hidden, because pi's files no longer hold it.
    pub is_removed: bool,
}

impl SessionRecord {
    pub fn name(&self, state: &State) -> Option<Text> {
        self.given_name.as_ref().map_or_else(|| state.name.clone(), Text::trimmed)
    }

    pub fn reference(&self) -> SessionRef {
        SessionRef { key: self.key, id: self.header.id.clone() }
    }
}
