//! What a write means for the run that a session has left unfinished, and what followers are told of it.
//!
//! The rule: a run that stops short stays unfinished, in the same commit, until its prompt is answered, is cancelled or is
//! followed by another.

use super::lookup;
use super::standing::{self, Owed};
use crate::base::{Result, Text};
use crate::engine::{Change, JournalSnapshot, Snapshot};
use crate::model::{
    CallRef, JournalBatch, JournalStep, Message, Notice, Record, Run, RunState, RunStatus, Seq, Stage,
    ToolStatus, Transition, Unfinished, View, journal, recovery, tool_call,
};

/// Adds them to `change`, which is made by a handle that has started `own_runs`. `may_read` goes before reading the context.
pub(super) fn add(
    snapshot: &mut dyn Snapshot,
    change: &mut Change,
    own_runs: &[&Text],
    may_read: impl FnOnce() -> Result<()>,
) -> Result<()> {
    if own_runs.is_empty() && change.journal.is_empty() {
        return Ok(());
    }
    let has_role = |role| {
        let mut entries = change.append.iter().flat_map(|append| &append.entries);
        !own_runs.is_empty()
            && entries.any(|(entry, _)| Message::of(entry).is_some_and(|message| message.has_role(role)))
    };
    let (has_prompt, has_response) = (has_role("user"), has_role("assistant"));
    let ended: Vec<&Run> = change.journal.iter().filter_map(ended_run).collect();
    change.clears_deltas |= has_response || !ended.is_empty();
    let view = if ended.iter().all(|run| has_run_its_course(run)) {
        View::default()
    } else {
        may_read()?;
        lookup::end_of_session(snapshot)?
    };
    let (before, journal) = (snapshot.extent().count, snapshot.journal());
    let (steps, after) =
        (change.journal.len(), change.append.as_ref().map_or(before, |append| append.state.count));
    let mut review = Review {
        journal,
        batch: JournalBatch::after(journal, std::mem::take(&mut change.journal)),
        view: &view,
    };
    if has_prompt {
        review.prompt(own_runs, before)?;
    }
    for index in 0..steps {
        if let Some((run, state)) = review.step(index, own_runs)? {
            let seq = if state == RunState::Live { before } else { after };
            review.batch.steps[index].stored.notice = Some(Notice { seq, state, run });
        }
    }
    change.journal = review.batch.steps;
    Ok(())
}

/// Stores it, and tells followers that it is in `state` from the session's entry `seq` on.
pub(super) fn announce(
    batch: &mut JournalBatch,
    unfinished: Unfinished,
    state: RunState,
    seq: Seq,
) -> Result<()> {
    let run = unfinished.run_id.clone();
    set(batch, unfinished).map(|()| tell(batch, &run, state, seq))
}

/// Has the last step tell that.
pub(super) fn tell(batch: &mut JournalBatch, run: &Text, state: RunState, seq: Seq) {
    if let Some(step) = batch.steps.last_mut() {
        step.stored.notice = Some(Notice { seq, state, run: run.clone() });
    }
}

pub(super) fn set(batch: &mut JournalBatch, unfinished: Unfinished) -> Result<()> {
    batch.push(Transition::SetUnfinished { unfinished }, None)
}

/// Denies the open calls that have not begun, and marks the place so that nobody goes on from it.
pub(super) fn cancel_at(batch: &mut JournalBatch, view: &View, work: Unfinished) -> Result<()> {
    use ToolStatus::{Approved, AwaitingApproval, Requested};
    if let Some(open) = standing::open_calls(batch, view)? {
        for call in &open.calls {
            let record = tool_call(batch, &open.response.entry_id, &call.id)?;
            if record.is_some_and(|record| matches!(record.status, Requested | AwaitingApproval | Approved)) {
                let call = CallRef::new(&open.response.entry_id, &call.id);
                batch.push(
                    Transition::RefuseTool { call, reason: recovery::cancelled(), terminates: false },
                    None,
                )?;
            }
        }
    }
    set(batch, work.closed(Stage::Cancelled { at: recovery::last_word(view).cloned() }))
}

