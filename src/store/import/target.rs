//! Decides where a file's session goes.

use super::incremental::IncrementalImport;
use super::mode::Mode;
use super::new_session::NewSessionImport;
use super::reading::Reading;
use super::recognition::Recognizer;
use super::redactions::redact_header;
use super::survey::Survey;
use crate::base::{Result, Text};
use crate::engine::{ImportCursor, SourceQuery};
use crate::jsonl::{Mended, Outline};
use crate::model::{ImportReport, Imported, Unchanged, versions};
use crate::store::store_handle::Store;

pub(super) enum Target {
    New(Box<NewSessionImport>),
    Existing(Box<IncrementalImport>),
    /// The session was deleted, and stays so: the file has nothing new, or is only being synced.
    Deleted(Unchanged),
}

impl Target {
    /// Unless it `is_last_attempt`, the import fails as `Conflict` if another writer changes the session meanwhile.
    pub fn choose(
        store: &Store,
        reading: &mut Reading,
        index: usize,
        mode: Mode,
        is_last_attempt: bool,
    ) -> Result<Self> {
        let (file, origin) = (reading.file, reading.outlines[index].header.id.clone());
        let at_end = file.new_cursor(reading.plan, &reading.outlines[index]);
        // Chosen first, so that another process's import of this file is either found below or takes this id.
        let id = free_id(store, &origin)?;
        let recognizer = Recognizer::new(store, reading, index)?;
        let known = recognizer.own_source().filter(|source| source.session.is_some());
        let known = known.map(|source| &source.record.cursor);
        let tie = known.map(|known| known.tie.clone()).or(mode.sync.map(Survey::tie)).unwrap_or_default();
        if let Some((session, merge)) = recognizer.find()? {
            let has_only_grown =
                merge.only_appends() && known.is_some_and(|known| known.tie.is_checked_at(known.stamp));
            let tie = tie.checked_at((has_only_grown || mode.is_fresh).then_some(file.stamp));
            let at_end = ImportCursor { tie, ..at_end };
            // A sync first looks whether the file has all of the session.
            if session.record.is_removed && mode.sync.is_none() {
                session.set_removed(false, None)?;
            }
            let has_one_file = store.sources(SourceQuery::Session(&session.record.reference()))?.len() == 1;
            merge.relink(&mut reading.outlines[index]);
            let redactions =
                store.ask(|engine| engine.redactions(&[session.metadata.id.clone(), origin]))?.into();
            let at_end = redact_header(&redactions, &mut reading.outlines[index], at_end)?;
            let import = IncrementalImport::begin(
                session,
                file,
                merge,
                at_end,
                redactions,
                has_one_file,
                is_last_attempt,
            );
            return Ok(Self::Existing(Box::new(import)));
        }
        let restores = mode.options.restore_deleted || mode.is_fresh;
        if !restores && mode.sync.is_some() && recognizer.was_deleted() {
            let outline = &reading.outlines[index];
            let record = file.record(outline, outline.len(), at_end);
            store.ask(|engine| engine.save_deleted_source(&record.without_text()))?;
            return Ok(Self::Deleted(Unchanged { id: origin, file: file.name.clone() }));
        }
        if !restores
            && (recognizer.is_deleted_and_unchanged()
                || store.is_deleted(reading, index, &recognizer.sources)?)
        {
            store.leave_deleted(reading, index)?;
            return Ok(Self::Deleted(Unchanged { id: origin, file: file.name.clone() }));
        }
        // The session that loses this file to the new one is for the next review.
        let at_end = ImportCursor { tie: tie.checked_at(known.is_none().then_some(file.stamp)), ..at_end };
        let mut import = NewSessionImport::begin(store, file, &mut reading.outlines[index], &id, at_end)?;
        import.paid_since = mode.sync.and_then(|sync| sync.paid_since(file, &reading.outlines[index].header));
        Ok(Self::New(Box::new(import)))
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
    let numbered = |number| versions::namesake(origin, number);
    let (mut taken, mut free) = (0, 1);
    while store.find(&numbered(free))?.is_some() {
        (taken, free) = (free, free * 2);
    }
    while free - taken > 1 {
        let middle = taken.midpoint(free);
        if store.find(&numbered(middle))?.is_some() { taken = middle } else { free = middle }
    }
    Ok(numbered(free))
}
