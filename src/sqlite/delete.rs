//! Deleting. One short transaction hides a session, and [`reap`] clears it away in many more.

use super::database::Pace;
use super::position::Key;
use super::reap::reap;
use super::tx::Tx;
use super::{Store, Summary, catalog, optimize};
use crate::{Result, Text, time};

impl Store {
    /// Deletes a session, whole or not at all, and leaves its forks whole. False if there was none.
    pub fn delete(&self, id: &Text) -> Result<bool> {
        let key =
            self.write(|tx| catalog::key_of(tx, id)?.map(|key| hide(tx, key).map(|()| key)).transpose())?;
        self.clear_away(key);
        Ok(key.is_some())
    }

    /// Deletes the sessions last written before `cutoff`, in milliseconds since 1970, and returns them.
    pub fn prune(&self, cutoff: i64, dry_run: bool) -> Result<Vec<Summary>> {
        let cutoff = time::from_millis(cutoff);
        let stale = self.summaries_before(cutoff)?;
        let (mut pruned, mut keys) = (Vec::new(), Vec::new());
        for (key, summary) in stale {
            // The session may have been written to since it was listed.
            let hide_if_stale = |tx: &Tx| {
                let sql = "SELECT updated_at < ?2 FROM logs WHERE key = ?1 AND head IS NOT NULL";
                if tx.value(sql, [key, cutoff])? == Some(true) {
                    hide(tx, key).map(|()| true)
                } else {
                    Ok(false)
                }
            };
            if dry_run || self.write(hide_if_stale)? {
                pruned.push(summary);
                keys.extend((!dry_run).then_some(key));
            }
        }
        self.clear_away(keys);
        Ok(pruned)
    }

    /// The sessions are deleted already, so whatever fails here is left to a later sweep.
    fn clear_away(&self, keys: impl IntoIterator<Item = Key>) {
        if keys.into_iter().filter(|&key| reap(&self.database, Pace::Patient, key).is_ok()).count() > 0 {
            _ = optimize::return_space(&self.database, Pace::Patient, 0);
        }
    }
}

fn hide(tx: &Tx, key: Key) -> Result<()> {
    const SQL: &str =
        "UPDATE sessions SET id = NULL, cwd = NULL, active_at = NULL, parent_file = NULL, header = NULL
         WHERE key = ?1";
    tx.run(SQL, [key])?;
    tx.run("UPDATE logs SET head = NULL WHERE key = ?1", [key])?;
    tx.run("UPDATE sources SET session = NULL WHERE session = ?1", [key]).map(drop)
}
