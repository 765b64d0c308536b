//! Checking, shrinking and copying a store. Others may read and write it meanwhile.

use std::path::Path;

use super::record::{SessionKey, SessionRef};
use crate::base::{OnProgress, Result};
use crate::model::{Derived, Entry, JournalStep, Optimized, Problem, Record, Seq, State, StoredTransition};

pub(crate) trait Maintenance {
    /// Checks the database's own structures, and with `repair` rebuilds those that hold no entry.
    fn check_storage(&self, repair: bool) -> Result<Vec<Problem>>;

    /// Every session, damaged or not, and about how many entries it has.
    fn all_sessions(&self) -> Result<Vec<(SessionRef, Seq)>>;

    /// None if the session has been deleted.
    fn inspect(&self, session: SessionKey) -> Result<Option<Box<dyn Inspection + '_>>>;

    /// Frees space. No answer changes.
    fn optimize(&self, on_progress: OnProgress) -> Result<Optimized>;

    /// Writes one snapshot of the store to a new file, whole or not at all, and returns its size.
    fn backup(&self, file: &Path) -> Result<u64>;
}

/// One session as it was when its check began, read without relying on its derived state.
pub(crate) trait Inspection {
    /// None if it is damaged.
    fn state(&self) -> Option<&State>;

    /// The next entries in append order, and none at the end.
    fn next_page(&mut self) -> Result<Vec<Entry>>;

    /// Whether the stored derived state, and the engine's own indexes, agree with the entries that were read.
    fn matches(&self, rebuilt: &Derived) -> bool;

    /// Stores `rebuilt`, and mends those indexes. False, with nothing changed, if the session has changed.
    fn replace_derived(&self, rebuilt: &Derived) -> Result<bool>;

    /// Every transition in order, and from the same snapshot every record, or none if one is damaged.
    fn journal(&self) -> Result<(Vec<StoredTransition>, Option<Vec<Record>>)>;

    /// Replaces the journal's records, in one transaction, with those that `replay` makes of its transitions.
    fn replace_records(&self, replay: fn(Vec<StoredTransition>) -> Result<Vec<JournalStep>>) -> Result<()>;
}
