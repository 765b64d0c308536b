//! The journal's state is a set of records, each with a key.

use serde::{Deserialize, Serialize};

use super::records::{CallRef, Request, Run, RunStatus, ToolCall, ToolStatus, Turn};
use super::unfinished::{Stage, Unfinished};
use crate::base::{Micros, Text, time};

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
    /// A prompt that was stored under an id of its sender's.
    Request(Request),
    /// What the session still owes.
    #[cfg_attr(feature = "node", ts(skip))]
    Unfinished(Unfinished),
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
    /// A request's id.
    Request(Text),
    /// A session has one at most.
    #[cfg_attr(feature = "node", ts(skip))]
    Unfinished,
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
            Self::Request(request) => RecordKey::Request(request.id.clone()),
            Self::Unfinished(_) => RecordKey::Unfinished,
        }
    }

    /// The list that it is on and since when, if a transition at the time `at` has left it so.
    pub(crate) fn listing(&self, at: &Text) -> Option<(List, Micros)> {
        let (list, since) = match self {
            Self::Run(run) if run.status == RunStatus::Running && !run.is_hold => {
                (List::Open, &run.started_at)
            }
            Self::Call(call) if call.status == ToolStatus::AwaitingApproval => (List::Approvals, at),
            Self::Unfinished(unfinished) => match unfinished.stage {
                Stage::Interrupted | Stage::Resuming { .. } => (List::Interrupted, &unfinished.started_at),
                Stage::AwaitingApproval => (List::Parked, &unfinished.started_at),
                Stage::Sleeping => (List::Sleeping, &unfinished.started_at),
                Stage::Abandoned => (List::Abandoned, &unfinished.started_at),
                Stage::Cancelled { .. } | Stage::Settled => return None,
            },
            _ => return None,
        };
        Some((list, time::parse(since).unwrap_or_default()))
    }
}

/// The records that are found across sessions. The numbers are part of the format.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum List {
    Open = 1,
    Interrupted = 2,
    Parked = 3,
    Abandoned = 4,
    Approvals = 5,
    Sleeping = 6,
}

impl List {
    /// The latest time at which a record may have come on it to be found now. One that sleeps has the time at which it is due.
    pub fn horizon(self) -> Micros {
        if self == Self::Sleeping { time::now() } else { Micros::MAX }
    }
}
