//! Leaves no deleted or redacted text in the store's files. SQLite zeroes what it frees, which leaves the search index and the WAL.

use std::thread;
use std::time::{Duration, Instant};

use super::{gc, space};
use crate::base::{ErrorKind, Result, abort};
use crate::engine::WaitPolicy;
use crate::sqlite::connection::{Database, Task, scrub, waiting};
use crate::sqlite::tables::search_erasure::{ERASED, UNMERGED};
use crate::sqlite::tables::search_index;

/// How long a caller waits for the reads that keep the WAL from being emptied.
const PATIENCE: Duration = Duration::from_secs(1);

pub(crate) fn wipe(database: &Database) -> Result<()> {
    clear_away(database)?;
    empty_wal(database)
}

/// Of all but the WAL.
pub(super) fn clear_away(database: &Database) -> Result<()> {
    let wait = WaitPolicy::Full;
    despite_damaged_index(database, || {
        gc::sweep(database, wait).and_then(|()| merge_marked_words(database, wait))
    })?;
    if database.read(wait, scrub::is_due)? {
        database.exclusively(wait, scrub::run)?;
    }
    space::return_space(database, wait, 0)
}

/// Merging all segments into one drops the words that are marked as deleted.
pub(super) fn merge_marked_words(database: &Database, wait: WaitPolicy) -> Result<()> {
    let (unmerged, erased) = database.read(wait, |tx| Ok((tx.fact(UNMERGED)?, tx.fact(ERASED)?)))?;
    if unmerged.is_some() {
        space::merge_segments(database, wait, -space::MERGE_PAGES)?;
    } else if erased.is_none() {
        return Ok(());
    }
    // Whoever has marked more meanwhile merges again.
    database.write(wait, |tx| {
        tx.remove_fact(ERASED)?;
        if tx.fact(UNMERGED)? == unmerged { tx.remove_fact(UNMERGED) } else { Ok(()) }
    })
}

/// Damage that `work` meets may be in the search index, which the next search can fill again.
pub(crate) fn despite_damaged_index(database: &Database, mut work: impl FnMut() -> Result<()>) -> Result<()> {
    match work() {
        Err(error) if error.kind() == ErrorKind::Corrupt => {
            database.write(WaitPolicy::Full, search_index::discard).map_err(|_| error)?;
            work()
        }
        outcome => outcome,
    }
}

/// If a read hinders that for long, it is left to the background.
pub(super) fn empty_wal(database: &Database) -> Result<()> {
    let deadline = Instant::now() + PATIENCE;
    while is_wal_in_use(database)? {
        if !waiting::has_time(deadline) {
            database.request(Task::EmptyWal);
            return abort::check();
        }
        thread::sleep(Duration::from_millis(2));
    }
    Ok(())
}

/// The background's attempt.
pub(super) fn empty_wal_later(database: &Database) -> Result<()> {
    thread::sleep(Duration::from_millis(50));
    if is_wal_in_use(database)? {
        database.request(Task::EmptyWal);
    }
    Ok(())
}

/// Empties it unless it is.
fn is_wal_in_use(database: &Database) -> Result<bool> {
    match database.is_wal.then(|| database.empty_wal()) {
        Some(Err(error)) if error.kind() == ErrorKind::Busy => Ok(true),
        outcome => outcome.unwrap_or(Ok(())).map(|()| false),
    }
}
