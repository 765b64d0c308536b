//! Gives back what the file and the search index no longer need.

use crate::base::Result;
use crate::engine::WaitPolicy;
use crate::sqlite::connection::{Database, Transaction};

/// Free pages that background work leaves for the next appends.
pub(super) const SPARE_PAGES: i64 = 2048;
pub(super) const MERGE_PAGES: i32 = 64;

/// Merges so many pages at a time, wherever four segments are of a size. A negative number merges them all.
pub(super) fn merge_segments(database: &Database, wait: WaitPolicy, mut pages: i32) -> Result<()> {
    database.write_in_steps(wait, |tx| {
        let changes = || Result::Ok(tx.value::<i64>("SELECT total_changes()", [])?.unwrap_or_default());
        let before: Result<i64> = changes();
        tx.run("INSERT INTO search (search, rank) VALUES ('merge', ?1)", [pages])?;
        pages = i32::abs(pages);
        Ok(changes()? - before? >= 2)
    })
}

/// Shortens the file by its free pages, if there are more than `spare`. It shrinks at the next checkpoint.
pub(super) fn return_space(database: &Database, wait: WaitPolicy, spare: i64) -> Result<()> {
    let free = |tx: &Transaction| Ok(tx.value::<i64>("PRAGMA freelist_count", [])?.unwrap_or_default());
    if database.read(wait, free)? <= spare {
        return Ok(());
    }
    database.write_in_steps(wait, |tx| {
        let before = free(tx)?;
        tx.each("PRAGMA incremental_vacuum(64)", [], |_| Ok(true))?;
        Ok((spare + 1..before).contains(&free(tx)?))
    })
}
