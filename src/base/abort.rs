//! Stopping long work from another thread.

use std::cell::RefCell;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::error::{Error, ErrorKind, Result};

thread_local! {
    /// Kept with the thread rather than passed down, because a database's callbacks have to see it too.
    static CURRENT: RefCell<Option<AbortHandle>> = const { RefCell::new(None) };
}

/// Stops the calls made inside [`AbortHandle::run`], also while they wait for a lock. Clones are linked.
#[derive(Debug, Clone, Default)]
pub struct AbortHandle(Arc<AtomicBool>);

impl AbortHandle {
    /// Makes those calls fail with [`ErrorKind::Aborted`]. What they have committed stays.
    pub fn abort(&self) {
        self.0.store(true, Relaxed);
    }

    /// Runs `work` on this thread.
    pub fn run<T>(&self, work: impl FnOnce() -> T) -> T {
        let _restore = scopeguard::guard(CURRENT.replace(Some(self.clone())), |outer| CURRENT.set(outer));
        work()
    }
}

/// Whether the work on this thread has been asked to stop.
pub(crate) fn is_requested() -> bool {
    let is_set = |handle: &AbortHandle| handle.0.load(Relaxed);
    CURRENT.try_with(|current| current.borrow().as_ref().is_some_and(is_set)).unwrap_or(false)
}

pub(crate) fn check() -> Result<()> {
    if is_requested() { Err(error()) } else { Ok(()) }
}

pub(crate) fn error() -> Error {
    ErrorKind::Aborted.because("The work was stopped by its caller")
}

/// The handle that this thread obeys, for a thread that works on its behalf.
pub(crate) fn current() -> AbortHandle {
    CURRENT.with_borrow(Clone::clone).unwrap_or_default()
}
