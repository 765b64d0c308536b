//! The record of what has been imported from where.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use rusqlite::Row;
use serde::{Deserialize, Serialize};

use crate::entry::Seq;
use crate::jsonl::{self, Outline, Plan, Stamp};
use crate::sqlite::position::Key;
use crate::sqlite::seal::Sealed;
use crate::sqlite::tx::Tx;
use crate::{Result, Store, Text, files};

const SELECT: &str = "SELECT file, origin, session, sessions.id, receipt, alias
                      FROM sources LEFT JOIN sessions ON key = session";

#[derive(Debug, Clone)]
pub(in crate::sqlite) struct SourceFile {
    /// As the caller knows it.
    pub name: String,
    /// As the store knows it.
    pub recorded: String,
    pub alias: String,
    pub stamp: Stamp,
}

impl Store {
    pub(in crate::sqlite) fn source_file(&self, path: &Path) -> Result<SourceFile> {
        let (recorded, alias) = self.names_of(path)?;
        Ok(SourceFile { name: path.to_string_lossy().into_owned(), recorded, alias, stamp: Stamp::of(path)? })
    }

    /// A file's recorded name and its alias. One below the database's folder is recorded by its path from
    /// there, so that the folder can be moved or copied as a whole.
    fn names_of(&self, path: &Path) -> Result<(String, String)> {
        let path = files::canonical(path)?;
        let recorded = match self.folder().and_then(|folder| path.strip_prefix(folder).ok()) {
            Some(below) => below.iter().map(OsStr::to_string_lossy).collect::<Vec<_>>().join("/"),
            None => path.to_string_lossy().into_owned(),
        };
        Ok((recorded, jsonl::alias(&path.to_string_lossy())))
    }

    /// What has been taken from a file, also before the file or the database was moved.
    pub(in crate::sqlite) fn sources_of(&self, path: &Path) -> Result<Vec<Source>> {
        let (recorded, alias) = self.names_of(path)?;
        self.read(|tx| match of_file(tx, &recorded)? {
            here if here.is_empty() => Ok(of_alias(tx, &alias)?
                .into_iter()
                .filter(|source| !self.path_of(source).exists())
                .collect()),
            here => Ok(here),
        })
    }

    pub(in crate::sqlite) fn path_of(&self, source: &Source) -> PathBuf {
        self.folder().unwrap_or(Path::new("")).join(&source.file)
    }

    fn folder(&self) -> Option<&Path> {
        self.database.file()?.parent()
    }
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
    /// With only what is known of the file filled in.
    pub fn blank(file: &SourceFile, plan: &Plan, outlines: &[Outline]) -> Self {
        Self { stamp: file.stamp, sessions: outlines.len(), last_line: plan.last_line, ..Self::default() }
    }

    pub fn is_prefix_of(&self, outline: &Outline) -> bool {
        outline.digest(self.records) == Some(self.digest)
    }

    pub fn covering(self, outline: &Outline, records: usize) -> Self {
        Self { records, digest: outline.digest(records).unwrap_or_default(), ..self }
    }
}

pub(in crate::sqlite) struct Source {
    /// Its recorded name.
    pub file: String,
    pub alias: String,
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
        Ok(Self { file: row.get(0)?, alias: row.get(5)?, origin: row.get(1)?, session, receipt })
    }
}

fn of_file(tx: &Tx, recorded: &str) -> Result<Vec<Source>> {
    tx.rows(&format!("{SELECT} WHERE file = ?1 ORDER BY session"), [recorded], Source::read)
}

pub(in crate::sqlite) fn of_session(tx: &Tx, session: Key) -> Result<Vec<Source>> {
    tx.rows(&format!("{SELECT} WHERE session = ?1"), [session], Source::read)
}

fn of_alias(tx: &Tx, alias: &str) -> Result<Vec<Source>> {
    tx.rows(&format!("{SELECT} WHERE alias = ?1 ORDER BY session"), [alias], Source::read)
}

pub(super) fn of_origin(tx: &Tx, origin: &Text) -> Result<Vec<Source>> {
    tx.rows(&format!("{SELECT} WHERE origin = ?1"), [origin], Source::read)
}

pub(super) fn ids_if_unchanged(
    tx: &Tx,
    file: &SourceFile,
    restore_deleted: bool,
) -> Result<Option<Vec<Text>>> {
    let mut sources = of_file(tx, &file.recorded)?;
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
    let row = (&file.recorded, origin, &file.alias, session, Sealed::new(receipt, 0)?);
    tx.run("INSERT OR REPLACE INTO sources VALUES (?1, ?2, ?3, ?4, ?5)", row).map(drop)
}

/// Sessions that a file's may have entries in common with: its parent, its forks and its siblings.
pub(super) fn relatives(tx: &Tx, file: &SourceFile, parent_alias: Option<&str>) -> Result<Vec<Text>> {
    const SQL: &str = "SELECT id FROM sources JOIN sessions ON key = session WHERE alias = ?2
                       UNION ALL SELECT id FROM sessions WHERE parent_file IN (?1, ?2) LIMIT 4";
    tx.column(SQL, (&file.alias, parent_alias))
}
