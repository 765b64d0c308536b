//! The journal's state.

use serde::{Deserialize, Serialize};

use crate::base::{Json, Object, Text, json};

/// One piece of the journal's state.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
#[cfg_attr(feature = "node", derive(ts_rs::TS), ts(rename = "JournalRecord"))]
pub enum Record {
    /// A run.
    Run(Run),
    /// A turn.
    Turn(Turn),
    /// A tool call.
    Call(ToolCall),
}

/// Names a [`Record`].
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
#[cfg_attr(feature = "node", derive(ts_rs::TS))]
pub enum RecordKey {
    /// A run's id.
    Run(Text),
    /// A turn's id.
    Turn(Text),
    /// A tool call.
    Call(CallRef),
}

impl Record {
    /// As it is stored: the transition that finished a call holds its result.
    pub(crate) fn without_result(&self) -> Self {
        match self {
            Self::Call(call) => Self::Call(ToolCall { result: None, ..call.clone() }),
            other => other.clone(),
        }
    }

    /// The key that finds this record.
    pub fn key(&self) -> RecordKey {
        match self {
            Self::Run(run) => RecordKey::Run(run.id.clone()),
            Self::Turn(turn) => RecordKey::Turn(turn.id.clone()),
            Self::Call(call) => RecordKey::Call(CallRef::new(&call.entry_id, &call.call_id)),
        }
    }
}

/// Names a tool call. Providers reuse call ids, so each is scoped to its assistant entry.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[cfg_attr(feature = "node", derive(ts_rs::TS), ts(optional_fields = nullable))]
pub struct CallRef {
    /// The provider's id for the call.
    pub call_id: Text,
    /// The assistant entry. Without it, the call last requested under `call_id` is meant.
    pub entry_id: Option<Text>,
}

impl CallRef {
    pub(crate) fn new(entry_id: &Text, call_id: &Text) -> Self {
        Self { call_id: call_id.clone(), entry_id: Some(entry_id.clone()) }
    }
}

/// The agent's work from a prompt until it is idle again.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
#[cfg_attr(feature = "node", derive(ts_rs::TS), ts(optional_fields))]
pub struct Run {
    /// Unique in the session.
    pub id: Text,
    /// Whether and how it ended.
    pub status: RunStatus,
    /// When it started.
    pub started_at: Text,
    /// When it ended.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ended_at: Option<Text>,
    /// Its latest turn.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_turn_id: Option<Text>,
}

/// Whether and how a run ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
#[cfg_attr(feature = "node", derive(ts_rs::TS))]
pub enum RunStatus {
    /// It has not ended.
    Running,
    /// It came to its own end.
    Completed,
    /// The host stopped it.
    Cancelled,
    /// A failure or its process's death stopped it.
    Interrupted,
}

/// One model response and its tool calls.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
#[cfg_attr(feature = "node", derive(ts_rs::TS), ts(optional_fields))]
pub struct Turn {
    /// Unique in the session.
    pub id: Text,
    /// The run it belongs to.
    pub run_id: Text,
    /// A finished turn takes nothing more.
    pub finished: bool,
    /// Its latest checkpoint.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub checkpoint: Option<Checkpoint>,
}

/// Where a turn stands.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[cfg_attr(feature = "node", derive(ts_rs::TS), ts(optional_fields))]
pub struct Checkpoint {
    /// What to do on resuming.
    pub next_action: Text,
    /// The host's own value.
    #[serde(default, deserialize_with = "json::present", skip_serializing_if = "Option::is_none")]
    pub data: Option<Json>,
}

/// A value that the host recorded during a turn.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
#[cfg_attr(feature = "node", derive(ts_rs::TS))]
pub struct TurnEvent {
    /// Rises from 1 through the session, and is never reused.
    pub seq: u32,
    /// The turn it belongs to.
    pub turn_id: Text,
    /// The host's value.
    pub event: Json,
}

/// What is known of a tool call.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
#[cfg_attr(feature = "node", derive(ts_rs::TS), ts(optional_fields))]
pub struct ToolCall {
    /// The assistant entry that asked for it.
    pub entry_id: Text,
    /// The provider's id for it.
    pub call_id: Text,
    /// The tool.
    pub tool_name: Text,
    /// How far it came.
    pub status: ToolStatus,
    /// Whether its last start declared it safe to repeat.
    pub idempotent: bool,
    /// How often it was started.
    pub attempts: u32,
    /// Its id in an outside system.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub operation_id: Option<Text>,
    /// What was said with the answer to an approval.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<Text>,
    /// What it finished with.
    #[serde(default, deserialize_with = "json::present", skip_serializing_if = "Option::is_none")]
    pub result: Option<Json>,
    /// Whether the gate that refused it also asked for the run to end.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    #[cfg_attr(feature = "node", ts(as = "Option<bool>"))]
    pub terminates: bool,
}

impl ToolCall {
    /// Whether its result has pi's `terminate`.
    pub(crate) fn ends_run(&self) -> bool {
        let result = self.result.as_ref().and_then(|result| Object::of_valid(result.as_str()));
        self.terminates || result.is_some_and(|result| result.get("terminate") == Some("true"))
    }
}

/// How far a tool call came.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
#[cfg_attr(feature = "node", derive(ts_rs::TS))]
pub enum ToolStatus {
    /// The model asked for it.
    Requested,
    /// Somebody has to allow it.
    AwaitingApproval,
    /// It was allowed.
    Approved,
    /// It was not allowed.
    Denied,
    /// It may have had its effect.
    Started,
    /// It has a result.
    Finished,
    /// It was started and its outcome is unknown.
    Interrupted,
}
