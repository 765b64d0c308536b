//! A journal's calls.

use serde::Deserialize;

use super::reply::{Reply, list, value};
use crate::journal::{RecordKey, Transition};
use crate::{EventFilter, Journal, Json, Result, Text};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum JournalRequest {
    Record(Vec<Transition>),
    Claim { run_id: Text },
    Get(RecordKey),
    OpenRuns {},
    FindOperation { id: Text },
    AppendEvent { turn_id: Text, event: Json },
    Events(EventFilter),
    CountEvents(EventFilter),
    ClearEvents(EventFilter),
    SaveState { state: Json },
    DeleteState {},
    LoadState {},
}

pub fn answer(journal: &mut Journal, request: JournalRequest) -> Result<Reply> {
    match request {
        JournalRequest::Record(transitions) => value(journal.record(&transitions)?),
        JournalRequest::Claim { run_id } => value(journal.claim(&run_id)?),
        JournalRequest::Get(key) => value(journal.get(&key)?),
        JournalRequest::OpenRuns {} => value(journal.open_runs()?),
        JournalRequest::FindOperation { id } => value(journal.find_operation(&id)?),
        JournalRequest::AppendEvent { turn_id, event } => value(journal.append_event(&turn_id, &event)?),
        JournalRequest::Events(filter) => list(&journal.events(&filter)?, 1),
        JournalRequest::CountEvents(filter) => value(journal.count_events(&filter)?),
        JournalRequest::ClearEvents(filter) => value(journal.clear_events(&filter)?),
        JournalRequest::SaveState { state } => value(journal.set_state(Some(&state))?),
        JournalRequest::DeleteState {} => value(journal.set_state(None)?),
        JournalRequest::LoadState {} => list(journal.state()?.as_slice(), 1),
    }
}
