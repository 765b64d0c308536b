//! The journal's input.

use serde::{Deserialize, Serialize};

use super::record::RecordKey;
use super::records::{CallRef, Checkpoint, RunStatus};
use super::unfinished::Unfinished;
use crate::base::{Json, Text};

/// Something that happened.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
#[non_exhaustive]
#[expect(missing_docs, reason = "the fields are those of the records")]
#[cfg_attr(feature = "node", derive(ts_rs::TS), ts(optional_fields = nullable))]
pub enum Transition {
    /// A run began.
    StartRun { run_id: Text },
    /// A run began whose host watches for a cancel, and then ends it.
    StartGuardedRun { run_id: Text },
    /// The owner of a storage of pi-durable has opened it. That takes the session as a run does, but is no work in itself.
    Hold { run_id: Text },
    /// A running run was asked to stop. If it is then interrupted, it ends as cancelled.
    CancelRun { run_id: Text },
    /// A run ended as interrupted, by this error.
    FailRun { run_id: Text, error: Text },
    /// A running run stored the prompt of a request. That happens once for each id.
    AcceptRequest { request_id: Text, run_id: Text },
    /// The store has noted what the session still owes.
    #[cfg_attr(feature = "node", ts(skip))]
    SetUnfinished { unfinished: Unfinished },
    /// A run ended, and its open turn with it. That happens once.
    EndRun { run_id: Text, outcome: Outcome },
    /// A turn began, in a running run whose last turn is finished.
    StartTurn { run_id: Text, turn_id: Text },
    /// An open turn moved on.
    Checkpoint { turn_id: Text, checkpoint: Checkpoint },
    /// An open turn ended.
    FinishTurn { turn_id: Text },
    /// The model asked for a tool.
    RequestTool { entry_id: Text, call_id: Text, tool_name: Text },
    /// A requested call needs approval.
    AskApproval { call: CallRef },
    /// A call that awaited approval got its answer.
    AnswerApproval { call: CallRef, approved: bool, reason: Option<Text> },
    /// A requested, approved or interrupted call is about to run.
    StartTool { call: CallRef, idempotent: bool, operation_id: Option<Text> },
    /// A started or interrupted call got an outside id, which replaces its last one.
    SetOperationId { call: CallRef, operation_id: Text },
    /// A started or interrupted call has its result.
    FinishTool { call: CallRef, result: Json },
    /// A started call was cut off.
    InterruptTool { call: CallRef },
    /// A requested or approved call was called off before it started, and counts as denied.
    CancelTool { call: CallRef, reason: Text },
    /// A call that never started has got an error for its result, and counts as denied even if it awaited approval.
    RefuseTool { call: CallRef, reason: Text, terminates: bool },
}

/// How a run ends.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
#[cfg_attr(feature = "node", derive(ts_rs::TS))]
pub enum Outcome {
    /// It came to its own end.
    Completed,
    /// The host stopped it.
    Cancelled,
    /// A failure or its process's death stopped it.
    Interrupted,
}

impl From<Outcome> for RunStatus {
    fn from(outcome: Outcome) -> Self {
        match outcome {
            Outcome::Completed => Self::Completed,
            Outcome::Cancelled => Self::Cancelled,
            Outcome::Interrupted => Self::Interrupted,
        }
    }
}

impl Transition {
    pub(crate) fn started_run(&self) -> Option<&Text> {
        match self {
            Self::StartRun { run_id } | Self::StartGuardedRun { run_id } | Self::Hold { run_id } => {
                Some(run_id)
            }
            _ => None,
        }
    }

    pub(crate) fn ended_run(&self) -> Option<&Text> {
        match self {
            Self::EndRun { run_id, .. } | Self::FailRun { run_id, .. } => Some(run_id),
            _ => None,
        }
    }

    /// The existing record that this gives a value.
    pub(crate) fn subject(&mut self) -> Option<RecordKey> {
        match self {
            Self::Checkpoint { turn_id, .. } => Some(RecordKey::Turn(turn_id.clone())),
            Self::FailRun { run_id, .. } => Some(RecordKey::Run(run_id.clone())),
            Self::SetUnfinished { .. } => Some(RecordKey::Unfinished),
            other => other.call_mut().map(|call| RecordKey::Call(call.clone())),
        }
    }

    /// The existing tool call that this is about.
    pub(crate) fn call_mut(&mut self) -> Option<&mut CallRef> {
        match self {
            Self::AskApproval { call }
            | Self::AnswerApproval { call, .. }
            | Self::StartTool { call, .. }
            | Self::SetOperationId { call, .. }
            | Self::FinishTool { call, .. }
            | Self::CancelTool { call, .. }
            | Self::RefuseTool { call, .. }
            | Self::InterruptTool { call } => Some(call),
            _ => None,
        }
    }
}
