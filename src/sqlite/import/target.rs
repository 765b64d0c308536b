//! Decides where a file's session goes.

use std::cmp::Reverse;

use super::fresh::Fresh;
use super::growth::Growth;
use super::sources::{self, Receipt, Source, SourceFile};
use super::{ImportOptions, ImportReport, Imported, Unchanged};
use crate::jsonl::{Mended, Outline};
use crate::sqlite::Store;
use crate::sqlite::catalog::{self, Listing};
use crate::sqlite::head::Head;
use crate::sqlite::tx::Tx;
use crate::{Result, Text};

pub(super) enum Target {
    Fresh(Box<Fresh>),
    Growth(Box<Growth>),
    /// The session was deleted, and the file has nothing new.
    Nowhere(Unchanged),
}

impl Target {
    pub fn choose(
        store: &Store,
        file: &SourceFile,
        outline: &mut Outline,
        blank: Receipt,
        options: ImportOptions,
    ) -> Result<Self> {
        let origin = outline.header.id.clone();
        match store.read(|tx| earlier_import(store, tx, file, outline))? {
            Some(Source { session: Some((_, id)), receipt, .. }) => {
                return Ok(Self::Growth(Box::new(Growth::begin(
                    store.session(&id)?,
                    file,
                    outline,
                    receipt,
                    blank,
                ))));
            }
            Some(Source { receipt, .. }) if receipt.records == outline.len() && !options.restore_deleted => {
                store.write(|tx| {
                    sources::save(tx, file, &origin, None, &blank.covering(outline, outline.len()))
                })?;
                return Ok(Self::Nowhere(Unchanged { id: origin, file: file.name.clone() }));
            }
            _ => {}
        }
        let id = store.read(|tx| free_id(tx, &origin))?;
        Ok(Self::Fresh(Box::new(Fresh::begin(store, file, outline, &id, blank)?)))
    }

    pub fn take(&mut self, outline: &mut Outline, piece: Mended) -> Result<()> {
        match self {
            Self::Fresh(fresh) => fresh.take(outline, piece),
            Self::Growth(growth) => growth.take(outline, piece),
            Self::Nowhere(_) => Ok(()),
        }
    }

    pub fn finish(self, outline: &mut Outline, report: &mut ImportReport) -> Result<()> {
        match self {
            Self::Fresh(fresh) => report.imported.push(fresh.finish(outline)?),
            Self::Growth(growth) => match growth.finish(outline)? {
                Imported { id, file, entries: 0, .. } => report.unchanged.push(Unchanged { id, file }),
                grown => report.imported.push(grown),
            },
            Self::Nowhere(unchanged) => report.unchanged.push(unchanged),
        }
        Ok(())
    }
}

/// The stored session that this one continues: from the same file, from where the file was before it
/// moved, or an exact copy of it.
fn earlier_import(store: &Store, tx: &Tx, file: &SourceFile, outline: &Outline) -> Result<Option<Source>> {
    let origin = &outline.header.id;
    let has_same_header = |listing: &Listing| {
        (&listing.header.cwd, &listing.header.timestamp) == (&outline.header.cwd, &outline.header.timestamp)
    };
    let mut candidates = sources::of_origin(tx, origin)?;
    let is_first_import = candidates.is_empty();
    candidates.sort_by_key(|source| (source.file != file.recorded, Reverse(source.receipt.records)));
    for source in candidates.into_iter().filter(|source| source.receipt.is_prefix_of(outline)) {
        let listing =
            source.session.as_ref().map(|(key, _)| Listing::by_key(tx, *key)).transpose()?.flatten();
        let is_copy_or_move = source.receipt.records == outline.len() || !store.path_of(&source).exists();
        // Of a deleted session no header is left, so its file's name has to tell.
        let is_same = listing.as_ref().map_or(source.alias == file.alias, has_same_header);
        if source.file == file.recorded || (is_copy_or_move && is_same) {
            return Ok(Some(source));
        }
    }
    // The file may be an export. If the session began in the store, pi may have gone on with it since.
    let Some(listing) = Listing::by_id(tx, origin)?.filter(has_same_header) else { return Ok(None) };
    let state = Head::load(tx, &listing.identity())?.state;
    let records = if is_first_import { state.count as usize } else { outline.len() };
    let receipt = Receipt { records, digest: state.digest, count: state.count, ..Receipt::default() };
    let source = Source {
        file: file.recorded.clone(),
        alias: file.alias.clone(),
        origin: origin.clone(),
        session: Some((listing.key, origin.clone())),
        receipt,
    };
    Ok(Some(source).filter(|source| source.receipt.is_prefix_of(outline)))
}

/// The id itself, or else the first free one of `<id>-2`, `<id>-3` and so on.
fn free_id(tx: &Tx, origin: &Text) -> Result<Text> {
    let (mut id, mut number) = (origin.clone(), 1_u64);
    while catalog::key_of(tx, &id)?.is_some() {
        number += 1;
        id = origin.between("", &format!("-{number}"));
    }
    Ok(id)
}
