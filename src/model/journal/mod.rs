//! What an agent was doing: runs, turns and tool calls, as a fold over [`Transition`]s.

mod batch;
mod records;
mod reducer;
mod transition;

pub(crate) use batch::{JournalBatch, JournalStep, OwnerId, StoredTransition};
pub(crate) use reducer::tool_call;

pub(crate) use batch::replay;
pub use records::{
    CallRef, Checkpoint, Record, RecordKey, Run, RunStatus, ToolCall, ToolStatus, Turn, TurnEvent,
};
pub use reducer::{Records, reduce};
pub(crate) use reducer::{current_turn, open_turn};
pub use transition::{Outcome, Transition};
