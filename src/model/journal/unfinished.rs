//! What a session still owes when a run has stopped short, and how workers' attempts at that are counted.
//!
//! Whoever goes on does so in runs of their own, a recovery and then a continuation. To the outside all of them are still
//! the run that stopped short.

use serde::{Deserialize, Serialize};

use super::records::{OwnerId, Run, RunState};
use crate::base::{Micros, Text, time};

const FIRST_BACKOFF: Micros = time::SECOND;
const MAX_BACKOFF: Micros = 300 * time::SECOND;

/// The last run of a session that stopped short. The store keeps this record, and [`Store::runs`](crate::Store::runs) reports it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Unfinished {
    pub(crate) run_id: Text,
    pub(crate) started_at: Text,
    pub(crate) stage: Stage,
    pub(crate) attempts: u32,
    /// No worker takes it sooner.
    pub(crate) due: Micros,
    /// None if it last stopped by a kill, or on purpose.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) error: Option<Text>,
    /// Whoever is making an attempt, or died in one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) worker: Option<OwnerId>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub(crate) enum Stage {
    Interrupted,
    /// A worker has taken it, and nothing has come of that yet.
    Resuming {
        is_last: bool,
    },
    AwaitingApproval,
    /// A storage of pi-durable that has nothing to do until it is due.
    Sleeping,
    Abandoned,
    /// Nothing is run or continued for as long as this entry is the last prompt or response.
    Cancelled {
        at: Option<Text>,
    },
    Settled,
}

impl Unfinished {
    pub(crate) fn of(run: &Run) -> Self {
        let (run_id, started_at, error) = (run.id.clone(), run.started_at.clone(), run.error.clone());
        Self { run_id, started_at, stage: Stage::Interrupted, attempts: 0, due: 0, error, worker: None }
    }

    /// What a storage owes after a commit of its owner's, if that is not what it `owed` before. `due` is when it next needs a process.
    pub(crate) fn of_storage(owed: Option<Self>, hold: &Run, due: Option<Micros>) -> Option<Self> {
        let (owed, now) = (owed.filter(Self::is_pending), time::now());
        let Some(due) = due else { return owed.map(|owed| owed.closed(Stage::Settled)) };
        let (stage, due) = if due > now { (Stage::Sleeping, due) } else { (Stage::Interrupted, 0) };
        // Work that goes on keeps its count of attempts.
        let is_same = |owed: Self| match stage {
            Stage::Sleeping => owed.stage == stage && owed.due == due,
            _ => owed.stage == stage || owed.is_resuming(),
        };
        let started_at = time::iso(due.max(now));
        (!owed.is_some_and(is_same)).then(|| Self { started_at, stage, due, ..Self::of(hold) })
    }

    pub(crate) fn is_pending(&self) -> bool {
        !matches!(self.stage, Stage::Cancelled { .. } | Stage::Settled)
    }

    pub(crate) fn is_resuming(&self) -> bool {
        matches!(self.stage, Stage::Resuming { .. })
    }

    /// If no process is at work on it.
    pub(crate) fn state(&self) -> RunState {
        match self.stage {
            Stage::Interrupted | Stage::Sleeping | Stage::Resuming { is_last: false } => {
                RunState::Interrupted
            }
            Stage::Abandoned | Stage::Resuming { is_last: true } => RunState::Abandoned,
            Stage::AwaitingApproval => RunState::AwaitingApproval,
            Stage::Cancelled { .. } => RunState::Cancelled,
            Stage::Settled => RunState::Completed,
        }
    }

    /// An attempt is counted, and the next one put off, before it is made, since it may kill its process.
    pub(crate) fn resumed(self, worker: OwnerId, max_attempts: u32) -> Self {
        let attempts = self.attempts.saturating_add(1);
        let stage = Stage::Resuming { is_last: attempts >= max_attempts };
        Self { stage, attempts, due: after_backoff(attempts), worker: Some(worker), ..self }
    }

    pub(crate) fn failed(self, error: Option<Text>) -> Self {
        let stage = if self.state() == RunState::Abandoned { Stage::Abandoned } else { Stage::Interrupted };
        let due = if error.is_some() { after_backoff(self.attempts) } else { self.due };
        Self { stage, due, error, ..self }
    }

    /// It has stopped on purpose, which costs no attempt.
    pub(crate) fn paused(self, stage: Stage) -> Self {
        Self { stage, attempts: self.attempts.saturating_sub(self.is_resuming().into()), due: 0, ..self }
    }

    pub(crate) fn closed(self, stage: Stage) -> Self {
        Self { stage, error: None, worker: None, ..self }
    }
}

fn after_backoff(attempts: u32) -> Micros {
    let Some(doublings) = attempts.checked_sub(1) else { return 0 };
    time::now() + MAX_BACKOFF.min(FIRST_BACKOFF << doublings.min(16))
}
