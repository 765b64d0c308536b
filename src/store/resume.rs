//! Finds the file in which the `pi` command can go on with a session.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::path::Path;

use super::store_handle::Store;
use crate::base::{Result, Text, files};
use crate::engine::SourceQuery;
use crate::jsonl;
use crate::jsonl::Plan;
use crate::model::{Contents, Fingerprint, Kind, identity, tree};

impl Store {
    /// The files that a session was imported from, as far as they are still there.
    pub(crate) fn source_files(&self, id: &Text) -> Result<Vec<String>> {
        let sources =
            self.find(id)?.map(|session| self.sources(SourceQuery::Session(&session))).transpose()?;
        let files = sources.iter().flatten().map(|source| self.path_of(&source.record));
        Ok(files.filter(|file| file.exists()).map(|file| file.to_string_lossy().into_owned()).collect())
    }

    /// A file that the session was imported from, and that `pi` would resume just where the session stands.
    pub(crate) fn file_to_resume(&self, id: &Text) -> Result<Option<String>> {
        let session = self.session(id)?;
        let path = session.read(|snapshot| tree::live_path(snapshot, session.leaf.as_ref()))?;
        let last = path.iter().rfind(|(_, entry)| Kind::of(entry).is_conversation());
        let last = last.map(|(_, entry)| {
            identity::redacted_fingerprint(entry).unwrap_or_else(|| identity::fingerprint(entry))
        });
        let redacted = path
            .iter()
            .filter_map(|(_, entry)| {
                identity::redacted_fingerprint(entry).map(|_| identity::fingerprint(entry))
            })
            .collect();
        let mut sources = self.sources(SourceQuery::Session(&session.record.reference()))?;
        sources.sort_by_key(|source| Reverse(source.record.cursor.count));
        let mut files = sources.iter().map(|source| self.path_of(&source.record));
        Ok(files
            .find(|file| stands_at(file, last, &redacted).unwrap_or(false))
            .map(|file| file.to_string_lossy().into_owned()))
    }
}

/// `last` is the fingerprint of the last message that `pi` is to see, and `redacted` are those of entries that it is not to see.
fn stands_at(file: &Path, last: Option<Fingerprint>, redacted: &HashSet<Fingerprint>) -> Result<bool> {
    if file.extension().is_none_or(|extension| extension != "jsonl") || !jsonl::starts_with_plain_header(file)
    {
        return Ok(false);
    }
    let (plan, outlines) = Plan::make(file, files::size(file), |_| Ok(()))?;
    let contents = plan.contents(&outlines)?;
    let [contents @ Contents { entries, has_hidden_tail: false, .. }] = contents.as_slice() else {
        return Ok(false);
    };
    if entries.iter().any(|entry| redacted.contains(&entry.fingerprint)) {
        return Ok(false);
    }
    // pi takes the last line for the leaf, and makes no repairs.
    let mut path = contents.path_up(entries.len().checked_sub(1)).map(|at| &entries[at]);
    let found = path.find(|entry| entry.is_conversation()).map(|entry| entry.fingerprint);
    Ok(found == last && outlines[0].warnings.iter().all(|warning| warning.line == plan.last_line))
}
