//! Taking a session for one run alone, at once or after waiting in its queue.

use std::sync::Arc;
use std::thread;
use std::time::Duration;

use serde::Serialize;

use super::journal::Journal;
use super::recording;
use super::session::Session;
use crate::base::{Result, Text, abort};
use crate::engine::{Change, Commit, JournalSnapshot, Snapshot};
use crate::model::{JournalBatch, Outcome, OwnerId, Transition, limits};

/// How long a waiting run pauses for each run that is ahead of it, and at most.
const PAUSE_MS: u32 = 8;
const MAX_PAUSE_MS: u32 = 1000;

/// What came of an attempt to take a session.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
#[cfg_attr(feature = "node", derive(ts_rs::TS))]
pub struct Claim {
    /// Whether the run has started. If not, another run is live or has waited for longer.
    pub is_granted: bool,
    /// Runs whose handle is still open somewhere.
    pub live_runs: Vec<Text>,
    /// Runs whose handle was gone, and that are now ended as interrupted.
    pub interrupted_runs: Vec<Text>,
    /// If it was not granted, how long to pause before the next attempt.
    pub retry_after_ms: u32,
}

/// What a claim does about other runs.
#[derive(Clone, Copy, Default)]
pub(crate) struct Manners<'a> {
    /// Whether it keeps a place in the session's queue if it is refused.
    pub queues: bool,
    /// Runs of the caller's own. They do not stand in its way, and neither does the queue, which waits for them.
    pub outer_runs: &'a [Text],
    pub kind: RunKind,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum RunKind {
    #[default]
    Plain,
    /// Its host will watch for a cancel.
    Guarded,
    /// It stands for the owner of a storage.
    Hold,
}

impl Journal<'_> {
    /// Starts the run `run_id`, and ends dead runs as interrupted, unless another run is live or waiting. That
    /// is one atomic step across all processes. Refresh the session afterwards, to catch up with the last run.
    pub fn claim(&mut self, run_id: &Text) -> Result<Claim> {
        self.claim_with(run_id, Manners::default())
    }

    pub(crate) fn claim_with(&mut self, run_id: &Text, manners: Manners) -> Result<Claim> {
        Ok(self.session.claim(run_id, manners, Commit::Synced, |_, _| Ok(()))?.0)
    }

    /// Like [`Journal::claim`], but a refused run keeps its place in the session's queue. Call this again until
    /// it is granted, or give the place up with [`Journal::release`].
    pub fn claim_in_turn(&mut self, run_id: &Text) -> Result<Claim> {
        self.claim_with(run_id, Manners { queues: true, ..Manners::default() })
    }

    /// Blocks until [`Journal::claim_in_turn`] is granted. An [`AbortHandle`](crate::AbortHandle) ends the wait.
    pub fn wait_for_claim(&mut self, run_id: &Text) -> Result<Claim> {
        loop {
            match abort::check().and_then(|()| self.claim_in_turn(run_id)) {
                Ok(claim) if claim.is_granted => return Ok(claim),
                Ok(claim) => thread::sleep(Duration::from_millis(claim.retry_after_ms.into())),
                Err(error) => {
                    self.release(run_id);
                    return Err(error);
                }
            }
        }
    }

    /// Gives up a place in the queue, or a run that cannot be ended, as if its process had died. It needs no write.
    pub fn release(&mut self, run_id: &Text) {
        self.session.owners.remove(run_id);
    }
}

