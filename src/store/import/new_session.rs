//! Imports a session that the store does not have.

use super::redactions;
use super::sources::SourceFile;
use crate::base::{Micros, Result, Text, time};
use crate::engine::{Belongings, ImportCursor, Publication};
use crate::jsonl;
use crate::jsonl::{Mended, Outline};
use crate::model::{Entry, Header, Imported, Original, Redactions, identity};
use crate::store::builder::Builder;
use crate::store::session::Session;
use crate::store::store_handle::Store;

/// A fork's file repeats its source's entries at its top, so after this many others the search ends.
const MAX_MISSES: usize = 256;

pub(super) struct NewSessionImport {
    builder: Builder,
    file: SourceFile,
    header: Header,
    cursor: ImportCursor,
    parent_alias: Option<String>,
    /// The session's parent, forks and siblings, which it may have entries in common with.
    relatives: Vec<Session>,
    redactions: Redactions,
    /// How many entries in a row no relative had.
    misses: usize,
    updated: Micros,
    /// Someone else has paid for the entries before this.
    pub paid_since: Option<Micros>,
}

impl NewSessionImport {
    pub fn begin(
        store: &Store,
        file: &SourceFile,
        outline: &mut Outline,
        id: &Text,
        cursor: ImportCursor,
    ) -> Result<Self> {
        let parent_file = outline.header.parent().map(|parent| jsonl::alias(&parent.to_string_lossy()));
        let parent_alias =
            parent_file.or_else(|| outline.header.parent_id().map(|id| id.escaped().to_owned()));
        let source = file.record(outline, 0, ImportCursor::default());
        let relatives = store.ask(|engine| engine.relatives(&source, parent_alias.as_deref()))?;
        let relatives: Vec<Session> = relatives.iter().filter_map(|id| store.session(id).ok()).collect();
        let redactions = redactions::inherit(store, &outline.header, parent_alias.as_deref(), &relatives)?;
        let cursor = redactions::redact_header(&redactions, outline, cursor)?;
        Ok(Self {
            builder: Builder::begin(store)?,
            file: file.clone(),
            header: outline.header.with_id(id)?,
            cursor,
            parent_alias,
            relatives,
            redactions,
            misses: 0,
            paid_since: None,
            updated: outline.header.created(),
        })
    }

    pub fn take(&mut self, outline: &Outline, piece: Mended) -> Result<()> {
        match piece {
            Mended::Record { at, record } => self.add(&self.redactions.entry(outline.entry(at, record)?)?),
            Mended::Unreadable { line, bytes } => {
                self.builder.keep_unreadable(line, &self.redactions.bytes(bytes))
            }
        }
    }

    /// An entry that a relative has too is shared, so that it is stored and found once.
    fn add(&mut self, entry: &Entry) -> Result<()> {
        self.updated = self.updated.max(entry.time().unwrap_or(Micros::MIN));
        for relative in self.relatives.iter().filter(|_| self.misses < MAX_MISSES) {
            if let Ok(Some(node)) = relative.read(|snapshot| snapshot.find(entry.id()))
                && node.1 == *entry
            {
                self.misses = 0;
                return self.builder.share(relative, &node);
            }
        }
        self.misses += 1;
        if self.paid_since.is_some_and(|since| entry.time().is_some_and(|time| time < since)) {
            let original = Original { fingerprint: identity::fingerprint(entry), is_paid: false };
            return self.builder.copy(&entry.clone().with_original(original));
        }
        self.builder.copy(entry)
    }

    pub fn finish(self, outline: &mut Outline) -> Result<Imported> {
        let Self { builder, file, header, cursor, parent_alias, updated, .. } = self;
        let (id, entries) = (header.id.clone(), outline.len());
        let cursor = ImportCursor {
            count: entries.try_into().unwrap_or_default(),
            given_name: outline.given_name.clone(),
            ..cursor
        };
        let source = Some(file.record(outline, entries, cursor));
        builder.publish(&Publication {
            belongings: Belongings::default(),
            header,
            given_name: outline.given_name.clone(),
            is_removed: false,
            updated: updated.min(time::now()),
            source,
            parent_alias,
        })?;
        Ok(Imported { id, file: file.name, entries, warnings: std::mem::take(&mut outline.warnings) })
    }
}
