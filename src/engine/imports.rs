//! The record of which files have been imported, and how far.

use serde::{Deserialize, Serialize};

use super::record::SessionRef;
use crate::base::{FileStamp, Json, Result, Text};
use crate::model::{CompressedUnreadable, Fingerprint, Header, Seq, Tombstone};

/// One session of one file. Saving it replaces the record with the same `file` and `origin`.
#[derive(Debug, Clone)]
pub(crate) struct SourceRecord {
    /// The file's path: from the store's folder if it lies below that, else absolute.
    pub file: String,
    /// A name for the file that stays the same when it moves, and that its forks know it by.
    pub alias: String,
    /// The session's id in the file.
    pub origin: Text,
    /// The fingerprint of its first message. It serves only for finding records, and is not read back. Saving
    /// none keeps the one that is stored.
    pub opening: Option<Fingerprint>,
    pub cursor: ImportCursor,
}

impl SourceRecord {
    /// What stays of it once its session is deleted.
    pub fn without_text(self) -> Self {
        Self { cursor: ImportCursor { header: None, given_name: None, ..self.cursor }, ..self }
    }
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
    /// Which revision of the import's repairs it was read with.
    #[serde(default)]
    pub repairs: u8,
    /// How many sessions the file had then.
    pub sessions: usize,
    pub last_line: u32,
    /// How many of the session's records have been taken.
    pub records: usize,
    /// A hash of those records' text.
    pub digest: u64,
    /// The stored session's entry count afterwards.
    pub count: Seq,
    /// Whether the file lacks entries that were appended to the store itself.
    pub diverged: bool,
    /// Whether some of the records are in the store under another id, or not at all.
    #[serde(default)]
    pub translated: bool,
    /// Version 1 lists the records that got a new id, in place of `translated`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub renamed: Vec<(usize, Text)>,
    /// The file's header, to tell what a tool changes in it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub header: Option<Json>,
    /// The name that the file carried from an update. The stored session takes one only when it changes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub given_name: Option<Text>,
    /// Whether the session had entries from no file when it met this one.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_own_entries: bool,
    #[serde(default)]
    pub tie: Tie,
}

/// Whether a session is to share its file's fate.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Tie {
    /// It was imported by hand, or by an earlier release. A sync takes it up if the file is among pi's.
    #[default]
    Loose,
    /// It was restored or copied while the file was like this. A sync takes it up if it finds the file otherwise.
    Kept { file: FileStamp },
    Follows {
        /// Whose file it is, in a store that several machines share.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        machine: Option<Text>,
        /// The file when the session was last found to agree with it. A missing one has the default stamp.
        checked: Option<FileStamp>,
    },
}

impl Tie {
    pub fn checked_at(&self, checked: Option<FileStamp>) -> Self {
        match self {
            Self::Follows { machine, .. } => Self::Follows { machine: machine.clone(), checked },
            other => other.clone(),
        }
    }

    pub fn is_checked_at(&self, stamp: FileStamp) -> bool {
        matches!(self, Self::Follows { checked, .. } if *checked == Some(stamp))
    }
}

impl ImportCursor {
    /// Stands in for a damaged cursor. It matches no file, so the file is compared with the session.
    pub fn damaged() -> Self {
        Self { records: usize::MAX, ..Self::default() }
    }

    pub fn is_damaged(&self) -> bool {
        self.records == usize::MAX
    }

    /// Whether the file's next records can simply be appended, as long as the session has not changed.
    pub fn is_in_step(&self) -> bool {
        !self.diverged && !self.translated && self.renamed.is_empty()
    }

    pub fn header(&self) -> Option<Header> {
        Header::parse(self.header.as_ref()?.as_str().to_owned()).ok()
    }
}

#[derive(Clone, Copy)]
pub(crate) enum SourceQuery<'a> {
    File(&'a str),
    /// Those whose `file` starts with this.
    Below(&'a str),
    Alias(&'a str),
    /// Those with this id and first message, and a few others with this id.
    Origin(&'a Text, Option<Fingerprint>),
    Session(&'a SessionRef),
}

pub(crate) trait Imports {
    /// Those of deleted sessions first, and then by the session's key. For `Below`, by file.
    fn sources(&self, query: SourceQuery) -> Result<Vec<Source>>;

    /// Saves a record with no session, which keeps the file's session from being imported again.
    fn save_deleted_source(&self, record: &SourceRecord) -> Result<()>;

    /// Remembers what a session with this id in its files contained, before it is deleted.
    fn save_tombstone(&self, origin: &Text, tombstone: &Tombstone) -> Result<()>;

    fn tombstones(&self, origin: &Text) -> Result<Vec<Tombstone>>;

    /// The ids of up to four sessions that a file's may have entries in common with: its parent first, then its
    /// forks and siblings, and then, if either is a fork, those with the same first message.
    fn relatives(&self, source: &SourceRecord, parent_alias: Option<&str>) -> Result<Vec<Text>>;

    /// In the order of the file.
    fn unreadable(&self, session: &SessionRef) -> Result<Vec<CompressedUnreadable>>;
}
