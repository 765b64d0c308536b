//! A worker's attempt at an interrupted run.
//!
//! An attempt keeps other workers away, and is counted. It does not take the session: the runs that it starts do that.

use serde::Deserialize;

use super::list::UnfinishedRun;
use crate::base::{Result, Text, time};
use crate::engine::{Change, Commit, Snapshot};
use crate::model::{JournalBatch, RunState, Stage, Unfinished, journal};
use crate::store::claim::OpenRuns;
use crate::store::session::Session;
use crate::store::standing::{self, Owed};
use crate::store::{consequences, lookup, recording};

const NOTHING_DONE: &str = "The worker's handler returned without going on with the run";
const TASKS_LEFT: &str = "The worker's handler returned while tasks were due, or no extension defines them";

/// How a worker's part in an attempt has ended.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
#[cfg_attr(feature = "node", derive(ts_rs::TS))]
pub enum Conclusion {
    /// It has done what it could. If that has changed nothing, the run is abandoned.
    Returned,
    /// It has failed, and another attempt may follow.
    Failed(Text),
    /// It had no chance to go on, so the attempt does not count.
    Postponed,
}

impl Session {
    /// Takes the session's interrupted run, if it is due and nobody else is at work on it. Go on with it as after any kill,
    /// and then [conclude](Session::conclude). Dropping this handle first counts as a kill. The run is abandoned once
    /// `max_attempts` have come to nothing.
    pub fn resume(&mut self, max_attempts: u32) -> Result<Option<UnfinishedRun>> {
        self.write_as(Commit::Unsynced, |snapshot| {
            let (runs, mut batch) =
                (OpenRuns::read(snapshot.journal())?, JournalBatch::new(snapshot.journal()));
            let dead_owners = if runs.live.is_empty() { runs.end_dead(&mut batch)? } else { Vec::new() };
            Ok((Change { journal: batch.steps, dead_owners, ..Change::default() }, ()))
        })?;
        let worker = recording::new_owner(self)?;
        let taken = self.write(|snapshot| {
            let (journal, seq) = (snapshot.journal(), snapshot.state().count);
            let (is_free, mut batch) = (journal.open_runs()?.is_empty(), JournalBatch::new(journal));
            let is_due = |work: &Unfinished| {
                work.state() == RunState::Interrupted
                    && work.due <= time::now()
                    && !work.worker.is_some_and(|last| journal.is_alive(last))
            };
            let Some(work) = journal::unfinished(journal)?.filter(|work| is_free && is_due(work)) else {
                return Ok((Change::default(), None));
            };
            let dead_owners = Vec::from_iter(work.worker);
            let taken =
                (work.attempts < max_attempts).then(|| work.clone().resumed(worker.id(), max_attempts));
            match &taken {
                Some(taken) => consequences::announce(&mut batch, taken.clone(), RunState::Live, seq)?,
                None => consequences::announce(
                    &mut batch,
                    Unfinished { stage: Stage::Abandoned, worker: None, ..work },
                    RunState::Abandoned,
                    seq,
                )?,
            }
            for step in &mut batch.steps {
                step.stored.owner = taken.as_ref().and_then(|taken| taken.worker);
            }
            Ok((Change { journal: batch.steps, dead_owners, ..Change::default() }, taken))
        })?;
        let Some(work) = taken else { return Ok(None) };
        self.worker = Some(worker);
        Ok(Some(UnfinishedRun::new(&self.record.header, work, RunState::Live, String::new())))
    }

    /// Whether this run is still unfinished: neither answered nor cancelled, nor followed by another prompt.
    pub(crate) fn is_unfinished(&self, run_id: &Text) -> Result<bool> {
        let work = self.read(|snapshot| journal::unfinished(snapshot.journal()))?;
        Ok(work.is_some_and(|work| work.is_pending() && work.run_id == *run_id))
    }

    /// Lets go of the run that this handle has resumed, and returns the state that it is left in. None if it has been
    /// finished, or replaced by a new prompt.
    pub fn conclude(&mut self, conclusion: &Conclusion) -> Result<Option<RunState>> {
        let Some(worker) = self.worker.take() else { return Ok(None) };
        self.write(|snapshot| {
            let Some(work) =
                journal::unfinished(snapshot.journal())?.filter(|work| work.worker == Some(worker.id()))
            else {
                return Ok((Change::default(), None));
            };
            let told = if work.is_resuming() { RunState::Live } else { work.state() };
            let next = Unfinished {
                worker: None,
                ..concluded(snapshot, work, conclusion, self.record.header.is_durable())?
            };
            let (state, mut batch) = (next.state(), JournalBatch::new(snapshot.journal()));
            // If another's run has gone on with it, followers hear of that run's end.
            if state == told || !OpenRuns::read(snapshot.journal())?.live.is_empty() {
                consequences::set(&mut batch, next)?;
            } else {
                consequences::announce(&mut batch, next, state, snapshot.state().count)?;
            }
            Ok((Change { journal: batch.steps, ..Change::default() }, Some(state)))
        })
    }
}

fn concluded(
    snapshot: &mut dyn Snapshot,
    work: Unfinished,
    conclusion: &Conclusion,
    is_durable: bool,
) -> Result<Unfinished> {
    let runs = OpenRuns::read(snapshot.journal())?;
    Ok(match conclusion {
        Conclusion::Failed(error) if work.stage != Stage::AwaitingApproval => {
            work.failed(Some(error.clone()))
        }
        _ if !work.is_resuming() => work,
        _ if !runs.dead.is_empty() => work.failed(None),
        // The commit that leaves a storage with nothing due ends the attempt.
        Conclusion::Returned if runs.live.is_empty() && is_durable => work.failed(Some(TASKS_LEFT.into())),
        Conclusion::Returned if runs.live.is_empty() => {
            let view = lookup::end_of_session(snapshot)?;
            match standing::owed(snapshot.journal(), &view)? {
                Owed::Nothing => work.closed(Stage::Settled),
                Owed::Approval { .. } => work.paused(Stage::AwaitingApproval),
                Owed::Answer | Owed::Retry => {
                    let error = work.error.clone().or_else(|| Some(NOTHING_DONE.into()));
                    Unfinished { stage: Stage::Abandoned, error, ..work }
                }
            }
        }
        _ => work.paused(Stage::Interrupted),
    })
}
