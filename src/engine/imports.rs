//! The record of which files have been imported, and how far.

use serde::{Deserialize, Serialize};

use super::record::{SessionKey, SessionRef};
use crate::base::{FileStamp, Result, Text};
use crate::model::{CompressedUnreadable, Seq};

/// One session of one file. Saving it replaces the record with the same `file` and `origin`.
#[derive(Debug, Clone)]
pub(crate) struct SourceRecord {
    /// The file's path: from the store's folder if it lies below that, else absolute.
    pub file: String,
    /// A name for the file that stays the same when it moves, and that its forks know it by.
    pub alias: String,
    /// The session's id in the file.
    pub origin: Text,
    pub cursor: ImportCursor,
}

/// A record, and the session that it was imported as. That is none once the session is deleted.
pub(crate) struct Source {
    pub record: SourceRecord,
    pub session: Option<SessionRef>,
}

/// How much of a file's session the store has taken.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct ImportCursor {
    /// The file when it was last read to its end.
    pub stamp: FileStamp,
    /// How many sessions the file had then.
    pub sessions: usize,
    pub last_line: u32,
    /// How many of the session's records have been taken.
    pub records: usize,
    /// A hash of those records' text.
    pub digest: u64,
    /// The stored session's entry count afterwards.
    pub count: Seq,
    /// Whether the stored session has entries that the file lacks.
    pub diverged: bool,
    /// Records that got a new id because the stored session had used theirs.
    pub renamed: Vec<(usize, Text)>,
    /// The name that the file carried from an update. The stored session takes one only when it changes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub given_name: Option<Text>,
}

impl ImportCursor {
    /// Stands in for a damaged cursor. It matches no file, so the file is imported afresh.
    pub fn damaged() -> Self {
        Self { records: usize::MAX, ..Self::default() }
    }
}

#[derive(Clone, Copy)]
pub(crate) enum SourceQuery<'a> {
    File(&'a str),
    Alias(&'a str),
    Origin(&'a Text),
    Session(SessionKey),
}

pub(crate) trait Imports {
    /// Those of deleted sessions first, and then by the session's key.
    fn sources(&self, query: SourceQuery) -> Result<Vec<Source>>;

    /// Saves a record with no session, which keeps the file's session from being imported again.
    fn save_deleted_source(&self, record: &SourceRecord) -> Result<()>;

    /// The ids of up to four sessions that a file's may have entries in common with: the one imported from
    /// `parent_alias` first, and then those whose own parent is `alias` or `parent_alias`.
    fn relatives(&self, alias: &str, parent_alias: Option<&str>) -> Result<Vec<Text>>;

    /// In the order of the file.
    fn unreadable(&self, session: SessionKey) -> Result<Vec<CompressedUnreadable>>;
}
