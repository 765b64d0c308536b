//! Runs, turns and tool calls.

use serde::{Deserialize, Serialize};

use crate::base::{Json, Object, Text, json};

/// Names the handle that owns a run, a place in a queue or a half-built session. It fits a JavaScript number.
pub(crate) type OwnerId = i64;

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
    /// Why it failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<Text>,
    /// Whether its host watches for a cancel.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    #[cfg_attr(feature = "node", ts(as = "Option<bool>"))]
    pub is_guarded: bool,
    /// Whether it has been asked to stop.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    #[cfg_attr(feature = "node", ts(as = "Option<bool>"))]
    pub is_cancelled: bool,
    /// Whether it only stands for the owner of a storage of pi-durable.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    #[cfg_attr(feature = "node", ts(skip))]
    pub(crate) is_hold: bool,
}

/// Where the work for a prompt stands, through any number of kills, hand-offs and approvals.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
#[cfg_attr(feature = "node", derive(ts_rs::TS))]
pub enum RunState {
    /// A process is at work on it.
    Live,
    /// It was killed, has failed or was handed off, or an approval has been answered. A worker may take it.
    Interrupted,
    /// It is parked until somebody answers.
    AwaitingApproval,
    /// The workers have given it up.
    Abandoned,
    /// It came to its own end.
    Completed,
    /// It was stopped for good.
    Cancelled,
}

/// A prompt that was stored under an id of its sender's.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
#[cfg_attr(feature = "node", derive(ts_rs::TS))]
pub struct Request {
    /// Unique in the session.
    pub id: Text,
    /// The run that stored it.
    pub run_id: Text,
}

impl Run {
    pub(crate) fn started(id: Text, started_at: Text, is_guarded: bool) -> Self {
        let (ended_at, last_turn_id, error) = (None, None, None);
        Self {
            id,
            status: RunStatus::Running,
            started_at,
            ended_at,
            last_turn_id,
            error,
            is_guarded,
            is_cancelled: false,
            is_hold: false,
        }
    }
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
