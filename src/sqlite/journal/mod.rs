//! A session's journal in the database. The rules are [`reduce`]'s.

mod host;
mod rows;

use std::sync::Arc;

use serde::Serialize;

pub use host::EventFilter;
pub(super) use host::verify_host_values;
pub(super) use rows::{Rows, rebuild};

use super::Session;
use super::database::Pace;
use super::failure::busy;
use crate::journal::{Outcome, Record, RecordKey, Records, Run, ToolCall, Transition};
use crate::presence::Presence;
use crate::{Result, Text};

/// What an agent was doing in a session. None of it is an entry, and a fork starts without it.
#[derive(Debug)]
pub struct Journal<'a> {
    session: &'a mut Session,
}

/// The answer to [`Journal::claim`].
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Claim {
    /// Runs whose handle is still open somewhere. If there are any, nothing was changed.
    pub live_runs: Vec<Text>,
    /// Runs whose handle was gone, and that are now ended as interrupted.
    pub interrupted_runs: Vec<Text>,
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
        let mut started = Vec::new();
        let records = self.session.edit(|view| {
            let rows = Rows::of(view);
            let apply = |transition: &Transition| {
                if let Transition::StartRun { run_id } = transition {
                    started.push((run_id.clone(), self.announce()?));
                }
                rows.apply(transition.clone(), started.last().map(|(_, presence)| presence.token))
            };
            transitions.iter().map(apply).collect::<Result<Vec<_>>>()
        })?;
        self.session.runs.extend(started);
        for transition in transitions {
            if let Transition::EndRun { run_id, .. } = transition {
                self.session.runs.remove(run_id);
            }
        }
        Ok(records)
    }

    /// Unless some run is alive, ends every open run as interrupted and starts the run `run_id`. Of two
    /// processes that set out to recover a session, only one succeeds.
    pub(crate) fn claim(&mut self, run_id: &Text) -> Result<Claim> {
        let (presence, database) = (self.announce()?, self.session.database.file());
        let (claim, dead) = self.session.edit(|view| {
            let rows = Rows::of(view);
            let (live, dead): (Vec<_>, Vec<_>) =
                rows.open_runs()?.into_iter().partition(|(_, owner)| Presence::is_alive(database, *owner));
            if !live.is_empty() {
                return Ok((
                    Claim {
                        live_runs: live.into_iter().map(|(run, _)| run.id).collect(),
                        ..Claim::default()
                    },
                    Vec::new(),
                ));
            }
            for (run, _) in &dead {
                rows.apply(
                    Transition::EndRun { run_id: run.id.clone(), outcome: Outcome::Interrupted },
                    None,
                )?;
            }
            rows.apply(Transition::StartRun { run_id: run_id.clone() }, Some(presence.token))?;
            Ok((
                Claim {
                    interrupted_runs: dead.iter().map(|(run, _)| run.id.clone()).collect(),
                    ..Claim::default()
                },
                dead,
            ))
        })?;
        for (_, owner) in dead {
            Presence::forget(database, owner);
        }
        if claim.live_runs.is_empty() {
            self.session.runs.insert(run_id.clone(), presence);
        }
        Ok(claim)
    }

    /// A run, turn or tool call.
    pub fn get(&self, key: &RecordKey) -> Result<Option<Record>> {
        self.session.view(|view| Rows::of(view).record(key))
    }

    /// The runs that have not ended, oldest first.
    pub fn open_runs(&self) -> Result<Vec<Run>> {
        Ok(self.session.view(|view| Rows::of(view).open_runs())?.into_iter().map(|(run, _)| run).collect())
    }

    /// Of the calls that have this operation id now, the one that got it last.
    pub fn find_operation(&self, operation_id: &Text) -> Result<Option<ToolCall>> {
        self.session.view(|view| Rows::of(view).by_operation(operation_id))
    }

    fn announce(&self) -> Result<Arc<Presence>> {
        if self.session.pace == Pace::Now { Err(busy()) } else { self.session.database.announce() }
    }
}
