//! How long the call that a thread is making has stood in a queue.

use std::cell::RefCell;
use std::ops::Range;
use std::time::Instant;

thread_local! {
    static CURRENT: RefCell<Option<Range<Instant>>> = const { RefCell::new(None) };
}

/// Runs a call that was asked for at this time.
pub(crate) fn since<T>(asked: Instant, work: impl FnOnce() -> T) -> T {
    let _restore =
        scopeguard::guard(CURRENT.replace(Some(asked..Instant::now())), |outer| CURRENT.set(outer));
    work()
}

/// From when the call was asked for until it began. None if it was made at once.
pub(crate) fn time() -> Option<Range<Instant>> {
    CURRENT.try_with(|current| current.borrow().clone()).ok().flatten()
}
