//! Decides where a file's session goes.

use super::incremental::IncrementalImport;
use super::new_session::NewSessionImport;
use super::reading::Reading;
use super::recognition::Recognizer;
use crate::base::{Result, Text};
use crate::engine::SourceQuery;
use crate::jsonl::{Mended, Outline};
use crate::model::{ImportOptions, ImportReport, Imported, Unchanged};
use crate::store::store_handle::Store;

pub(super) enum Target {
    New(Box<NewSessionImport>),
    Existing(Box<IncrementalImport>),
    /// The session was deleted, and the file has nothing new.
    Deleted(Unchanged),
}

impl Target {
    /// Unless it `is_last_attempt`, the import fails as `Conflict` if another writer changes the session meanwhile.
    pub fn choose(
        store: &Store,
        reading: &mut Reading,
        index: usize,
        options: ImportOptions,
        is_last_attempt: bool,
    ) -> Result<Self> {
        let (file, origin) = (reading.file, reading.outlines[index].header.id.clone());
        let at_end = file.new_cursor(reading.plan, &reading.outlines[index]);
        // Chosen first, so that another process's import of this file is either found below or takes this id.
        let id = free_id(store, &origin)?;
        let recognizer = Recognizer::new(store, reading, index)?;
        if let Some((session, merge)) = recognizer.find()? {
            let has_one_file = store.sources(SourceQuery::Session(session.record.key))?.len() == 1;
            merge.relink(&mut reading.outlines[index]);
            let import =
                IncrementalImport::begin(session, file, merge, at_end, has_one_file, is_last_attempt);
            return Ok(Self::Existing(Box::new(import)));
        }
        if !options.restore_deleted
            && (recognizer.is_deleted_and_unchanged()
                || store.is_deleted(reading, index, &recognizer.sources)?)
        {
            store.leave_deleted(reading, index)?;
            return Ok(Self::Deleted(Unchanged { id: origin, file: file.name.clone() }));
        }
        Ok(Self::New(Box::new(NewSessionImport::begin(store, file, &reading.outlines[index], &id, at_end)?)))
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
                (Imported { id, file, .. }, false) => report.unchanged.push(Unchanged { id, file }),
                (changed, true) => report.imported.push(changed),
            },
            Self::Deleted(unchanged) => report.unchanged.push(unchanged),
        }
        Ok(())
    }
}

/// The id itself, or else a free one of `<id>-2`, `<id>-3` and so on: the next, if none has been deleted.
fn free_id(store: &Store, origin: &Text) -> Result<Text> {
    let numbered =
        |number: u64| if number == 1 { origin.clone() } else { origin.between("", &format!("-{number}")) };
    let (mut taken, mut free) = (0, 1);
    while store.key_of(&numbered(free))?.is_some() {
        (taken, free) = (free, free * 2);
    }
    while free - taken > 1 {
        let middle = taken.midpoint(free);
        if store.key_of(&numbered(middle))?.is_some() { taken = middle } else { free = middle }
    }
    Ok(numbered(free))
}
