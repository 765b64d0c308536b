//! Imports a session that the store does not have.

use super::Imported;
use super::sources::{self, Receipt, SourceFile};
use super::unreadable::Remains;
use crate::header::Header;
use crate::jsonl::{self, Mended, Outline};
use crate::sqlite::builder::Builder;
use crate::sqlite::{Session, Store};
use crate::time::{self, Micros};
use crate::tree::Tree;
use crate::{Entry, Result, Text};

/// A fork's file repeats its source's entries at its top, so after this many others the search ends.
const MAX_MISSES: usize = 256;

pub(super) struct Fresh {
    builder: Builder,
    file: SourceFile,
    header: Header,
    receipt: Receipt,
    parent_alias: Option<String>,
    relatives: Vec<Session>,
    misses: usize,
    remains: Remains,
    updated: Micros,
}

impl Fresh {
    pub fn begin(
        store: &Store,
        file: &SourceFile,
        outline: &Outline,
        id: &Text,
        receipt: Receipt,
    ) -> Result<Self> {
        let parent_alias = outline.header.parent().map(|parent| jsonl::alias(&parent.to_string_lossy()));
        let relatives = store.read(|tx| sources::relatives(tx, file, parent_alias.as_deref()))?;
        Ok(Self {
            builder: Builder::begin(&store.database)?,
            file: file.clone(),
            header: outline.header.with_id(id)?,
            receipt,
            parent_alias,
            relatives: relatives.iter().filter_map(|id| store.session(id).ok()).collect(),
            misses: 0,
            remains: Remains::default(),
            updated: outline.header.created(),
        })
    }

    pub fn take(&mut self, outline: &Outline, piece: Mended) -> Result<()> {
        match piece {
            Mended::Record { at, record } => self.add(&outline.entry(at, record)?),
            Mended::Unreadable { line, bytes } => {
                if self.remains.add(line, &bytes)? {
                    self.builder.write(|tx| self.remains.save(tx, self.builder.key()))?;
                }
                Ok(())
            }
        }
    }

    /// An entry that a relative has too is shared, so that search and spend count it once.
    fn add(&mut self, entry: &Entry) -> Result<()> {
        self.updated = self.updated.max(entry.time().unwrap_or(Micros::MIN));
        for relative in self.relatives.iter().filter(|_| self.misses < MAX_MISSES) {
            if let Ok(Some((seq, twin))) = relative.view(|view| view.find(entry.id()))
                && twin == *entry
            {
                self.misses = 0;
                return self.builder.borrow(relative, relative.layout.run_at(seq).pos, entry);
            }
        }
        self.misses += 1;
        self.builder.copy(entry)
    }

    pub fn finish(self, outline: &mut Outline) -> Result<Imported> {
        let Self { builder, file, header, receipt, parent_alias, mut remains, updated, .. } = self;
        let (key, entries) = (builder.key(), outline.len());
        let receipt =
            Receipt { count: entries.try_into().unwrap_or_default(), ..receipt.covering(outline, entries) };
        builder.publish(&header, updated.min(time::now()), parent_alias, |tx| {
            remains.save(tx, key)?;
            sources::save(tx, &file, &outline.header.id, Some(key), &receipt)
        })?;
        Ok(Imported {
            id: header.id,
            file: file.name,
            entries,
            warnings: std::mem::take(&mut outline.warnings),
        })
    }
}
