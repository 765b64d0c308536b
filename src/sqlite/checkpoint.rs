//! Keeps the write-ahead log short by folding it into the database.

use std::sync::atomic::{AtomicI32, Ordering::Relaxed};

use super::database::{Database, Pace};
use super::failure::busy;
use super::link::Link;
use super::schema;
use crate::Result;

/// With this many pages in the log, the janitor folds it in.
const DUE_FRAMES: i32 = 1024;
/// With this many more, writers stop and do it themselves.
const BACKLOG_FRAMES: i32 = 7168;

/// The log's length, as the last commit of this process left it.
#[derive(Default)]
pub(super) struct WalGauge {
    frames: AtomicI32,
    /// The length when a checkpoint last failed.
    stuck_at: AtomicI32,
}

impl WalGauge {
    pub fn set(&self, frames: i32) {
        self.frames.store(frames, Relaxed);
    }

    pub fn is_due(&self) -> bool {
        self.unfolded() >= DUE_FRAMES
    }

    pub fn is_overdue(&self) -> bool {
        self.unfolded() >= DUE_FRAMES + BACKLOG_FRAMES
    }

    /// Counted afresh after a failure, so that a long reader does not cost every write an attempt.
    fn unfolded(&self) -> i32 {
        let (frames, stuck_at) = (self.frames.load(Relaxed), self.stuck_at.load(Relaxed));
        if frames >= stuck_at { frames - stuck_at } else { frames }
    }
}

/// What becomes of the log's file once all of it is in the database.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Then {
    Reuse,
    Truncate,
}

impl Database {
    pub(super) fn checkpoint_if_due(&self) {
        if self.wal.is_due() {
            let is_done = self.checkpoint(Then::Reuse).is_ok();
            self.wal.stuck_at.store(if is_done { 0 } else { self.wal.frames.load(Relaxed) }, Relaxed);
        }
    }

    /// Copies most of the log while writers go on, and only the rest with them held back.
    pub(super) fn checkpoint(&self, then: Then) -> Result<()> {
        let pace = Pace::Brief;
        let is_blocked =
            |link: &Link, mode| link.tx(pace).value::<bool>(&format!("PRAGMA wal_checkpoint({mode})"), []);
        // The second pass takes what was written during the first.
        self.with_link(pace, |link| is_blocked(link, "PASSIVE").and_then(|_| is_blocked(link, "PASSIVE")))?;
        self.exclusively(pace, |link| {
            if is_blocked(link, if then == Then::Reuse { "RESTART" } else { "TRUNCATE" })? == Some(true) {
                return Err(busy());
            }
            self.wal.set(0);
            match then {
                // The write that starts the log afresh syncs it. Let that be this one, not an append.
                Then::Reuse => link.transact(pace, "BEGIN IMMEDIATE", schema::touch),
                Then::Truncate => Ok(()),
            }
        })
    }
}
