//! What the journal gets along with a run's entries: the run's *notes*, and the calls that a response makes.
//!
//! A note tells how far a run has come. Nothing is done on the strength of one, so it can wait for the run's next
//! write, and one that the journal's rules refuse is left out rather than cost a message.

use std::collections::HashSet;

use crate::base::{ErrorKind, Result, Text};
use crate::engine::{Append, Snapshot};
use crate::model::{
    CallRef, Checkpoint, JournalBatch, JournalStep, Message, Transition, current_turn, journal, limits,
    recovery,
};

/// A run's part in a write.
#[derive(Clone, Copy)]
pub(crate) struct Step<'a> {
    /// None for entries that a run has left unsaved.
    pub run_id: Option<&'a Text>,
    pub notes: &'a [Transition],
}

impl Step<'_> {
    /// A response's calls are recorded with it, so that a call with no record is never taken for one that has not started.
    pub(super) fn journal(
        self,
        snapshot: &dyn Snapshot,
        append: Option<&Append>,
    ) -> Result<Vec<JournalStep>> {
        let mut batch = JournalBatch::new(snapshot.journal());
        // Another handle may have ended it, and the session may be another run's by now.
        let run = self.run_id.map(|run_id| journal::running(&batch, run_id, "run_ended")).transpose()?;
        for note in self.notes {
            match note {
                // It tells that its prompt is stored, so the two are stored or refused together.
                Transition::AcceptRequest { .. } if append.is_some() => {
                    limits::check_transition(note).and_then(|()| batch.push(note.clone(), None))?;
                }
                _ => push_note(&mut batch, note)?,
            }
        }
        let mut has_calls = false;
        for (entry, _) in append.iter().flat_map(|append| &append.entries) {
            let calls =
                Message::of(entry).filter(|message| !message.has_failed()).map(|message| message.calls());
            let mut ids = HashSet::new();
            for call in calls.into_iter().flatten().filter(|call| ids.insert(call.id.clone())) {
                let request = Transition::RequestTool {
                    entry_id: entry.id().clone(),
                    call_id: call.id.clone(),
                    tool_name: call.name,
                };
                limits::check_transition(&request)?;
                batch.push(request, None)?;
                if run.as_ref().is_some_and(|run| run.is_cancelled) {
                    let call = CallRef::new(entry.id(), &call.id);
                    batch.push(Transition::CancelTool { call, reason: recovery::cancelled() }, None)?;
                }
                has_calls = true;
            }
        }
        if let Some(run_id) = self.run_id.filter(|_| has_calls)
            && let Some(turn) = current_turn(&batch, run_id)?
        {
            let checkpoint = Checkpoint { next_action: "run_tools".into(), data: None };
            batch.push(Transition::Checkpoint { turn_id: turn.id, checkpoint }, None)?;
        }
        Ok(batch.steps)
    }
}

fn push_note(batch: &mut JournalBatch, note: &Transition) -> Result<()> {
    use Transition::{AcceptRequest, Checkpoint, FinishTool, FinishTurn, StartTurn};
    if !matches!(
        note,
        AcceptRequest { .. } | StartTurn { .. } | Checkpoint { .. } | FinishTool { .. } | FinishTurn { .. }
    ) && note.ended_run().is_none()
    {
        return Err(ErrorKind::InvalidArgument.because(
            "A note is a request, a turn's start, checkpoint or end, a tool's result or a run's end. Give other transitions to `record`",
        ));
    }
    limits::check_transition(note)?;
    match batch.push(note.clone(), None) {
        Err(error)
            if matches!(
                error.kind(),
                ErrorKind::Conflict | ErrorKind::NotFound | ErrorKind::AlreadyExists
            ) =>
        {
            Ok(())
        }
        outcome => outcome,
    }
}
