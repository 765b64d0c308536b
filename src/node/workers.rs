//! The threads that a store's calls run on.

use std::sync::{Arc, LazyLock};

use tokio::runtime::{Builder, Runtime};

/// Threads that are started as needed and end when idle. Jobs that find none wait in order.
#[derive(Clone)]
pub struct Workers(Arc<Threads>);

/// Only a runtime's blocking pool is used. None if it could not be made.
struct Threads(Option<Runtime>);

const MANY: usize = 512;

/// These are never shut down, so they serve worker threads that come and go, and exiting never waits for them.
pub static LOCAL: LazyLock<Workers> = LazyLock::new(|| Workers::new("pi-sessions", MANY));
pub static CONNECTING: LazyLock<Workers> = LazyLock::new(|| Workers::new("pi-sessions", MANY));
/// The garbage collector lets go of hundreds of handles at once, which must not start a thread each.
pub static DISPOSAL: LazyLock<Workers> = LazyLock::new(|| Workers::new("pi-sessions-drop", 1));

impl Workers {
    fn new(name: &str, limit: usize) -> Self {
        Self(Arc::new(Threads(
            Builder::new_current_thread().thread_name(name).max_blocking_threads(limit).build().ok(),
        )))
    }

    /// A store on a server has its own, so that its calls hold no other store's up when that server is slow. Two more
    /// than its connections serve a long call of the store, which is often between statements, and the poll.
    pub fn for_store(connections: Option<u32>) -> Self {
        connections.map_or_else(|| LOCAL.clone(), |count| Self::new("pi-sessions", count as usize + 2))
    }

    pub fn spawn(&self, work: impl FnOnce() + Send + 'static) {
        let Some(runtime) = &self.0.0 else { return work() };
        // A runtime that ends drops the jobs that have not begun.
        let keep = self.clone();
        runtime.spawn_blocking(move || {
            work();
            drop(keep);
        });
    }
}

impl Drop for Threads {
    fn drop(&mut self) {
        if let Some(runtime) = self.0.take() {
            runtime.shutdown_background();
        }
    }
}
