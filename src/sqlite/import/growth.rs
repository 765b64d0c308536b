//! Adds to a stored session what its file has gained.
//!
//! Each batch commits with its receipt, so an import that stops goes on from there the next time.

use super::Imported;
use super::sources::{self, Receipt, SourceFile};
use super::unreadable::{self, Remains};
use crate::json::{self, Object};
use crate::jsonl::{Mended, Outline};
use crate::sqlite::Session;
use crate::sqlite::append::Appender;
use crate::sqlite::chunks::PAGE_BYTES;
use crate::sqlite::janitor::Chore;
use crate::sqlite::session::unused_id;
use crate::tree::Tree;
use crate::{Entry, Result};

pub(super) struct Growth {
    session: Session,
    file: SourceFile,
    /// Of the last batch.
    receipt: Receipt,
    /// What the last receipt will say of the file.
    blank: Receipt,
    /// The file's last line at the earlier import, which may have been torn then.
    first_new_line: u32,
    batch: Vec<Object<String>>,
    batch_bytes: usize,
    remains: Remains,
    added: usize,
}

impl Growth {
    pub fn begin(
        session: Session,
        file: &SourceFile,
        outline: &mut Outline,
        receipt: Receipt,
        blank: Receipt,
    ) -> Self {
        receipt.renamed.iter().for_each(|(at, id)| outline.rename(*at, id.clone()));
        let (file, first_new_line, remains) = (file.clone(), receipt.last_line, Remains::default());
        Self {
            session,
            file,
            receipt,
            blank,
            first_new_line,
            batch: Vec::new(),
            batch_bytes: 0,
            remains,
            added: 0,
        }
    }

    pub fn take(&mut self, outline: &mut Outline, piece: Mended) -> Result<()> {
        match piece {
            Mended::Record { at, record } if at >= self.receipt.records => {
                self.batch_bytes += record.as_str().len();
                self.batch.push(record);
            }
            Mended::Unreadable { line, bytes } if line >= self.first_new_line => {
                _ = self.remains.add(line, &bytes)?;
            }
            _ => {}
        }
        if self.batch_bytes >= PAGE_BYTES { self.commit(outline, false) } else { Ok(()) }
    }

    pub fn finish(mut self, outline: &mut Outline) -> Result<Imported> {
        self.commit(outline, true)?;
        let warnings =
            outline.warnings.drain(..).filter(|warning| warning.line >= self.first_new_line).collect();
        Ok(Imported { id: self.session.identity.id, file: self.file.name, entries: self.added, warnings })
    }

    fn commit(&mut self, outline: &mut Outline, is_last: bool) -> Result<()> {
        let (key, mut receipt) = (self.session.identity.key, self.receipt.clone());
        let wants_packing = self.session.edit(|view| {
            let (tx, stored_leaf) = (view.tx, view.head.state.leaf.clone());
            let state = &view.head.state;
            // What the session has gained may have come from another copy of this file.
            let is_prefix = outline.last_id(state.count as usize) == state.last_id.as_ref();
            receipt.diverged |= state.count != receipt.count && !is_prefix;
            let mut appender = Appender::new(view, stored_leaf.clone());
            for record in self.batch.drain(..) {
                let entry = with_free_id(&mut appender, outline, record, &mut receipt)?;
                self.added += usize::from(appender.push(&entry)?);
                receipt.records += 1;
            }
            if receipt.diverged && appender.view.head.state.leaf != stored_leaf {
                appender.push_leaf(stored_leaf.as_ref())?;
            }
            let (outcome, wants_packing) = appender.finish(&self.session.identity)?;
            receipt = Receipt { count: outcome.count, ..receipt.clone().covering(outline, receipt.records) };
            if is_last {
                (receipt.stamp, receipt.sessions, receipt.last_line) =
                    (self.blank.stamp, self.blank.sessions, self.blank.last_line);
                unreadable::forget_from(tx, key, self.first_new_line)?;
                self.remains.save(tx, key)?;
            }
            sources::save(tx, &self.file, &outline.header.id, Some(key), &receipt).map(|()| wants_packing)
        })?;
        (self.receipt, self.batch_bytes) = (receipt, 0);
        if wants_packing {
            self.session.database.request(Chore::Pack(key));
        }
        Ok(())
    }
}

/// The next entry, under a new id if the stored session has used its own for something else.
fn with_free_id(
    appender: &mut Appender,
    outline: &mut Outline,
    record: Object<String>,
    receipt: &mut Receipt,
) -> Result<Entry> {
    let (at, entry) = (receipt.records, outline.entry(receipt.records, record.clone())?);
    if appender
        .view
        .find(entry.id())?
        .is_none_or(|(_, stored)| json::equivalent(stored.as_json(), entry.as_json()))
    {
        return Ok(entry);
    }
    let id = unused_id(appender.view)?;
    outline.rename(at, id.clone());
    outline.warn_at(at, format!("The id {} is taken in the store; this entry is now {id}", entry.id()));
    receipt.renamed.push((at, id));
    receipt.diverged = true;
    outline.entry(at, record)
}
