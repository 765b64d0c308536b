//! How long ids, labels and names may be.
//!
//! These are checked when something new is written, never when it is read, imported or forked.

use super::entry::Entry;
use super::journal::{Checkpoint, Transition};
use crate::base::{ErrorKind, Result, Text, json};

/// Ids are keys of indexes, and some databases refuse a key much longer than this.
const MAX_ID_BYTES: usize = 2048;
/// For labels, names and the journal's ids. Some providers pack kilobytes of state into a tool call's id.
const MAX_LABEL_BYTES: usize = 64 << 10;

pub(crate) fn check_session_id(id: &Text) -> Result<()> {
    check_length("The session's id", id, MAX_ID_BYTES)
}

pub(crate) fn check_request_id(id: &Text) -> Result<()> {
    check_length("The request's id", id, MAX_ID_BYTES)
}

pub(crate) fn check_name(name: &Text) -> Result<()> {
    check_length("The session's name", name, MAX_LABEL_BYTES)
}

pub(crate) fn check_entry(entry: &Entry) -> Result<()> {
    check_length("The entry's `id`", entry.id(), MAX_ID_BYTES)?;
    match entry.kind().escaped() {
        "label" => entry
            .fields()
            .text("label")
            .map_or(Ok(()), |label| check_length("The label", &label, MAX_LABEL_BYTES)),
        "session_info" => entry.fields().text("name").map_or(Ok(()), |name| check_name(&name)),
        _ => Ok(()),
    }
}

pub(crate) fn check_transition(transition: &Transition) -> Result<()> {
    match transition {
        Transition::StartRun { run_id }
        | Transition::StartGuardedRun { run_id }
        | Transition::Hold { run_id } => check_length("The run's id", run_id, MAX_LABEL_BYTES),
        Transition::AcceptRequest { request_id, .. } => check_request_id(request_id),
        Transition::StartTurn { turn_id, .. } => check_length("The turn's id", turn_id, MAX_LABEL_BYTES),
        Transition::RequestTool { call_id, .. } => {
            check_length("The tool call's id", call_id, MAX_LABEL_BYTES)
        }
        Transition::StartTool { operation_id: Some(id), .. }
        | Transition::SetOperationId { operation_id: id, .. } => {
            check_length("The operation id", id, MAX_LABEL_BYTES)
        }
        Transition::FinishTool { result: value, .. }
        | Transition::Checkpoint { checkpoint: Checkpoint { data: Some(value), .. }, .. } => {
            json::check_limits("The value", value.as_str())
        }
        _ => Ok(()),
    }
}

fn check_length(what: &str, text: &Text, limit: usize) -> Result<()> {
    let length = text.escaped().len();
    if length <= limit {
        return Ok(());
    }
    Err(ErrorKind::TooLarge
        .because(format!("{what} is {length} bytes of JSON, over the limit of {limit}. Use a shorter one")))
}
