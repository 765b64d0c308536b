//! An import does to a file's text what has been done to its session, so that no redaction is undone.

use crate::base::{Json, Result, Text};
use crate::engine::{ImportCursor, SourceQuery};
use crate::jsonl::Outline;
use crate::model::{Header, Redactions};
use crate::store::session::Session;
use crate::store::store_handle::Store;

/// For a session that the store does not have. A fork's file repeats its source's entries, so it takes over the redactions of its parent, even a
/// deleted one, and of its older relatives.
pub(super) fn inherit(
    store: &Store,
    header: &Header,
    parent_alias: Option<&str>,
    relatives: &[Session],
) -> Result<Redactions> {
    let mut ids: Vec<Text> = header.parent_id().into_iter().chain([header.id.clone()]).collect();
    if let Some(alias) = parent_alias {
        ids.extend(store.sources(SourceQuery::Alias(alias))?.into_iter().map(|source| source.record.origin));
    }
    let older = relatives
        .iter()
        .map(|relative| &relative.record.header)
        .filter(|relative| relative.created() < header.created());
    ids.extend(older.map(|relative| relative.id.clone()));
    store.ask(|engine| {
        let redactions = engine.redactions(&ids)?;
        if !redactions.is_empty() {
            engine.save_redactions(std::slice::from_ref(&header.id), &redactions)?;
        }
        Ok(redactions.into())
    })
}

/// Redacts the file's header and name, and returns the cursor with that header.
pub(super) fn redact_header(
    redactions: &Redactions,
    outline: &mut Outline,
    cursor: ImportCursor,
) -> Result<ImportCursor> {
    redactions.header_and_name(&mut outline.header, outline.given_name.as_mut())?;
    Ok(ImportCursor { header: Json::parse(outline.header.fields.as_str()).ok(), ..cursor })
}
