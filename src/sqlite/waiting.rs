//! Waiting for another connection's lock.

use std::cell::Cell;
use std::thread;
use std::time::{Duration, Instant};

use crate::{ErrorKind, Result};

thread_local! {
    static DEADLINE: Cell<Option<Instant>> = const { Cell::new(None) };
}

/// Sets until when the work on this thread waits for a lock.
pub(super) fn until(deadline: Option<Instant>) {
    DEADLINE.set(deadline);
}

/// Sleeps unless the time is up. Polling often and at random finds the short gaps between another
/// writer's transactions.
pub(super) fn pause() -> bool {
    let has_time = DEADLINE.get().is_some_and(|deadline| Instant::now() < deadline);
    if has_time {
        thread::sleep(Duration::from_micros(fastrand::u64(100..1500)));
    }
    has_time
}

/// For statements that do not call SQLite's busy handler, such as a change of journal mode.
pub(super) fn retry<T>(mut attempt: impl FnMut() -> Result<T>) -> Result<T> {
    loop {
        match attempt() {
            Err(error) if error.kind() == ErrorKind::Busy && pause() => {}
            outcome => return outcome,
        }
    }
}