impl Session {
    /// If the claim is granted, it also returns what `look` has made of the session at that moment.
    pub(super) fn claim<T>(
        &mut self,
        run_id: &Text,
        Manners { queues, outer_runs, kind }: Manners,
        commit: Commit,
        look: impl Fn(&Self, &mut dyn Snapshot) -> Result<T>,
    ) -> Result<(Claim, Option<T>)> {
        let start = match (kind, run_id.clone()) {
            (RunKind::Plain, run_id) => Transition::StartRun { run_id },
            (RunKind::Guarded, run_id) => Transition::StartGuardedRun { run_id },
            (RunKind::Hold, run_id) => Transition::Hold { run_id },
        };
        limits::check_transition(&start)?;
        let owner = match self.owners.get(run_id) {
            Some(owner) => Arc::clone(owner),
            None => recording::new_owner(self)?,
        };
        if kind == RunKind::Hold && !self.owners.contains_key(run_id) {
            Arc::clone(&owner).lease()?;
        }
        // Most later attempts find the session still taken, and need no write lock to see that.
        if queues && self.owners.contains_key(run_id) {
            let queue = self.read(|snapshot| Queue::read(snapshot.journal(), owner.id()))?;
            if queue.is_member && !queue.is_free() {
                return Ok((queue.refusal(), None));
            }
        }
        let (claim, sight) = self.write_as(commit, |snapshot| {
            let mut queue = Queue::read(snapshot.journal(), owner.id())?;
            if queue.runs.live.extract_if(.., |run| outer_runs.contains(run)).count() > 0 {
                queue.ahead = 0;
            }
            let mut change = Change { dead_owners: queue.dead_waiters.clone(), ..Change::default() };
            if !queue.is_free() {
                change.joins_queue = (queues && !queue.is_member).then(|| owner.id());
                return Ok((change, (queue.refusal(), None)));
            }
            change.leaves_queue = queue.is_member.then(|| owner.id());
            let mut batch = JournalBatch::new(snapshot.journal());
            change.dead_owners.extend(queue.runs.end_dead(&mut batch)?);
            let interrupted_runs = queue.runs.dead.into_iter().map(|(run_id, _)| run_id).collect();
            let claim = Claim { is_granted: true, interrupted_runs, ..Claim::default() };
            batch.push(start.clone(), Some(owner.id()))?;
            change.journal = batch.steps;
            Ok((change, (claim, Some(look(self, snapshot)?))))
        })?;
        if claim.is_granted || queues {
            self.owners.insert(run_id.clone(), owner);
        }
        Ok((claim, sight))
    }
}

/// The ids of the runs that have not ended.
#[derive(Default)]
pub(super) struct OpenRuns {
    pub live: Vec<Text>,
    pub dead: Vec<(Text, OwnerId)>,
}

impl OpenRuns {
    pub fn read(journal: &dyn JournalSnapshot) -> Result<Self> {
        let mut runs = Self::default();
        for (run, owner) in journal.open_runs()? {
            if journal.is_alive(owner) { runs.live.push(run.id) } else { runs.dead.push((run.id, owner)) }
        }
        Ok(runs)
    }

    /// Ends the dead ones as interrupted, and returns their owners.
    pub fn end_dead(&self, batch: &mut JournalBatch) -> Result<Vec<OwnerId>> {
        let end = |(run_id, owner): &(Text, OwnerId)| {
            batch
                .push(Transition::EndRun { run_id: run_id.clone(), outcome: Outcome::Interrupted }, None)
                .map(|()| *owner)
        };
        self.dead.iter().map(end).collect()
    }
}

/// What stands between one owner and the session.
struct Queue {
    runs: OpenRuns,
    is_member: bool,
    /// How many waiters are ahead, from the first that is alive.
    ahead: usize,
    /// The waiters before that one.
    dead_waiters: Vec<OwnerId>,
}

impl Queue {
    fn read(journal: &dyn JournalSnapshot, owner: OwnerId) -> Result<Self> {
        let mut waiters = journal.waiters(owner)?;
        let is_member = waiters.pop_if(|last| *last == owner).is_some();
        let dead = waiters.iter().take_while(|&&waiter| !journal.is_alive(waiter)).count();
        let ahead = waiters.split_off(dead).len();
        Ok(Self { runs: OpenRuns::read(journal)?, is_member, ahead, dead_waiters: waiters })
    }

    fn is_free(&self) -> bool {
        self.runs.live.is_empty() && self.ahead == 0
    }

    fn refusal(self) -> Claim {
        let turns = u32::try_from(self.ahead + 1).unwrap_or(u32::MAX);
        let retry_after_ms = turns.saturating_mul(PAUSE_MS).min(MAX_PAUSE_MS);
        Claim { live_runs: self.runs.live, retry_after_ms, ..Claim::default() }
    }
}
