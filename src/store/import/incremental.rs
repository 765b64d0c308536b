//! Adds to a stored session what its file has gained.
//!
//! Each batch commits with its cursor, so an import that stops goes on from there the next time.

use std::borrow::Cow;

use super::sources::SourceFile;
use crate::base::{Object, Result};
use crate::engine::{Change, ImportChange, ImportCursor, SessionRecord};
use crate::jsonl::{Mended, Outline};
use crate::model::{CompressedUnreadable, Entry, Imported, State};
use crate::store::appender::Appender;
use crate::store::session::Session;
use crate::store::update;

const BATCH_BYTES: usize = 2 << 20;

pub(super) struct IncrementalImport {
    session: Session,
    file: SourceFile,
    /// As of the last batch.
    cursor: ImportCursor,
    /// What the cursor will say of the file once all of it has been read.
    at_end: ImportCursor,
    /// The file's last line at the earlier import, which may have been torn then.
    first_new_line: u32,
    batch: Vec<Object<String>>,
    batch_bytes: usize,
    unreadable: Vec<CompressedUnreadable>,
    added: usize,
}

impl IncrementalImport {
    pub fn begin(
        session: Session,
        file: &SourceFile,
        outline: &mut Outline,
        cursor: ImportCursor,
        at_end: ImportCursor,
    ) -> Self {
        cursor.renamed.iter().for_each(|(at, id)| outline.rename(*at, id.clone()));
        Self {
            session,
            file: file.clone(),
            first_new_line: cursor.last_line,
            cursor,
            at_end,
            batch: Vec::new(),
            batch_bytes: 0,
            unreadable: Vec::new(),
            added: 0,
        }
    }

    pub fn take(&mut self, outline: &mut Outline, piece: Mended) -> Result<()> {
        match piece {
            Mended::Record { at, record } if at >= self.cursor.records => {
                self.batch_bytes += record.as_str().len();
                self.batch.push(record);
            }
            Mended::Unreadable { line, bytes } if line >= self.first_new_line => {
                self.unreadable.push(CompressedUnreadable::new(line, &bytes)?);
            }
            _ => {}
        }
        if self.batch_bytes >= BATCH_BYTES { self.commit(outline, false) } else { Ok(()) }
    }

    pub fn finish(mut self, outline: &mut Outline) -> Result<Imported> {
        let ImportCursor { stamp, sessions, last_line, .. } = self.at_end;
        self.cursor = ImportCursor { stamp, sessions, last_line, ..self.cursor };
        self.commit(outline, true)?;
        let warnings =
            outline.warnings.drain(..).filter(|warning| warning.line >= self.first_new_line).collect();
        Ok(Imported { id: self.session.metadata.id, file: self.file.name, entries: self.added, warnings })
    }

    fn commit(&mut self, outline: &mut Outline, is_last: bool) -> Result<()> {
        let (batch, cursor) = (std::mem::take(&mut self.batch), &mut self.cursor);
        let unreadable = if is_last { Some((self.first_new_line, self.unreadable.as_slice())) } else { None };
        let (committed, added) = self.session.write(|snapshot| {
            let State { leaf: stored_leaf, count, last_id, .. } = snapshot.state().clone();
            // What the session has gained may have come from another copy of this file.
            let is_prefix = outline.last_id(count as usize) == last_id.as_ref();
            cursor.diverged |= count != cursor.count && !is_prefix;
            let (mut appender, mut added) = (Appender::new(snapshot, stored_leaf.clone()), 0);
            for (at, record) in (cursor.records..).zip(&batch) {
                let entry = with_free_id(&mut appender, outline, at, record, cursor)?;
                added += usize::from(appender.push(Cow::Owned(entry))?);
            }
            if cursor.diverged && appender.state.leaf != stored_leaf {
                appender.push_leaf(stored_leaf.as_ref())?;
            }
            let (append, outcome) = appender.finish()?;
            let given_name = if is_last { &outline.given_name } else { &cursor.given_name }.clone();
            let record = if given_name.is_some() && given_name != cursor.given_name {
                Some(SessionRecord { given_name: given_name.clone(), ..snapshot.record()? })
            } else {
                update::record_after(snapshot, append.as_ref())?
            };
            let next = ImportCursor { count: outcome.count, given_name, ..cursor.clone() };
            let source = self.file.record(outline, cursor.records + batch.len(), next);
            let committed = source.cursor.clone();
            Ok((
                Change {
                    append,
                    record,
                    import: Some(ImportChange { source, unreadable }),
                    ..Change::default()
                },
                (committed, added),
            ))
        })?;
        (self.cursor, self.batch_bytes) = (committed, 0);
        self.added += added;
        Ok(())
    }
}

/// The entry for a record, under a new id if the stored session has used its own for something else.
fn with_free_id(
    appender: &mut Appender,
    outline: &mut Outline,
    at: usize,
    record: &Object<String>,
    cursor: &mut ImportCursor,
) -> Result<Entry> {
    let entry = outline.entry(at, record.clone())?;
    if appender.compare_with_existing(&entry)? != Some(false) {
        return Ok(entry);
    }
    let id = appender.unused_id()?;
    outline.rename(at, id.clone());
    outline.warn_at(at, format!("The id {} is taken in the store; this entry is now {id}", entry.id()));
    cursor.renamed.push((at, id));
    cursor.diverged = true;
    outline.entry(at, record.clone())
}
