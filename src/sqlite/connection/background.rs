//! A queue of background tasks, with a thread that lives only while there are some.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::thread;

use parking_lot::Mutex;

use crate::engine::SessionKey;

/// In order of urgency. Each is optional and made of whole transactions, so a failure is ignored, and the
/// process may exit at any point.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Task {
    Checkpoint,
    /// Compress a session's older entries.
    Pack(SessionKey),
    /// Merge segments of the search index, each of which costs every lookup a seek.
    MergeIndex,
    /// Clear away what killed processes left, and compress idle sessions.
    Tidy,
    /// Empty the WAL of deleted text, once the reads that hinder that have ended.
    EmptyWal,
}

#[derive(Default)]
pub(crate) struct Background(Arc<Mutex<Pending>>);

#[derive(Default)]
struct Pending {
    tasks: BTreeSet<Task>,
    has_thread: bool,
}

impl Background {
    /// Queues `task` unless it is queued already. If a thread has to be started, `perform` is what it runs.
    pub fn request(&self, task: Task, perform: impl Fn(Task) + Send + 'static) {
        let mut pending = self.0.lock();
        pending.tasks.insert(task);
        if !pending.has_thread {
            let queue = Arc::clone(&self.0);
            let work = move || std::iter::from_fn(|| queue.lock().next()).for_each(perform);
            pending.has_thread = thread::Builder::new().name("pi-sessions".into()).spawn(work).is_ok();
        }
    }
}

impl Pending {
    fn next(&mut self) -> Option<Task> {
        let task = self.tasks.pop_first();
        self.has_thread = task.is_some();
        task
    }
}
