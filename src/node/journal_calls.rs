//! A journal's calls.

use super::calls::define_calls as calls;
use super::declarations::Partial;
use super::reply::{List, Value};
use crate::base::{Json, Text};
use crate::model::{CallRef, EventFilter, Record, RecordKey, Run, ToolCall, Transition, TurnEvent};
use crate::store::{Claim, Journal, Manners, Permit, RunKind};

calls! {
    JournalCall(journal: &mut Journal) -> JournalAnswers {
        Record { transitions: Vec<Transition> } -> Value<Vec<Record>> = journal.record(&transitions)?;
        Get { key: RecordKey } -> Value<Option<Record>> = journal.get(&key)?;
        OpenRuns {} -> Value<Vec<Run>> = journal.open_runs()?;
        FindOperation { id: Text } -> Value<Option<ToolCall>> = journal.find_operation(&id)?;

        Claim { run_id: Text } -> Value<Claim> = journal.claim_with(&run_id, Manners { kind: RunKind::Guarded, ..Manners::default() })?;
        SeekApproval { call: CallRef, may_ask: bool } -> Value<Permit> = journal.seek_approval(&call, may_ask)?;
        Release { run_id: Text } -> Value<()> = journal.release(&run_id);

        AppendEvent { turn_id: Text, event: Json } -> Value<u32> = journal.append_event(&turn_id, &event)?;
        Events { filter: Partial<EventFilter> } -> List<TurnEvent> = journal.events(&filter.0)?;
        CountEvents { filter: Partial<EventFilter> } -> Value<u32> = journal.count_events(&filter.0)?;
        ClearEvents { filter: Partial<EventFilter> } -> Value<usize> = journal.clear_events(&filter.0)?;
        SaveState { state: Json } -> Value<()> = journal.set_state(Some(&state))?;
        DeleteState {} -> Value<()> = journal.set_state(None)?;
        LoadState {} -> List<Json> = Vec::from_iter(journal.state()?);
    }
}
