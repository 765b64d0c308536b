//! Reading a session's journal, and telling whether the owner of a run is alive.

use std::ops::Range;
use std::sync::Arc;

use crate::base::{Json, Result, Text};
use crate::model::{EventFilter, OwnerId, RecordKey, Records, Run, StoredTransition, ToolCall, TurnEvent};

/// Proof that a handle is alive. It lasts until it is dropped, its engine is closed, its process dies or its
/// lease runs out, and its id is never alive again after that.
pub(crate) trait Owner: Send + Sync {
    fn id(&self) -> OwnerId;

    /// Gives it a lease if it has none, so that it also counts as dead once its process has been frozen for a while.
    fn lease(self: Arc<Self>) -> Result<()> {
        Ok(())
    }
}

/// The journal's part of a snapshot. Asked for a tool call with no entry id, [`Records::record`] gives the
/// one that was requested last.
pub(crate) trait JournalSnapshot: Records {
    /// The runs that have not ended, oldest first, with the owners that started them.
    fn open_runs(&self) -> Result<Vec<(Run, OwnerId)>>;

    /// The owners in the session's queue, in the order they joined it, up to `last` if that is one of them.
    fn waiters(&self, last: OwnerId) -> Result<Vec<OwnerId>>;

    /// In doubt an owner counts as alive, so that nobody takes over its work.
    fn is_alive(&self, owner: OwnerId) -> bool;

    /// Of the calls that have this operation id now, the one that got it last.
    fn call_with_operation(&self, operation_id: &Text) -> Result<Option<ToolCall>>;

    /// The first few transitions in a range of numbers, in order. The numbers rise, and none is negative.
    fn transitions(&self, numbers: Range<i64>) -> Result<Vec<(i64, StoredTransition)>>;

    fn all_transitions(&self, mut rest: Range<i64>) -> Result<Vec<(i64, StoredTransition)>> {
        let mut all = Vec::new();
        while !rest.is_empty() {
            let page = self.transitions(rest.clone())?;
            rest.start = page.last().map_or(rest.end, |(number, _)| number + 1);
            all.extend(page);
        }
        Ok(all)
    }

    /// The numbers from a record's first transition to its last.
    fn span(&self, key: &RecordKey) -> Result<Option<Range<i64>>>;

    /// In the order of their `seq`.
    fn events(&self, filter: &EventFilter) -> Result<Vec<TurnEvent>>;

    fn count_events(&self, filter: &EventFilter) -> Result<u32>;

    /// The highest `seq` that an event has ever had, or 0.
    fn last_event_seq(&self) -> Result<u32>;

    fn host_state(&self) -> Result<Option<Json>>;
}
