//! Waiting for another connection's lock.

use std::cell::Cell;
use std::thread;
use std::time::{Duration, Instant};

use crate::base::{ErrorKind, Result, abort};

thread_local! {
    static DEADLINE: Cell<Option<Instant>> = const { Cell::new(None) };
}

/// Sets until when the work on this thread waits for a lock.
pub(crate) fn until(deadline: Option<Instant>) {
    DEADLINE.set(deadline);
}

pub(crate) fn has_time(deadline: Instant) -> bool {
    Instant::now() < deadline && !abort::is_requested()
}

/// Sleeps unless the time is up. Polling often and at random finds the short gaps between another
/// writer's transactions.
pub(crate) fn pause() -> bool {
    let may_wait = DEADLINE.get().is_some_and(has_time);
    if may_wait {
        thread::sleep(Duration::from_micros(fastrand::u64(100..1500)));
    }
    may_wait
}

/// For statements that do not call SQLite's busy handler, such as a change of journal mode.
pub(crate) fn retry<T>(mut attempt: impl FnMut() -> Result<T>) -> Result<T> {
    loop {
        match attempt() {
            Err(error) if error.kind() == ErrorKind::Busy && pause() => {}
            outcome => return outcome,
        }
    }
}
