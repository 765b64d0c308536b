//! The calls that delete sessions.

use std::collections::HashSet;

use super::deletion::Deletion;
use super::store_handle::Store;
use crate::base::{ErrorKind, Result, Text, time};
use crate::engine::{ListQuery, Presence, SessionKey, SessionRecord, SessionRef};
use crate::model::{DeleteOptions, MetadataFilter, PruneOptions, Summary};

impl Store {
    /// Deletes a session, whole or not at all, and leaves its forks whole. False if there was none. Its text is then in none of the
    /// store's files, unless a read that began earlier is still under way.
    pub fn delete(&self, id: &Text, options: &DeleteOptions) -> Result<bool> {
        self.delete_one(id, options, None)
    }

    /// Deletes the sessions that meet all of the conditions, and returns them.
    pub fn prune(&self, options: &PruneOptions) -> Result<Vec<Summary>> {
        if options.cutoff.is_none() && options.metadata.is_none() && !options.removed {
            return Err(ErrorKind::InvalidArgument
                .because("Give an age, `metadata` or `removed`, to say what to delete"));
        }
        self.prune_matching(options, options.metadata.is_some())
    }

    /// One that `is_erasure` by default keeps no spend, not even what was kept of the matching sessions that are deleted already.
    pub(super) fn prune_matching(&self, options: &PruneOptions, is_erasure: bool) -> Result<Vec<Summary>> {
        let (idle_since, metadata) = (options.cutoff.map(time::from_millis), options.metadata.as_ref());
        let presence = if options.removed { Presence::Removed } else { Presence::Either };
        let mut due =
            self.list_in(None, ListQuery { metadata, idle_since, presence, ..ListQuery::default() })?;
        // A storage whose tasks are yet to run is not idle.
        let has_work = |record: &SessionRecord| {
            let session = record.header.is_durable().then(|| self.open_unless_deleted(&record.reference()));
            matches!(session, Some(Ok(Some(session))) if session.has_work().unwrap_or(true))
        };
        due.retain(|listed| idle_since.is_none() || !has_work(&listed.record));
        if !options.dry_run {
            let sessions: Vec<SessionRef> = due.iter().map(|listed| listed.record.reference()).collect();
            // What was pruned only because its file had gone comes back with that file.
            let (only_removed, forgets_sources) = (options.removed, options.removed);
            let keeps_spend = options.keep_usage.unwrap_or(!is_erasure);
            let deletion = Deletion { idle_since, metadata, only_removed, keeps_spend, forgets_sources };
            let deleted: HashSet<SessionKey> = self.delete_all(&sessions, &deletion)?.into_iter().collect();
            due.retain(|listed| deleted.contains(&listed.record.key));
            if let Some(metadata) = metadata.filter(|_| is_erasure && !keeps_spend && !options.removed) {
                self.forget_payers(metadata, idle_since)?;
            }
        }
        Ok(due.into_iter().map(|listed| self.summary(listed)).collect())
    }

    /// The session's earlier versions go first, so that a delete which stops halfway can be repeated.
    pub(super) fn delete_one(
        &self,
        id: &Text,
        options: &DeleteOptions,
        metadata: Option<&MetadataFilter>,
    ) -> Result<bool> {
        self.require_writable()?;
        let mut sessions = self.versions_of(id, metadata)?;
        sessions.extend(self.find(id)?);
        let deletion =
            Deletion { metadata, keeps_spend: options.keep_usage.unwrap_or(true), ..Deletion::default() };
        Ok(!self.delete_all(&sessions, &deletion)?.is_empty())
    }
}
