//! Keeps a deleted session from coming back, whatever becomes of its files, until one of them gains an entry.

use std::collections::BTreeSet;
use std::path::Path;

use super::reading::Reading;
use crate::base::{ErrorKind, FileStamp, Result, Text};
use crate::engine::{SessionRef, Source, SourceRecord};
use crate::jsonl::Plan;
use crate::model::Tombstone;
use crate::store::store_handle::Store;

impl Store {
    /// Remembers what a session that is about to be deleted contains, if it was imported.
    pub(crate) fn save_tombstones(&self, session: &SessionRef, sources: &[Source]) -> Result<()> {
        if sources.is_empty() {
            return Ok(());
        }
        let read = self.session_even_if_removed(&session.id).and_then(|session| {
            let mut tombstone = Tombstone::new(&session.record.header);
            session.for_each_page(0..session.entry_count()?, None, |page| {
                for entry in &page {
                    tombstone.push(entry);
                }
                Ok(())
            })?;
            Ok(tombstone)
        });
        let tombstone = match read {
            // A damaged session must still be deletable. Its sources tell how many entries it had.
            Err(error) if matches!(error.kind(), ErrorKind::Corrupt | ErrorKind::NotFound) => return Ok(()),
            read => read?,
        };
        let origins: BTreeSet<&Text> = sources.iter().map(|source| &source.record.origin).collect();
        origins
            .into_iter()
            .try_for_each(|origin| self.ask(|engine| engine.save_tombstone(origin, &tombstone)))
    }

    /// Records the session `origin` of a file, as that is now, as deleted.
    pub(crate) fn record_as_deleted(&self, path: &Path, origin: &Text) -> Result<()> {
        let file = self.source_file(path)?;
        let (plan, outlines) = Plan::make(path, file.stamp.size, |_| Ok(()))?;
        let Some(session) = outlines.iter().position(|outline| outline.header.id == *origin) else {
            return Ok(());
        };
        self.leave_deleted(&Reading::new(&file, &plan, outlines), session)
    }

    pub(super) fn leave_deleted(&self, reading: &Reading, session: usize) -> Result<()> {
        let (outline, contents) = (&reading.outlines[session], reading.contents(session)?);

        let record =
            reading.file.record(outline, outline.len(), reading.file.new_cursor(reading.plan, outline));
        self.ask(|engine| {
            if !engine
                .tombstones(&record.origin)?
                .iter()
                .any(|tombstone| tombstone.covers(&outline.header, contents))
            {
                engine.save_tombstone(&record.origin, &Tombstone::of_file(&outline.header, contents))?;
            }
            engine.save_deleted_source(&record.without_text())
        })
    }

    /// Whether a file's session has nothing that a deleted one did not. `sources` are the records with its id.
    pub(super) fn is_deleted(&self, reading: &Reading, session: usize, sources: &[Source]) -> Result<bool> {
        let outline = &reading.outlines[session];
        let load = || self.ask(|engine| engine.tombstones(&outline.header.id));
        let mut tombstones = load()?;
        let deleted: Vec<&Source> = sources
            .iter()
            .filter(|source| source.session.is_none() && source.record.origin == outline.header.id)
            .collect();
        if tombstones.is_empty() && !deleted.is_empty() {
            // Version 1 left none. The file may still tell, and otherwise only the number of entries is known.
            for Source { record, .. } in deleted {
                if !self.record_if_unchanged(record)
                    && !record.cursor.is_damaged()
                    && outline.len() <= record.cursor.records
                {
                    return Ok(true);
                }
            }
            tombstones = load()?;
        }
        if tombstones.is_empty() {
            return Ok(false);
        }
        let contents = reading.contents(session)?;

        Ok(tombstones.iter().any(|tombstone| tombstone.covers(&outline.header, contents)))
    }

    fn record_if_unchanged(&self, record: &SourceRecord) -> bool {
        let path = self.path_of(record);
        FileStamp::of(&path).is_ok_and(|stamp| stamp == record.cursor.stamp)
            && self.record_as_deleted(&path, &record.origin).is_ok()
    }
}
