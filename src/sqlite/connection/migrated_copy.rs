//! Reads a file of an older format without changing it: through a temporary copy that has been migrated.

use std::time::{Duration, Instant};

use rusqlite::backup::{Backup, StepResult};

use super::errors::busy;
use super::schema::{self, Backfill};
use super::single::Connection;
use crate::base::{Result, abort};
use crate::engine::WaitPolicy;

const PAGES_PER_STEP: i32 = 4096;

/// A copy that took longer than this is used for ten times as long, whatever is written to its original.
const QUICK: Duration = Duration::from_millis(100);

/// SQLite removes the copy's file as soon as it has opened it, so not even a kill leaves it behind.
pub(super) fn of(original: Connection, backfill: Backfill) -> Result<Connection> {
    let (start, mut copy) = (Instant::now(), rusqlite::Connection::open("")?);
    original.has_news()?;
    original.transact(WaitPolicy::Full, "BEGIN", |_| {
        let backup = Backup::new(&original.sqlite, &mut copy)?;
        loop {
            match backup.step(PAGES_PER_STEP)? {
                StepResult::Done => return Ok(()),
                StepResult::More => abort::check()?,
                _ => return Err(busy()),
            }
        }
    })?;
    let mut copy = Connection::new(copy, None, false)?;
    copy.transact(WaitPolicy::Full, "BEGIN IMMEDIATE", |tx| schema::migrate(tx, backfill))?;
    copy.tx(WaitPolicy::Full).script("PRAGMA query_only = ON")?;
    let grace = Some(start.elapsed()).filter(|took| *took > QUICK).unwrap_or_default() * 10;
    copy.original = Some((Box::new(original), Instant::now() + grace));
    Ok(copy)
}
