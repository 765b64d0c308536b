//! Deleting sessions.

use std::collections::HashSet;

use super::handle::Store;
use crate::base::{Result, Text, time};
use crate::engine::{ListQuery, SessionKey};
use crate::model::Summary;

impl Store {
    /// Deletes a session, whole or not at all, and leaves its forks whole. False if there was none.
    pub fn delete(&self, id: &Text) -> Result<bool> {
        self.require_writable()?;
        let key = self.key_of(id)?;
        Ok(!self.ask(|engine| engine.delete(key.as_slice(), None))?.is_empty())
    }

    /// Deletes the sessions last written before `cutoff`, in milliseconds since 1970, and returns them.
    pub fn prune(&self, cutoff: i64, dry_run: bool) -> Result<Vec<Summary>> {
        let idle_since = Some(time::from_millis(cutoff));
        let mut idle = self.ask(|engine| engine.list(&ListQuery { idle_since, ..ListQuery::default() }))?;
        if !dry_run {
            // A session that has been written to since it was listed is spared.
            let keys: Vec<SessionKey> = idle.iter().map(|listed| listed.record.key).collect();
            let deleted: HashSet<SessionKey> =
                self.ask(|engine| engine.delete(&keys, idle_since))?.into_iter().collect();
            idle.retain(|listed| deleted.contains(&listed.record.key));
        }
        Ok(idle.into_iter().map(|listed| self.summary(listed)).collect())
    }
}