fn ended_run(step: &JournalStep) -> Option<&Run> {
    match step.records.last() {
        Some(Record::Run(run)) if step.stored.transition.ended_run().is_some() => Some(run),
        _ => None,
    }
}

/// Whether it has asked the model, and has left nothing for anyone to go on with.
fn has_run_its_course(run: &Run) -> bool {
    let is_stopped_by_host = run.status == RunStatus::Cancelled && !run.is_cancelled;
    run.last_turn_id.is_some() && (run.status == RunStatus::Completed || is_stopped_by_host)
}

/// A run's id, and the state that it is now in.
type Told = Option<(Text, RunState)>;

struct Review<'a> {
    /// As it is before the write.
    journal: &'a dyn JournalSnapshot,
    batch: JournalBatch<'a>,
    /// The end of the context, if a run ends that has not run its course.
    view: &'a View,
}

impl Review<'_> {
    fn pending(&self) -> Result<Option<Unfinished>> {
        Ok(journal::unfinished(&self.batch)?.filter(Unfinished::is_pending))
    }

    fn has_worker(&self, unfinished: &Unfinished) -> bool {
        unfinished.worker.is_some_and(|worker| self.journal.is_alive(worker))
    }

    fn has_step(&self, is_it: impl Fn(&Transition) -> bool) -> bool {
        self.batch.steps.iter().any(|step| is_it(&step.stored.transition))
    }

    fn step(&mut self, index: usize, own_runs: &[&Text]) -> Result<Told> {
        let step = &self.batch.steps[index];
        if let Some(run) = ended_run(step).cloned() {
            let is_own = run.is_guarded && own_runs.contains(&&run.id);
            return self.end(&run, is_own);
        }
        match (&step.stored.transition, step.records.first()) {
            (Transition::StartRun { run_id }, _) => Ok(Some((run_id.clone(), RunState::Live))),
            (Transition::StartTurn { run_id, .. }, Some(Record::Run(run))) if run.is_guarded => {
                let is_first =
                    journal::run(self.journal, run_id)?.is_none_or(|run| run.last_turn_id.is_none());
                if is_first { self.first_turn(&run.clone()) } else { Ok(None) }
            }
            (Transition::AnswerApproval { .. }, _) => self.answer(),
            _ => Ok(None),
        }
    }

    /// The new prompt's answer will cover the old one too. A harness has no other way to go on than by a prompt, so one
    /// that comes during a worker's attempt is part of that, unless it is a request.
    fn prompt(&mut self, own_runs: &[&Text], seq: Seq) -> Result<()> {
        let Some(unfinished) = self.pending()? else { return Ok(()) };
        if self.has_worker(&unfinished)
            && !self.has_step(|step| matches!(step, Transition::AcceptRequest { .. }))
        {
            return Ok(());
        }
        for id in own_runs {
            if let Some(run) = journal::run(&self.batch, id)?.filter(|run| run.last_turn_id.is_some()) {
                let settled = Unfinished::of(&run).closed(Stage::Settled);
                let is_told = journal::run(self.journal, id)?.is_some_and(|run| run.last_turn_id.is_some());
                return if is_told {
                    announce(&mut self.batch, settled, RunState::Live, seq)
                } else {
                    set(&mut self.batch, settled)
                };
            }
        }
        Ok(())
    }

    /// Followers hear of a guard's run only now, so that a recovery or a rewind is not taken for an answer.
    fn first_turn(&mut self, run: &Run) -> Result<Told> {
        let own = Some((run.id.clone(), RunState::Live));
        let Some(unfinished) = journal::unfinished(&self.batch)? else { return Ok(own) };
        match unfinished.stage {
            Stage::Resuming { .. } if self.has_worker(&unfinished) => Ok(None),
            Stage::Interrupted | Stage::Resuming { is_last: false } | Stage::AwaitingApproval => {
                Ok(Some((unfinished.run_id, RunState::Live)))
            }
            Stage::Settled => Ok(own),
            Stage::Cancelled { .. } if run.is_cancelled => Ok(own),
            // Somebody has taken up by hand what was given up.
            _ => set(&mut self.batch, unfinished.closed(Stage::Settled)).map(|()| own),
        }
    }

    fn answer(&mut self) -> Result<Told> {
        match self.pending()? {
            Some(parked) if parked.stage == Stage::AwaitingApproval => {
                self.leave(parked.paused(Stage::Interrupted))
            }
            // The worker may have looked at the call already, and must not be thought to have done nothing.
            Some(taken)
                if taken.is_resuming()
                    && self.journal.open_runs()?.iter().all(|(run, _)| run.last_turn_id.is_none()) =>
            {
                set(&mut self.batch, taken.paused(Stage::Interrupted)).map(|()| None)
            }
            _ => Ok(None),
        }
    }

    /// `is_own` if its guard ends it. Of any other run, the context may not tell all that it had yet to do.
    fn end(&mut self, run: &Run, is_own: bool) -> Result<Told> {
        let (stored, has_turn) = (journal::unfinished(&self.batch)?, run.last_turn_id.is_some());
        let pending = stored.clone().filter(Unfinished::is_pending);
        let state =
            if run.status == RunStatus::Completed { RunState::Completed } else { RunState::Cancelled };
        let told = if has_run_its_course(run) {
            let work =
                stored.filter(|work| work.is_pending() || (run.is_cancelled && work.stage != Stage::Settled));
            work.map_or(Ok(Some((run.id.clone(), state))), |work| {
                let id = work.run_id.clone();
                set(&mut self.batch, work.closed(Stage::Settled)).map(|()| Some((id, state)))
            })?
        } else if run.is_cancelled {
            let work =
                stored.filter(|stored| stored.stage != Stage::Settled).unwrap_or_else(|| Unfinished::of(run));
            let id = work.run_id.clone();
            cancel_at(&mut self.batch, self.view, work).map(|()| Some((id, RunState::Cancelled)))?
        } else if run.status == RunStatus::Interrupted && (has_turn || !is_own) {
            self.stop_short(run, pending, is_own)?
        } else {
            self.look_again(run, pending)?
                .filter(|_| run.is_guarded)
                .or((!run.is_guarded).then(|| (run.id.clone(), state)))
        };
        Ok(told.map(|(id, state)| (if run.is_guarded { id } else { run.id.clone() }, state)))
    }

    fn stop_short(&mut self, run: &Run, pending: Option<Unfinished>, is_own: bool) -> Result<Told> {
        if standing::is_cancelled(&self.batch, self.view)? {
            return Ok(Some((run.id.clone(), RunState::Cancelled)));
        }
        let work = pending.unwrap_or_else(|| Unfinished::of(run));
        let next = match standing::owed(&self.batch, self.view)? {
            Owed::Nothing if is_own => work.closed(Stage::Settled),
            Owed::Approval { has_approved: false } => work.paused(Stage::AwaitingApproval),
            _ if is_own && run.error.is_none() => work.paused(Stage::Interrupted),
            _ => work.failed(run.error.clone()),
        };
        self.leave(next)
    }

    /// After a run that has not asked the model, such as a recovery or a rewind.
    fn look_again(&mut self, run: &Run, pending: Option<Unfinished>) -> Result<Told> {
        let owed = standing::owed(&self.batch, self.view)?;
        let parks = owed == Owed::Approval { has_approved: false };
        let Some(work) = pending.or_else(|| (parks && run.is_guarded).then(|| Unfinished::of(run))) else {
            return Ok(None);
        };
        let is_parked = work.stage == Stage::AwaitingApproval;
        // Only the program knows what a run of its own has yet to do.
        let is_programs =
            work.is_resuming() && !journal::run(&self.batch, &work.run_id)?.is_some_and(|run| run.is_guarded);
        match owed {
            Owed::Nothing if !is_programs => self.leave(work.closed(Stage::Settled)),
            _ if parks && !is_parked => self.leave(work.paused(Stage::AwaitingApproval)),
            _ if !parks && is_parked => self.leave(work.paused(Stage::Interrupted)),
            _ => Ok(None),
        }
    }

    fn leave(&mut self, work: Unfinished) -> Result<Told> {
        let told = (work.run_id.clone(), work.state());
        set(&mut self.batch, work).map(|()| Some(told))
    }
}
