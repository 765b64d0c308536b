//! The drop-in's *repo*: a folder with a database and, beside it, JSONL sessions that are imported on first use.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use serde::Serialize;

use super::session::Session;
use super::store_handle::Store;
use crate::base::{Error, ErrorKind, FileStamp, Result, Text, files};
use crate::engine::{SessionRef, Source, SourceQuery};
use crate::jsonl;
use crate::model::{DeleteOptions, Metadata};

impl Store {
    /// The sessions of `store`, and the JSONL sessions under `root` that it has not seen, newest first.
    pub(crate) fn list_repo(store: Option<&Self>, root: &Path, cwd: Option<&Text>) -> Result<Vec<Metadata>> {
        let cwd = cwd.filter(|cwd| !cwd.is_empty());
        let mut sessions = store.map(|store| store.metadata_by_age(cwd)).transpose()?.unwrap_or_default();
        let mut seen = HashSet::new();
        for file in jsonl::files_in_repo(root, cwd.is_some()) {
            if seen.insert(files::canonical(&file)?)
                && store.map_or(Ok(true), |store| store.sources_of(&file).map(|known| known.is_empty()))?
                && let Ok(header) = jsonl::first_header(&file)
                && cwd.is_none_or(|cwd| *cwd == header.cwd)
            {
                sessions.push((header.created(), header.metadata(file.to_string_lossy().as_ref().into())));
            }
        }
        sessions.sort_by_key(|(created, _)| std::cmp::Reverse(*created));
        Ok(sessions.into_iter().map(|(_, metadata)| metadata).collect())
    }

    /// Opens the session of a JSONL file, importing whatever the store lacks. `id` picks among several.
    pub(crate) fn open_jsonl(&self, file: &Path, id: Option<&Text>) -> Result<Session> {
        let gone = || ErrorKind::NotFound.because(format!("Session not found: {}", file.display()));
        match self.imported_from(file, id)? {
            FileStatus::Deleted => return Err(gone()),
            FileStatus::Imported { .. } => self.import_if_possible(file),
            FileStatus::NotImported if !file.exists() => return Err(gone()),
            FileStatus::NotImported => self.import_quietly(file)?,
        }
        let FileStatus::Imported { id, .. } = self.imported_from(file, id)? else { return Err(gone()) };
        self.session(&id)
    }

    /// Opens a session, after taking in what its JSONL files under `root` have gained.
    pub(crate) fn open_in_repo(&self, id: &Text, root: &Path) -> Result<Session> {
        let mut session = self.session(id)?;
        for (file, _) in self.files_of(&session.record.reference(), root)? {
            self.import_if_possible(&file);
            session.refresh()?;
        }
        Ok(session)
    }

    /// Deletes a session, and with it whatever its JSONL files under `root` have gained.
    pub(crate) fn delete_in_repo(&self, id: &Text, root: &Path) -> Result<()> {
        let files =
            self.find(id)?.map(|session| self.files_of(&session, root)).transpose()?.unwrap_or_default();
        self.delete(id, &DeleteOptions::default())?;
        for (file, origin) in &files {
            // The session is gone, even if its file can no longer be read.
            _ = self.keep_deleted(file, origin);
        }
        Ok(())
    }

    /// Deletes the session of a JSONL file for good, imported or not, and leaves the file alone.
    pub(crate) fn delete_jsonl(&self, file: &Path, id: Option<&Text>) -> Result<()> {
        match self.imported_from(file, id)? {
            FileStatus::Imported { id, origin } => {
                self.delete(&id, &DeleteOptions::default())?;
                _ = self.keep_deleted(file, &origin);
                Ok(())
            }
            FileStatus::NotImported if file.exists() => {
                self.record_as_deleted(file, &jsonl::first_header(file)?.id)
            }
            FileStatus::NotImported | FileStatus::Deleted => Ok(()),
        }
    }

    /// Fails if a JSONL session under `root` that is not imported yet has this id, as its file's name tells.
    pub(crate) fn refuse_jsonl_duplicate(&self, id: &Text, root: &Path) -> Result<()> {
        for file in jsonl::files_named_for(root, id) {
            if self.sources_of(&file)?.is_empty() {
                return Err(Error::session_exists(id));
            }
        }
        Ok(())
    }

    /// A file that is as it was when its session was deleted needs no reading.
    fn keep_deleted(&self, file: &Path, origin: &Text) -> Result<()> {
        let stamp = FileStamp::of(file)?;
        let is_recorded = |known: &Source| known.session.is_none() && known.record.cursor.stamp == stamp;
        if self.sources_of(file)?.iter().any(|known| known.record.origin == *origin && is_recorded(known)) {
            return Ok(());
        }
        self.record_as_deleted(file, origin)
    }

    /// The files under `root` that a session came from, and its id in each.
    fn files_of(&self, session: &SessionRef, root: &Path) -> Result<Vec<(PathBuf, Text)>> {
        let mut found = Vec::new();
        for Source { record: source, .. } in self.sources(SourceQuery::Session(session))? {
            let file = self.path_of(&source);
            if file.starts_with(files::canonical(root)?) && file.exists() {
                found.push((file, source.origin));
                continue;
            }
            // The file has moved, or is in the repo as a link.
            for file in jsonl::files_named_for(root, &source.origin) {
                if self
                    .sources_of(&file)?
                    .iter()
                    .any(|known| known.session.as_ref().is_some_and(|known| known.key == session.key))
                {
                    found.push((file, source.origin.clone()));
                }
            }
        }
        Ok(found)
    }

    pub(crate) fn imported_from(&self, file: &Path, id: Option<&Text>) -> Result<FileStatus> {
        let mut known = self.sources_of(file)?;
        known.sort_by_key(|source| Some(&source.record.origin) != id);
        Ok(match known.into_iter().next() {
            Some(Source { session: Some(session), record }) => {
                FileStatus::Imported { id: session.id, origin: record.origin }
            }
            Some(_) => FileStatus::Deleted,
            None => FileStatus::NotImported,
        })
    }

    /// The stored session opens even if its file is gone or unreadable, and the file is tried again later.
    fn import_if_possible(&self, file: &Path) {
        _ = self.import_quietly(file);
    }
}

/// What has become of a file's session.
#[derive(Serialize)]
#[serde(tag = "status", rename_all = "camelCase")]
#[cfg_attr(feature = "node", derive(ts_rs::TS))]
pub(crate) enum FileStatus {
    NotImported,
    /// `id` in the store, and `origin` in the file.
    Imported {
        id: Text,
        origin: Text,
    },
    Deleted,
}
