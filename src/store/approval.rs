//! An approval is taken only while its call can still run.

use super::lookup;
use crate::base::{ErrorKind, Result, Text, time};
use crate::engine::Snapshot;
use crate::model::{CallRef, Entry, Message, Transition, recovery};

/// Refuses a transition that approves a call which nothing would run.
pub(super) fn check(snapshot: &mut dyn Snapshot, transition: &Transition) -> Result<()> {
    let Transition::AnswerApproval {
        call: CallRef { call_id, entry_id: Some(entry_id) },
        approved: true,
        ..
    } = transition
    else {
        return Ok(());
    };
    // A host may journal calls that no stored response has.
    let makes_call = |entry: &Entry| {
        Message::of(entry).is_some_and(|message| message.calls().iter().any(|call| call.id == *call_id))
    };
    let Some((_, response)) = snapshot.find(entry_id)?.filter(|(_, entry)| makes_call(entry)) else {
        return Ok(());
    };
    if is_left_to_recovery(snapshot, entry_id, call_id)? || is_of_live_run(snapshot, &response)? {
        return Ok(());
    }
    Err(ErrorKind::Conflict.because(format!(
        "tool call {call_id} can no longer run, since the conversation has gone on without it (call_overtaken)"
    )))
}

fn is_left_to_recovery(snapshot: &mut dyn Snapshot, entry_id: &Text, call_id: &Text) -> Result<bool> {
    let leaf = snapshot.state().leaf.clone();
    let view = lookup::end_of_context(snapshot, leaf.as_ref())?;
    Ok(recovery::find_unanswered(&view).is_some_and(|open| {
        !open.is_overtaken
            && open.response.entry_id == *entry_id
            && open.calls.iter().any(|call| call.id == *call_id)
    }))
}

/// The gate of the run that made the call is then still waiting, whatever has been appended meanwhile.
fn is_of_live_run(snapshot: &dyn Snapshot, response: &Entry) -> Result<bool> {
    let journal = snapshot.journal();
    let runs = journal.open_runs()?;
    Ok(runs
        .iter()
        .any(|(run, owner)| journal.is_alive(*owner) && time::parse(&run.started_at) <= response.time()))
}
