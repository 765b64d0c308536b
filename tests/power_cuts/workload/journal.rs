//! The operations that write to a journal.

use std::rc::Rc;
use std::slice;

use pi_session_sqlite::journal::{CallRef, Checkpoint, Outcome, Record, ToolStatus, Transition};
use pi_session_sqlite::{Entry, Store, Text};
use serde_json::json;

use super::Workload;
use crate::entries::{calling, entry, message, prose};
use crate::kind::Kind;
use crate::model::SessionContents;

impl Workload<'_> {
    pub(super) fn transitions(&mut self) {
        let (id, mut session) = self.pick_journal();
        let mut transitions = Vec::new();
        for _ in 0..self.rng.usize(1..5) {
            let transition = self.next_transition(&session);
            session.record(&transition);
            transitions.push(transition);
        }
        self.journal(Kind::Transitions, &id, &transitions);
    }

    /// Starts a tool that is not safe to repeat, and then one that is.
    pub(super) fn call_tool(&mut self) {
        let (id, _) = self.pick_journal();
        for idempotent in [false, true] {
            let (entry_id, call_id) = (self.new_id(), self.new_id());
            let call = CallRef { call_id: call_id.clone(), entry_id: Some(entry_id.clone()) };
            let request = Transition::RequestTool { entry_id, call_id, tool_name: "bash".into() };
            self.journal(Kind::Transitions, &id, &[request]);
            self.journal(
                Kind::ToolStart,
                &id,
                &[Transition::StartTool { call, idempotent, operation_id: None }],
            );
        }
    }

    /// What an agent stores for a prompt that leads to one tool call, through one handle.
    pub(super) fn request(&mut self) {
        let [id, run_id, turn_id, prompt_id, entry_id, call_id, result_id] = [(); 7].map(|()| self.new_id());
        self.create_as(id.clone());
        let mut real = self.store.session(&id).unwrap();
        let call = CallRef { call_id: call_id.clone(), entry_id: Some(entry_id.clone()) };
        let (prompt, output) = (entry(&prompt_id, None, message(&prose(&mut self.rng))), self.value());
        let response = entry(&entry_id, Some(&prompt_id), calling(&call_id, &"bash".into()));
        let result = json!({ "role": "toolResult", "toolCallId": call_id, "content": [] });
        let result = entry(&result_id, Some(&entry_id), json!({ "type": "message", "message": result }));
        let mut step = |kind, entries: &[Entry], notes: &[Transition], implied: &[Transition]| {
            let real = |_: &Store| match (kind, notes) {
                (Kind::UnsyncedStep, []) => real.take(&run_id).map(drop),
                (Kind::UnsyncedStep, _) => real.note(notes),
                (Kind::ToolStart, _) => real.journal().record(notes).map(drop),
                _ => real.append_in_run(&run_id, entries, notes).map(drop),
            };
            self.perform(kind, real, |all| {
                let model = all.get_mut(&id).unwrap();
                for entry in entries {
                    model.push(Rc::new(entry.clone()));
                }
                notes.iter().chain(implied).for_each(|transition| model.record(transition));
            });
        };
        let checkpoint = Checkpoint { next_action: "run_tools".into(), data: None };
        let of_response = [
            Transition::RequestTool { entry_id, call_id, tool_name: "bash".into() },
            Transition::Checkpoint { turn_id: turn_id.clone(), checkpoint },
        ];
        let start = Transition::StartTool { call: call.clone(), idempotent: false, operation_id: None };
        let end = Transition::EndRun { run_id: run_id.clone(), outcome: Outcome::Completed };
        step(Kind::UnsyncedStep, &[], &[], &[Transition::StartRun { run_id: run_id.clone() }]);
        step(Kind::Step, &[prompt], &[Transition::StartTurn { run_id: run_id.clone(), turn_id }], &[]);
        step(Kind::Step, &[response], &[], &of_response);
        step(Kind::ToolStart, &[], &[start], &[]);
        step(Kind::Step, &[result], &[Transition::FinishTool { call, result: output }], &[]);
        step(Kind::UnsyncedStep, &[], &[end], &[]);
    }

    /// A call is first given the response that makes it, which is where recovery finds it.
    fn journal(&mut self, kind: Kind, id: &Text, transitions: &[Transition]) {
        for transition in transitions {
            let Transition::RequestTool { entry_id, call_id, tool_name } = transition else { continue };
            let response = entry(entry_id, self.contents()[id].leaf.as_ref(), calling(call_id, tool_name));
            self.edit(
                Kind::Append,
                id,
                |real| real.append_entries(slice::from_ref(&response), None),
                |model| model.push(Rc::new(response.clone())),
            );
        }
        self.edit(
            kind,
            id,
            |real| real.journal().record(transitions),
            |model| transitions.iter().for_each(|transition| model.record(transition)),
        );
    }

    /// Takes the innermost open record a step further: calls sort after turns, and those after runs.
    fn next_transition(&mut self, session: &SessionContents) -> Transition {
        let (id, value) = (self.new_id(), self.value());
        let open = session.records.values().rfind(|record| match record {
            Record::Run(run) => run.ended_at.is_none(),
            Record::Turn(turn) => !turn.finished,
            Record::Call(call) => !matches!(call.status, ToolStatus::Finished | ToolStatus::Denied),
            _ => false,
        });
        match open.cloned() {
            Some(Record::Call(found)) => {
                let call = CallRef { call_id: found.call_id, entry_id: Some(found.entry_id) };
                match found.status {
                    ToolStatus::Requested if self.rng.bool() => Transition::AskApproval { call },
                    // Other appends come between, after which an approval would be refused.
                    ToolStatus::AwaitingApproval => {
                        Transition::AnswerApproval { call, approved: false, reason: None }
                    }
                    ToolStatus::Started => Transition::FinishTool { call, result: value },
                    _ => Transition::StartTool { call, idempotent: false, operation_id: Some(id) },
                }
            }
            Some(Record::Turn(turn)) => match self.rng.u8(..4) {
                0 => Transition::FinishTurn { turn_id: turn.id },
                1 => Transition::Checkpoint {
                    turn_id: turn.id,
                    checkpoint: Checkpoint { next_action: id, data: Some(value) },
                },
                _ => {
                    Transition::RequestTool { entry_id: self.new_id(), call_id: id, tool_name: "bash".into() }
                }
            },
            Some(Record::Run(run)) if run.last_turn_id.is_some() && self.rng.bool() => {
                Transition::EndRun { run_id: run.id, outcome: Outcome::Completed }
            }
            Some(Record::Run(run)) => Transition::StartTurn { run_id: run.id, turn_id: id },
            _ => Transition::StartRun { run_id: id },
        }
    }

    pub(super) fn host_value(&mut self) {
        let ((id, session), value) = (self.pick_journal(), self.value());
        let open_turn = session.records.values().find_map(|record| match record {
            Record::Turn(turn) if !turn.finished => Some(&turn.id),
            _ => None,
        });
        match open_turn.filter(|_| self.rng.bool()) {
            Some(turn) => self.edit(
                Kind::HostValue,
                &id,
                |real| real.journal().append_event(turn, &value),
                |model| {
                    model.events.push((turn.clone(), value.clone()));
                },
            ),
            None => self.edit(
                Kind::HostValue,
                &id,
                |real| real.journal().set_state(Some(&value)),
                |model| {
                    model.state = Some(value.clone());
                },
            ),
        }
    }
}
