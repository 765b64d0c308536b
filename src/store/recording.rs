//! Journal transitions on their way into a write, and the owners of the runs that they start and end.

use std::collections::HashMap;
use std::sync::Arc;

use super::approval;
use super::session::Session;
use crate::base::{Result, Text};
use crate::engine::{Owner, Snapshot};
use crate::model::{JournalBatch, JournalStep, Transition, limits};

pub(super) struct Recording<'a> {
    transitions: &'a [Transition],
    /// By run id. A run's owner is alive before the run is stored, so nobody can take the run for dead.
    owners: HashMap<&'a Text, Arc<dyn Owner>>,
}

impl<'a> Recording<'a> {
    pub fn new(session: &Session, transitions: &'a [Transition]) -> Result<Self> {
        let mut owners = HashMap::new();
        for transition in transitions {
            limits::check_transition(transition)?;
            if let Some(run_id) = transition.started_run() {
                owners.insert(run_id, new_owner(session)?);
            }
        }
        Ok(Self { transitions, owners })
    }

    /// Fails if the journal's rules refuse any of the transitions.
    pub fn steps(&self, snapshot: &mut dyn Snapshot) -> Result<Vec<JournalStep>> {
        let mut batch = JournalBatch::new(snapshot.journal());
        for transition in self.transitions {
            let owner =
                transition.started_run().and_then(|run_id| self.owners.get(run_id)).map(|owner| owner.id());
            batch.push(transition.clone(), owner)?;
        }
        let steps = batch.steps;
        steps.iter().try_for_each(|step| approval::check(snapshot, &step.stored.transition))?;
        Ok(steps)
    }

    /// For after the commit.
    pub fn finish(self, session: &mut Session) {
        session.owners.extend(self.owners.into_iter().map(|(run_id, owner)| (run_id.clone(), owner)));
        session.release_ended(self.transitions);
    }

    /// For after a refusal. A run that cannot even be ended has been taken from this handle or lost, and its owner
    /// would fence off every later write.
    pub fn release_if_ended(self, session: &mut Session) {
        if self.transitions.len() == 1 {
            session.release_ended(self.transitions);
        }
    }
}

impl Session {
    pub(super) fn release_ended(&mut self, transitions: &[Transition]) {
        for run_id in transitions.iter().filter_map(Transition::ended_run) {
            self.owners.remove(run_id);
        }
    }
}

pub(super) fn new_owner(session: &Session) -> Result<Arc<dyn Owner>> {
    session.engine.new_owner(session.wait).map_err(|error| session.name_in_error(error))
}
