//! Reports from long work.

use std::ops::ControlFlow;

use serde::Serialize;

use super::abort;
use super::error::Result;

/// How far long work has come.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
#[cfg_attr(feature = "node", derive(ts_rs::TS), ts(optional_fields))]
pub struct Progress {
    /// Bytes for an import, entries for other work.
    pub done: u64,
    /// What `done` will reach.
    pub total: u64,
    /// The file being imported.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
}

/// Hears of progress, never while a lock is held, and may stop the work.
pub type OnProgress<'a> = &'a mut dyn FnMut(&Progress) -> ControlFlow<()>;

/// Counts the work done and tells the listener.
pub(crate) struct ProgressReporter<'a> {
    pub progress: Progress,
    listener: OnProgress<'a>,
}

impl<'a> ProgressReporter<'a> {
    pub fn new(total: u64, listener: OnProgress<'a>) -> Self {
        Self { progress: Progress { done: 0, total, file: None }, listener }
    }

    pub fn advance(&mut self, amount: u64) -> Result<()> {
        self.reach(self.progress.done + amount)
    }

    pub fn reach(&mut self, done: u64) -> Result<()> {
        self.progress.done = done.max(self.progress.done).min(self.progress.total);
        match (self.listener)(&self.progress) {
            ControlFlow::Continue(()) => abort::check(),
            ControlFlow::Break(()) => Err(abort::error()),
        }
    }
}
