//! Shrinking a store.

use std::sync::Arc;
use std::time::{Duration, Instant};

use serde::Serialize;

use super::checkpoint::Then;
use super::database::{Database, Pace};
use super::pack::{self, Effort};
use super::position::Key;
use super::reap::{self, UNSCRUBBED};
use super::tx::Tx;
use super::{Store, search};
use crate::error::unless_damaged;
use crate::presence::Presence;
use crate::progress::Meter;
use crate::{ErrorKind, OnProgress, Result, files};

/// Free pages that background work leaves for the next appends.
pub(super) const SPARE_PAGES: i64 = 2048;

/// The size of a store's files around [`Store::optimize`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Optimized {
    /// Before.
    pub bytes_before: u64,
    /// After.
    pub bytes_after: u64,
}

impl Store {
    /// Packs all history and returns free space. After a deletion it also rewrites the database, so that
    /// no file holds a trace of the deleted text; other writers wait for that.
    pub fn optimize(&self, on_progress: OnProgress) -> Result<Optimized> {
        let database = &self.database;
        let size = || {
            database.file().map_or(0, |file| files::size(file) + files::size(&files::sibling(file, "-wal")))
        };
        let bytes_before = size();
        let mut optimize = || {
            database.require_writable()?;
            reap::sweep(database, Pace::Patient)?;
            if let Some(file) = database.file() {
                Presence::forget_dead(file);
            }
            pack_everything(database, on_progress)?;
            scrub(database)?;
            return_space(database, Pace::Patient, 0)?;
            empty_log(database)
        };
        optimize().map_err(|error| self.locate(error))?;
        Ok(Optimized { bytes_before, bytes_after: size() })
    }
}

fn pack_everything(database: &Arc<Database>, on_progress: OnProgress) -> Result<()> {
    const SQL: &str = "SELECT key, length - loose_from FROM logs WHERE loose_from < length";
    let loose: Vec<(Key, u32)> =
        database.read(Pace::Patient, |tx| tx.rows(SQL, [], |row| Ok((row.get(0)?, row.get(1)?))))?;
    let mut meter = Meter::new(loose.iter().map(|(_, entries)| u64::from(*entries)).sum(), on_progress);
    for (log, entries) in loose {
        // A damaged log stays as it is, for `check` to report.
        unless_damaged(pack::pack(database, log, Effort::Thorough))?;
        meter.advance(entries.into())?;
    }
    Ok(())
}

/// Zeroing freed pages would not do: a b-tree leaves copies of moved rows in the unused parts of live ones.
fn scrub(database: &Arc<Database>) -> Result<()> {
    let Some(deletions) = database.read(Pace::Patient, |tx| tx.fact(UNSCRUBBED))? else { return Ok(()) };
    search::merge_index(database)?;
    database.exclusively(Pace::Patient, |link| link.tx(Pace::Patient).script("VACUUM"))?;
    database
        .write(Pace::Patient, |tx| {
            tx.run("DELETE FROM facts WHERE name = ?1 AND value = ?2", (UNSCRUBBED, deletions))
        })
        .map(drop)
}

/// Shortens the file by its free pages, if there are more than `spare`.
pub(super) fn return_space(database: &Arc<Database>, pace: Pace, spare: i64) -> Result<()> {
    let free = |tx: &Tx| Ok(tx.value::<i64>("PRAGMA freelist_count", [])?.unwrap_or_default());
    if database.read(pace, free)? <= spare {
        return Ok(());
    }
    database.write_in_steps(pace, |tx| {
        let before = free(tx)?;
        tx.each("PRAGMA incremental_vacuum(64)", [], |_| Ok(true))?;
        Ok((spare + 1..before).contains(&free(tx)?))
    })?;
    // The file only shrinks at a checkpoint. If one cannot run now, a later one will.
    if database.is_wal && spare == 0 {
        _ = database.checkpoint(Then::Truncate);
    }
    Ok(())
}

/// Tries in short bursts, since a waiting checkpoint holds up every writer.
fn empty_log(database: &Database) -> Result<()> {
    let deadline = Instant::now() + database.options.busy_timeout();
    loop {
        match database.checkpoint(Then::Truncate) {
            Err(error) if error.kind() == ErrorKind::Busy && Instant::now() < deadline => {
                std::thread::sleep(Duration::from_millis(50));
            }
            outcome => return outcome,
        }
    }
}
