//! What an agent was doing: runs, turns and tool calls, as a fold over [`Transition`]s.

mod batch;
mod record;
mod records;
mod reducer;
mod transition;
mod unfinished;

pub(crate) use batch::{JournalBatch, JournalStep, Notice, StoredTransition, replay};
pub(crate) use record::List;
pub use record::{Record, RecordKey};
pub(crate) use records::OwnerId;
pub use records::{
    CallRef, Checkpoint, Request, Run, RunState, RunStatus, ToolCall, ToolStatus, Turn, TurnEvent,
};
pub use reducer::{Records, reduce};
pub(crate) use reducer::{current_turn, open_turn, run, running, tool_call, unfinished};
pub use transition::{Outcome, Transition};
pub(crate) use unfinished::Stage;
pub use unfinished::Unfinished;
