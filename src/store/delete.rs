//! Deleting sessions.

use std::collections::HashSet;

use super::store_handle::Store;
use crate::base::{ErrorKind, Result, Text, time};
use crate::engine::{Deletion, ListQuery, SessionKey};
use crate::model::{MetadataFilter, PruneOptions, Summary};

impl Store {
    /// Deletes a session, whole or not at all, and leaves its forks whole. False if there was none.
    pub fn delete(&self, id: &Text) -> Result<bool> {
        self.delete_one(id, &Deletion::default())
    }

    /// Like [`Store::delete`], and keeps what the session cost under its id, directory and metadata.
    pub fn delete_keeping_usage(&self, id: &Text) -> Result<bool> {
        self.delete_one(id, &Deletion { keeps_spend: true, ..Deletion::default() })
    }

    /// Deletes the sessions last written before `cutoff`, in milliseconds since 1970, and returns them.
    pub fn prune(&self, cutoff: i64, dry_run: bool) -> Result<Vec<Summary>> {
        self.prune_where(&PruneOptions { cutoff: Some(cutoff), metadata: None, dry_run })
    }

    /// Deletes the sessions that meet all of the conditions, and returns them.
    pub fn prune_where(&self, options: &PruneOptions) -> Result<Vec<Summary>> {
        let (idle_since, metadata) = (options.cutoff.map(time::from_millis), options.metadata.as_ref());
        if metadata.map_or(idle_since.is_none(), MetadataFilter::is_empty) {
            return Err(ErrorKind::InvalidArgument.because(
                "`metadata` must have at least one key, since an empty filter matches every session",
            ));
        }
        let mut due =
            self.ask(|engine| engine.list(&ListQuery { metadata, idle_since, ..ListQuery::default() }))?;
        if !options.dry_run {
            let keys: Vec<SessionKey> = due.iter().map(|listed| listed.record.key).collect();
            let deletion = Deletion { idle_since, metadata, keeps_spend: false };
            let deleted: HashSet<SessionKey> = self.delete_keys(&keys, &deletion)?.into_iter().collect();
            due.retain(|listed| deleted.contains(&listed.record.key));
            if let Some(metadata) = metadata {
                self.ask(|engine| engine.forget_payers(metadata, idle_since))?;
            }
        }
        Ok(due.into_iter().map(|listed| self.summary(listed)).collect())
    }

    fn delete_one(&self, id: &Text, deletion: &Deletion) -> Result<bool> {
        self.require_writable()?;
        let key = self.key_of(id)?;
        Ok(!self.delete_keys(key.as_slice(), deletion)?.is_empty())
    }

    fn delete_keys(&self, keys: &[SessionKey], deletion: &Deletion) -> Result<Vec<SessionKey>> {
        keys.iter().try_for_each(|&key| self.save_tombstones(key))?;
        self.ask(|engine| engine.delete(keys, deletion))
    }
}
