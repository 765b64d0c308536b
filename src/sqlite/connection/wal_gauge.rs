//! Tells when the WAL is long enough for a checkpoint, which folds it into the database.

use std::sync::atomic::{AtomicI32, Ordering::Relaxed};

/// With this many pages in the WAL, the background thread runs a checkpoint.
const DUE_FRAMES: i32 = 1024;
/// With this many more, writers stop and do it themselves.
const BACKLOG_FRAMES: i32 = 7168;

/// The WAL's length, as the last commit of this process left it.
#[derive(Default)]
pub(crate) struct WalGauge {
    frames: AtomicI32,
    /// The length when a checkpoint last failed.
    stuck_at: AtomicI32,
}

impl WalGauge {
    pub fn set(&self, frames: i32) {
        self.frames.store(frames, Relaxed);
    }

    pub fn note_checkpoint(&self, succeeded: bool) {
        self.stuck_at.store(if succeeded { 0 } else { self.frames.load(Relaxed) }, Relaxed);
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
