//! Changing a session's name and metadata. That adds no entry, so it disturbs no run.

use super::session;
use super::session::Session;
use super::store_handle::Store;
use crate::base::{Error, Result, Text};
use crate::engine::{Append, Change, SessionRecord, Snapshot};
use crate::model::{Metadata, MetadataFilter, SessionUpdate, limits};

impl Store {
    /// Renames a session and merges keys into its metadata, in one step. Its leaf and its place in the list stay.
    pub fn update(&self, id: &Text, update: &SessionUpdate) -> Result<()> {
        self.session(id)?.update(update, &MetadataFilter::ANY)
    }
}

impl Session {
    /// Fails as not found unless the session matches `owner` at that moment.
    pub(super) fn update(&self, update: &SessionUpdate, owner: &MetadataFilter) -> Result<()> {
        update.name.as_ref().map_or(Ok(()), limits::check_name)?;
        self.write(|snapshot| {
            let mut record = snapshot.record()?;
            if !record.header.matches(owner) {
                return Err(Error::session_not_found(&record.header.id));
            }
            if let Some(patch) = &update.metadata {
                record.header = record.header.with_metadata_merged(patch)?;
            }
            record.given_name = update.name.clone().or(record.given_name);
            Ok((Change { record: Some(record), ..Change::default() }, ()))
        })
    }

    /// The metadata as it is now, with every update.
    pub fn current_metadata(&self) -> Result<Metadata> {
        Ok(session::metadata_of(&self.read(|snapshot| snapshot.record())?, &*self.engine))
    }
}

/// The record to store with an append, if that changes it: a `session_info` entry replaces a given name.
pub(super) fn record_after(
    snapshot: &mut dyn Snapshot,
    append: Option<&Append>,
) -> Result<Option<SessionRecord>> {
    if !append.is_some_and(|append| append.entries.iter().any(|(entry, _)| entry.is("session_info"))) {
        return Ok(None);
    }
    let mut record = snapshot.record()?;
    Ok(record.given_name.take().map(|_| record))
}
