//! JSONL sessions that lie beside a repo's database, which come in when they are first used.

use std::path::Path;

use super::import::sources::{self, Receipt, SourceFile};
use super::{ImportOptions, ImportReport, Session, Store};
use crate::{ErrorKind, Metadata, Result, Text, jsonl};

impl Store {
    /// The sessions of `store`, and the JSONL sessions under `root` that it has not seen, newest first.
    pub(crate) fn list_repo(store: Option<&Self>, root: &Path, cwd: Option<&Text>) -> Result<Vec<Metadata>> {
        let cwd = cwd.filter(|cwd| !cwd.is_empty());
        let mut sessions = store.map(|store| store.metadata_by_age(cwd)).transpose()?.unwrap_or_default();
        for file in jsonl::files_in_repo(root) {
            let canonical = sources::canonical(&file)?;
            if store
                .map_or(Ok(true), |store| store.read(|tx| Ok(sources::of_file(tx, &canonical)?.is_empty())))?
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
            Known::Deleted => return Err(gone()),
            Known::As(_) => self.take_growth(file),
            Known::Not if !file.exists() => return Err(gone()),
            Known::Not => self.import_quietly(file)?,
        }
        let Known::As(id) = self.imported_from(file, id)? else { return Err(gone()) };
        self.session(&id)
    }

    /// Opens a session, after taking in what its JSONL files under `root` have gained.
    pub(crate) fn open_in_repo(&self, id: &Text, root: &Path) -> Result<Session> {
        let session = self.session(id)?;
        let sources = self.read(|tx| sources::of_session(tx, session.identity.key))?;
        if sources.is_empty() {
            return Ok(session);
        }
        let root = sources::canonical(root)?;
        sources
            .iter()
            .map(|source| Path::new(&source.file))
            .filter(|file| file.starts_with(&root))
            .for_each(|file| self.take_growth(file));
        self.session(id)
    }

    /// Deletes the session of a JSONL file for good, imported or not, and leaves the file alone.
    pub(crate) fn delete_jsonl(&self, file: &Path, id: Option<&Text>) -> Result<()> {
        match self.imported_from(file, id)? {
            Known::As(id) => self.delete(&id).map(drop),
            Known::Not if file.exists() => {
                let (source, origin) = (SourceFile::at(file)?, jsonl::first_header(file)?.id);
                let receipt = Receipt { stamp: source.stamp, sessions: 1, ..Receipt::default() };
                self.write(|tx| sources::save(tx, &source, &origin, None, &receipt))
            }
            Known::Not | Known::Deleted => Ok(()),
        }
    }

    fn imported_from(&self, file: &Path, id: Option<&Text>) -> Result<Known> {
        let canonical = sources::canonical(file)?;
        let mut known = self.read(|tx| sources::of_file(tx, &canonical))?;
        known.sort_by_key(|source| Some(&source.origin) != id);
        Ok(known
            .into_iter()
            .next()
            .map_or(Known::Not, |source| source.session.map_or(Known::Deleted, |(_, id)| Known::As(id))))
    }

    fn import_quietly(&self, file: &Path) -> Result<()> {
        self.database.require_writable().map_err(|error| self.locate(error))?;
        self.import_file(file, ImportOptions::default(), &mut ImportReport::default(), &mut |_| Ok(()))
    }

    /// The stored session opens even if its file is gone or unreadable, and the file is tried again later.
    fn take_growth(&self, file: &Path) {
        _ = self.import_quietly(file);
    }
}

enum Known {
    Not,
    As(Text),
    Deleted,
}
