//! Decides where a file's session goes.

use std::cmp::Reverse;

use super::incremental::IncrementalImport;
use super::new_session::NewSessionImport;
use super::sources::SourceFile;
use crate::base::{ErrorKind, Result, Text};
use crate::engine::{ImportCursor, Source, SourceQuery};
use crate::jsonl::{Mended, Outline};
use crate::model::{ImportOptions, ImportReport, Imported, Unchanged};
use crate::store::session::Session;
use crate::store::store_handle::Store;

pub(super) enum Target {
    New(Box<NewSessionImport>),
    Existing(Box<IncrementalImport>),
    /// The session was deleted, and the file has nothing new.
    Deleted(Unchanged),
}

/// What the store has already taken of a file's session, and where it went: nowhere, once that is deleted.
struct EarlierImport {
    cursor: ImportCursor,
    session: Option<Session>,
}

impl Target {
    pub fn choose(
        store: &Store,
        file: &SourceFile,
        outline: &mut Outline,
        cursor: ImportCursor,
        options: ImportOptions,
    ) -> Result<Self> {
        let origin = outline.header.id.clone();
        // Chosen first, so that another process's import of this file is either found below or takes this id.
        let id = free_id(store, &origin)?;
        match earlier_import(store, file, outline)? {
            Some(EarlierImport { session: Some(session), cursor: earlier }) => Ok(Self::Existing(Box::new(
                IncrementalImport::begin(session, file, outline, earlier, cursor),
            ))),
            Some(earlier) if earlier.cursor.records == outline.len() && !options.restore_deleted => {
                store
                    .ask(|engine| engine.save_deleted_source(&file.record(outline, outline.len(), cursor)))?;
                Ok(Self::Deleted(Unchanged { id: origin, file: file.name.clone() }))
            }
            _ => Ok(Self::New(Box::new(NewSessionImport::begin(store, file, outline, &id, cursor)?))),
        }
    }

    pub fn take(&mut self, outline: &mut Outline, piece: Mended) -> Result<()> {
        match self {
            Self::New(import) => import.take(outline, piece),
            Self::Existing(import) => import.take(outline, piece),
            Self::Deleted(_) => Ok(()),
        }
    }

    pub fn finish(self, outline: &mut Outline, report: &mut ImportReport) -> Result<()> {
        match self {
            Self::New(import) => report.imported.push(import.finish(outline)?),
            Self::Existing(import) => match import.finish(outline)? {
                Imported { id, file, entries: 0, .. } => report.unchanged.push(Unchanged { id, file }),
                grown => report.imported.push(grown),
            },
            Self::Deleted(unchanged) => report.unchanged.push(unchanged),
        }
        Ok(())
    }
}

/// The stored session that this one continues: from the same file, from where the file was before it
/// moved, or an exact copy of it.
fn earlier_import(store: &Store, file: &SourceFile, outline: &Outline) -> Result<Option<EarlierImport>> {
    let origin = &outline.header.id;
    let is_start_of_file = |cursor: &ImportCursor| outline.digest(cursor.records) == Some(cursor.digest);
    let has_same_header = |session: &Session| {
        let stored = &session.record.header;
        (&stored.cwd, &stored.timestamp) == (&outline.header.cwd, &outline.header.timestamp)
    };
    let mut candidates = store.sources(SourceQuery::Origin(origin))?;
    let is_first_import = candidates.is_empty();
    candidates.retain(|source| is_start_of_file(&source.record.cursor));
    candidates
        .sort_by_key(|source| (source.record.file != file.recorded, Reverse(source.record.cursor.records)));
    for Source { record, session } in candidates {
        let session = session.map(|session| store.session(&session.id)).transpose()?;
        let is_copy_or_move = record.cursor.records == outline.len() || !store.path_of(&record).exists();
        // Of a deleted session no header is left, so its file's name has to tell.
        let is_same = session.as_ref().map_or(record.alias == file.alias, has_same_header);
        if record.file == file.recorded || (is_copy_or_move && is_same) {
            return Ok(Some(EarlierImport { cursor: record.cursor, session }));
        }
    }
    // The file may be an export. If the session began in the store, pi may have gone on with it since.
    let session = match store.session(origin) {
        Ok(session) if has_same_header(&session) => session,
        Err(error) if error.kind() != ErrorKind::NotFound => return Err(error),
        _ => return Ok(None),
    };
    let (count, digest) = session.read(|snapshot| Ok((snapshot.state().count, snapshot.state().digest)))?;
    let records = if is_first_import { count as usize } else { outline.len() };
    let cursor = ImportCursor {
        records,
        digest,
        count,
        given_name: outline.given_name.clone(),
        ..ImportCursor::default()
    };
    Ok(if is_start_of_file(&cursor) { Some(EarlierImport { cursor, session: Some(session) }) } else { None })
}

/// The id itself, or else the first free one of `<id>-2`, `<id>-3` and so on.
fn free_id(store: &Store, origin: &Text) -> Result<Text> {
    let (mut id, mut number) = (origin.clone(), 1_u64);
    while store.key_of(&id)?.is_some() {
        number += 1;
        id = origin.between("", &format!("-{number}"));
    }
    Ok(id)
}
