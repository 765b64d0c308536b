//! The record of what has been imported from where.

use std::path::Path;

use rusqlite::Row;
use serde::{Deserialize, Serialize};

use crate::entry::Seq;
use crate::jsonl::{self, Outline, Stamp};
use crate::sqlite::position::Key;
use crate::sqlite::seal::Sealed;
use crate::sqlite::tx::Tx;
use crate::{Result, Text, files};

const SELECT: &str =
    "SELECT file, origin, session, sessions.id, receipt FROM sources LEFT JOIN sessions ON key = session";

#[derive(Debug, Clone)]
pub(in crate::sqlite) struct SourceFile {
    /// As the caller knows it.
    pub name: String,
    pub canonical: String,
    pub stamp: Stamp,
}

impl SourceFile {
    pub fn at(path: &Path) -> Result<Self> {
        Ok(Self {
            name: path.to_string_lossy().into_owned(),
            canonical: canonical(path)?,
            stamp: Stamp::of(path)?,
        })
    }
}

pub(in crate::sqlite) fn canonical(path: &Path) -> Result<String> {
    Ok(files::canonical(path)?.to_string_lossy().into_owned())
}

/// How much of a file's session the store has taken.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(in crate::sqlite) struct Receipt {
    pub stamp: Stamp,
    /// How many sessions the file had.
    pub sessions: usize,
    pub last_line: u32,
    pub records: usize,
    /// Of those records' text.
    pub digest: u64,
    /// The stored session's entry count afterwards.
    pub count: Seq,
    /// Whether the stored session has entries that the file lacks.
    pub diverged: bool,
    /// Records that got a new id because the stored session had used theirs.
    pub renamed: Vec<(usize, Text)>,
}

impl Receipt {
    pub fn is_prefix_of(&self, outline: &Outline) -> bool {
        outline.digest(self.records) == Some(self.digest)
    }

    pub fn covering(self, outline: &Outline, records: usize) -> Self {
        Self { records, digest: outline.digest(records).unwrap_or_default(), ..self }
    }
}

pub(in crate::sqlite) struct Source {
    pub file: String,
    /// The session's id in the file.
    pub origin: Text,
    /// None once deleted.
    pub session: Option<(Key, Text)>,
    pub receipt: Receipt,
}

impl Source {
    /// A damaged receipt matches no file, so the file is imported afresh.
    fn read(row: &Row) -> Result<Self> {
        let receipt = row
            .get::<_, Sealed>(4)?
            .open(0, "a receipt")
            .unwrap_or(Receipt { records: usize::MAX, ..Receipt::default() });
        let session = row.get::<_, Option<Key>>(2)?.zip(row.get(3)?);
        Ok(Self { file: row.get(0)?, origin: row.get(1)?, session, receipt })
    }
}

pub(in crate::sqlite) fn of_file(tx: &Tx, canonical: &str) -> Result<Vec<Source>> {
    tx.rows(&format!("{SELECT} WHERE file = ?1 ORDER BY session"), [canonical], Source::read)
}

pub(in crate::sqlite) fn of_session(tx: &Tx, session: Key) -> Result<Vec<Source>> {
    tx.rows(&format!("{SELECT} WHERE session = ?1"), [session], Source::read)
}

pub(super) fn of_origin(tx: &Tx, origin: &Text) -> Result<Vec<Source>> {
    tx.rows(&format!("{SELECT} WHERE origin = ?1"), [origin], Source::read)
}

pub(super) fn ids_if_unchanged(
    tx: &Tx,
    file: &SourceFile,
    restore_deleted: bool,
) -> Result<Option<Vec<Text>>> {
    let mut sources = of_file(tx, &file.canonical)?;
    sources.retain(|source| {
        source.receipt.stamp == file.stamp && (source.session.is_some() || !restore_deleted)
    });
    let is_complete = sources.first().is_some_and(|source| source.receipt.sessions == sources.len());
    Ok(is_complete.then(|| {
        sources.into_iter().map(|source| source.session.map_or(source.origin, |(_, id)| id)).collect()
    }))
}

pub(in crate::sqlite) fn save(
    tx: &Tx,
    file: &SourceFile,
    origin: &Text,
    session: Option<Key>,
    receipt: &Receipt,
) -> Result<()> {
    let row = (&file.canonical, origin, jsonl::alias(&file.canonical), session, Sealed::new(receipt, 0)?);
    tx.run("INSERT OR REPLACE INTO sources VALUES (?1, ?2, ?3, ?4, ?5)", row).map(drop)
}

/// Sessions that a file's may have entries in common with: its parent, its forks and its siblings.
pub(super) fn relatives(tx: &Tx, file: &SourceFile, parent_alias: Option<&str>) -> Result<Vec<Text>> {
    const SQL: &str = "SELECT id FROM sources JOIN sessions ON key = session WHERE alias = ?2
                       UNION ALL SELECT id FROM sessions WHERE parent_file IN (?1, ?2) LIMIT 4";
    tx.column(SQL, (jsonl::alias(&file.canonical), parent_alias))
}
