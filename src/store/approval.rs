//! An approval is taken only while its call can still run.

use super::lookup;
use crate::base::{ErrorKind, Result, Text, time};
use crate::engine::Snapshot;
use crate::model::{CallBlock, CallRef, Entry, Message, Transition, recovery};

pub(super) enum Prospect {
    /// `block` is the call as it would run. A host may journal calls that no stored response has.
    MayRun {
        block: Option<String>,
    },
    Overtaken,
}

/// Refuses a transition that approves a call which nothing would run.
pub(super) fn check(snapshot: &mut dyn Snapshot, transition: &Transition) -> Result<()> {
    if let Transition::AnswerApproval {
        call: CallRef { call_id, entry_id: Some(entry_id) },
        approved: true,
        ..
    } = transition
        && let Prospect::Overtaken = prospect(snapshot, entry_id, call_id)?
    {
        return Err(ErrorKind::Conflict.because(format!(
            "tool call {call_id} can no longer run, since the conversation has gone on without it (call_overtaken)"
        )));
    }
    Ok(())
}

pub(super) fn prospect(snapshot: &mut dyn Snapshot, entry_id: &Text, call_id: &Text) -> Result<Prospect> {
    let among =
        |calls: &[CallBlock]| calls.iter().find(|call| call.id == *call_id).map(|call| call.json.to_owned());
    let view = lookup::end_of_session(snapshot)?;
    let left_to_recovery = recovery::find_unanswered(&view)
        .filter(|open| !open.is_overtaken && open.response.entry_id == *entry_id);
    if let block @ Some(_) = left_to_recovery.and_then(|open| among(&open.calls)) {
        return Ok(Prospect::MayRun { block });
    }
    let response = snapshot.find(entry_id)?.map(|(_, entry)| entry);
    let block = response.as_ref().and_then(Message::of).and_then(|message| among(&message.calls()));
    match response.filter(|_| block.is_some()) {
        Some(response) if !is_of_live_run(snapshot, &response)? => Ok(Prospect::Overtaken),
        _ => Ok(Prospect::MayRun { block }),
    }
}

/// The gate of the run that made the call is then still waiting, whatever has been appended meanwhile.
fn is_of_live_run(snapshot: &dyn Snapshot, response: &Entry) -> Result<bool> {
    let journal = snapshot.journal();
    let runs = journal.open_runs()?;
    Ok(runs
        .iter()
        .any(|(run, owner)| journal.is_alive(*owner) && time::parse(&run.started_at) <= response.time()))
}
