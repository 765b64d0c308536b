//! How long ids, labels and queries may be.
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

pub(crate) fn check_entry(entry: &Entry) -> Result<()> {
    check_length("The entry's `id`", entry.id(), MAX_ID_BYTES)?;
    let (what, key) = match entry.kind().escaped() {
        "label" => ("The label", "label"),
        "session_info" => ("The session's name", "name"),
        _ => return Ok(()),
    };
    entry.fields().text(key).map_or(Ok(()), |text| check_length(what, &text, MAX_LABEL_BYTES))
}

pub(crate) fn check_transition(transition: &Transition) -> Result<()> {
    match transition {
        Transition::StartRun { run_id } => check_length("The run's id", run_id, MAX_LABEL_BYTES),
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
