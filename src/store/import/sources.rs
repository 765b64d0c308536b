//! Recognises a file that has been imported before.

use std::path::{MAIN_SEPARATOR, MAIN_SEPARATOR_STR, Path, PathBuf};

use foldhash::HashMap;

use crate::base::{Error, FileStamp, Json, Result, Text, files};
use crate::engine::{ImportCursor, SessionRef, Source, SourceQuery, SourceRecord, Tie};
use crate::jsonl;
use crate::jsonl::{Found, Outline, Plan};
use crate::model::Unreadable;
use crate::store::store_handle::Store;

/// Raised when the import learns to mend what is already stored, so that each file is read once more.
const REPAIRS: u8 = 1;

/// A session file as it is now.
#[derive(Debug, Clone)]
pub(crate) struct SourceFile {
    /// As the caller knows it.
    pub name: String,
    /// As the store knows it.
    pub recorded: String,
    pub alias: String,
    pub stamp: FileStamp,
}

impl SourceFile {
    /// A cursor that has taken nothing yet, with what a first pass has found out about the file.
    pub fn new_cursor(&self, plan: &Plan, outline: &Outline) -> ImportCursor {
        ImportCursor {
            stamp: self.stamp,
            repairs: REPAIRS,
            sessions: plan.sessions(),
            last_line: plan.last_line,
            header: Json::parse(outline.header.fields.as_str()).ok(),
            ..ImportCursor::default()
        }
    }

    /// The record that says that the first `records` records of `outline` have been taken.
    pub fn record(&self, outline: &Outline, records: usize, cursor: ImportCursor) -> SourceRecord {
        SourceRecord {
            file: self.recorded.clone(),
            alias: self.alias.clone(),
            origin: outline.header.id.clone(),
            opening: outline.opening,
            cursor: ImportCursor { records, digest: outline.digest(records).unwrap_or_default(), ..cursor },
        }
    }
}

/// None if the file is gone, or is a backup, which would keep showing what was masked in the file beside it.
pub(super) fn stamp_of(file: &Path) -> Option<FileStamp> {
    FileStamp::of(file).ok().filter(|_| !jsonl::is_backup(file))
}

impl Store {
    /// What importing this session left over, in the order of the file.
    pub fn unreadable(&self, id: &Text) -> Result<Vec<Unreadable>> {
        self.unreadable_of(&self.find(id)?.ok_or_else(|| Error::session_not_found(id))?)
    }

    pub(crate) fn unreadable_of(&self, session: &SessionRef) -> Result<Vec<Unreadable>> {
        let damaged = || Error::damaged(format_args!("what session {} keeps of its file", session.id));
        self.ask(|engine| {
            engine.unreadable(session)?.iter().map(|piece| piece.decompress().ok_or_else(damaged)).collect()
        })
    }

    pub(crate) fn source_file(&self, path: &Path) -> Result<SourceFile> {
        let (recorded, alias) = self.names_of(path)?;
        Ok(SourceFile {
            name: path.to_string_lossy().into_owned(),
            recorded,
            alias,
            stamp: FileStamp::of(path)?,
        })
    }

    pub(crate) fn sources(&self, query: SourceQuery) -> Result<Vec<Source>> {
        self.ask(|engine| engine.sources(query))
    }

    /// What has been taken from a file, also before the file or the database was moved.
    pub(crate) fn sources_of(&self, path: &Path) -> Result<Vec<Source>> {
        let (recorded, alias) = self.names_of(path)?;
        let mut sources = self.sources(SourceQuery::File(&recorded))?;
        if sources.is_empty() {
            sources = self.sources(SourceQuery::Alias(&alias))?;
            sources.retain(|source| !self.path_of(&source.record).exists());
        }
        Ok(sources)
    }

    /// The ids of the file's sessions, if all were taken when the file was as it is now.
    pub(super) fn ids_if_unchanged(
        &self,
        file: &SourceFile,
        restore_deleted: bool,
    ) -> Result<Option<Vec<Text>>> {
        Ok(unchanged_ids(&self.sources(SourceQuery::File(&file.recorded))?, file.stamp, restore_deleted))
    }

    /// The same for each of a folder's files, with one query. It may miss a file that is reached through a link.
    pub(super) fn unchanged_below(
        &self,
        folder: &Path,
        files: &[Found],
        restore_deleted: bool,
    ) -> Result<Vec<Option<Vec<Text>>>> {
        let start = self.recorded_name(&files::canonical(folder)?);
        let sources = if files.len() > 1 { self.sources(SourceQuery::Below(&start))? } else { Vec::new() };
        let by_file = by_file(&sources);
        let ids = |file: &Found| {
            unchanged_ids(
                by_file.get(self.recorded_name(file.real.as_ref()?).as_str())?,
                file.stamp,
                restore_deleted,
            )
        };
        Ok(files.iter().map(ids).collect())
    }

    pub(crate) fn path_of(&self, record: &SourceRecord) -> PathBuf {
        let folder = self.engine.info().folder.as_deref().unwrap_or(Path::new(""));
        folder.join(record.file.replace('/', MAIN_SEPARATOR_STR))
    }

    /// A record of `other`'s, with the file named as this store would. A copy does not share the file's fate.
    pub(crate) fn adopt_source(&self, other: &Self, mut record: SourceRecord) -> SourceRecord {
        if record.cursor.tie != Tie::Loose {
            record.cursor.tie = Tie::Kept { file: FileStamp::default() };
        }
        SourceRecord { file: self.recorded_name(&other.path_of(&record)), ..record }
    }

    /// A file's recorded name and its alias.
    fn names_of(&self, path: &Path) -> Result<(String, String)> {
        let path = files::canonical(path)?;
        Ok((self.recorded_name(&path), jsonl::alias(&path.to_string_lossy())))
    }

    /// A file below the database's folder is recorded by its path from there, so that the folder can be moved or
    /// copied as a whole.
    pub(super) fn recorded_name(&self, real: &Path) -> String {
        match self.engine.info().folder.as_ref().and_then(|folder| real.strip_prefix(folder).ok()) {
            Some(below) => below.to_string_lossy().replace(MAIN_SEPARATOR, "/"),
            None => real.to_string_lossy().into_owned(),
        }
    }
}

/// For records in which those of a file lie together.
pub(super) fn by_file(sources: &[Source]) -> HashMap<&str, &[Source]> {
    let groups = sources.chunk_by(|left, right| left.record.file == right.record.file);
    groups.map(|of_file| (of_file[0].record.file.as_str(), of_file)).collect()
}

pub(super) fn unchanged_ids(
    sources: &[Source],
    stamp: FileStamp,
    restore_deleted: bool,
) -> Option<Vec<Text>> {
    let is_current = |source: &&Source| {
        let cursor = &source.record.cursor;
        cursor.stamp == stamp
            && if source.session.is_some() { cursor.repairs >= REPAIRS } else { !restore_deleted }
    };
    let id_of = |source: &Source| {
        source.session.as_ref().map_or(&source.record.origin, |session| &session.id).clone()
    };
    let ids: Vec<Text> = sources.iter().filter(is_current).map(id_of).collect();
    (sources.iter().find(is_current)?.record.cursor.sessions == ids.len()).then_some(ids)
}
