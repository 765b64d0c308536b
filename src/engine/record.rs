//! How an engine names a session.

use crate::base::Text;
use crate::model::Header;

/// The engine's own number for a session. Unlike an id, it is never used again after a delete.
pub(crate) type SessionKey = i64;

/// Both names of a session.
#[derive(Debug, Clone)]
pub(crate) struct SessionRef {
    pub key: SessionKey,
    pub id: Text,
}

/// What a session was created with.
#[derive(Debug, Clone)]
pub(crate) struct SessionRecord {
    pub key: SessionKey,
    pub header: Header,
    /// For an imported fork, the id of the session that its parent's file was imported as.
    pub imported_parent: Option<Text>,
}

impl SessionRecord {
    pub fn reference(&self) -> SessionRef {
        SessionRef { key: self.key, id: self.header.id.clone() }
    }
}
