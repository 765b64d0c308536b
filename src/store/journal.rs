//! A session's journal: its transitions, its records, and the host program's own values.

use super::recording::Recording;
use super::session::Session;
use crate::base::{ErrorKind, Json, Result, Text, json};
use crate::engine::{Change, HostValueChange};
use crate::model::{EventFilter, Record, RecordKey, Run, ToolCall, Transition, TurnEvent, open_turn};

/// What an agent was doing in a session. None of it is an entry, and a fork starts without it.
#[derive(Debug)]
pub struct Journal<'a> {
    pub(super) session: &'a mut Session,
}

impl Session {
    /// The session's journal.
    pub fn journal(&mut self) -> Journal<'_> {
        Journal { session: self }
    }
}

impl Journal<'_> {
    /// Stores all of the transitions, or none if one is refused, and returns the record that each names.
    ///
    /// A run counts as alive until it ends or the handle that started it is dropped.
    pub fn record(&mut self, transitions: &[Transition]) -> Result<Vec<Record>> {
        let recording = Recording::new(self.session, transitions)?;
        let records = self.session.write(|snapshot| {
            let journal = recording.steps(snapshot)?;
            let records = journal.iter().filter_map(|step| step.records.last().cloned()).collect();
            Ok((Change { journal, ..Change::default() }, records))
        });
        match &records {
            Ok(_) => recording.finish(self.session),
            Err(error) if matches!(error.kind(), ErrorKind::Conflict | ErrorKind::NotFound) => {
                recording.release_if_ended(self.session);
            }
            Err(_) => {}
        }
        records
    }

    /// A run, turn or tool call.
    pub fn get(&self, key: &RecordKey) -> Result<Option<Record>> {
        self.session.read(|snapshot| snapshot.journal().record(key))
    }

    /// The runs that have not ended, oldest first.
    pub fn open_runs(&self) -> Result<Vec<Run>> {
        let runs = self.session.read(|snapshot| snapshot.journal().open_runs())?;
        Ok(runs.into_iter().map(|(run, _)| run).collect())
    }

    /// Of the calls that have this operation id now, the one that got it last.
    pub fn find_operation(&self, operation_id: &Text) -> Result<Option<ToolCall>> {
        self.session.read(|snapshot| snapshot.journal().call_with_operation(operation_id))
    }

    /// Adds an event to an open turn, and returns its `seq`.
    pub fn append_event(&mut self, turn_id: &Text, event: &Json) -> Result<u32> {
        json::check_limits("The event", event.as_str())?;
        self.session.write(|snapshot| {
            open_turn(snapshot.journal(), turn_id)?;
            let seq = snapshot.journal().last_event_seq()?.checked_add(1).ok_or_else(|| {
                ErrorKind::TooLarge.because("The journal has had 4,294,967,295 events. Fork the session")
            })?;
            let event = TurnEvent { seq, turn_id: turn_id.clone(), event: event.clone() };
            Ok((host_change(HostValueChange::AddEvent(event)), seq))
        })
    }

    /// Events in the order they were added.
    pub fn events(&self, filter: &EventFilter) -> Result<Vec<TurnEvent>> {
        self.session.read(|snapshot| snapshot.journal().events(filter))
    }

    /// How many events there are.
    pub fn count_events(&self, filter: &EventFilter) -> Result<u32> {
        self.session.read(|snapshot| snapshot.journal().count_events(filter))
    }

    /// Removes events, and returns how many.
    pub fn clear_events(&mut self, filter: &EventFilter) -> Result<usize> {
        self.session.write(|snapshot| {
            let count = snapshot.journal().count_events(filter)?;
            Ok((host_change(HostValueChange::ClearEvents(filter)), count as usize))
        })
    }

    /// Replaces the host's state, or deletes it.
    pub fn set_state(&mut self, state: Option<&Json>) -> Result<()> {
        if let Some(state) = state {
            json::check_limits("The state", state.as_str())?;
        }
        self.session.write(|_| Ok((host_change(HostValueChange::SetState(state)), ())))
    }

    /// The host's state.
    pub fn state(&self) -> Result<Option<Json>> {
        self.session.read(|snapshot| snapshot.journal().host_state())
    }
}

fn host_change(change: HostValueChange) -> Change {
    Change { host_value: Some(change), ..Change::default() }
}
