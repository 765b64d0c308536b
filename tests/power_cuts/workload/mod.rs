//! Seeded operations on a store and on its model, recorded on a tape.

use std::ops::ControlFlow::Continue;
use std::path::PathBuf;
use std::rc::Rc;
use std::time::{Duration, Instant};
use std::{slice, thread};

use fastrand::Rng;
use pi_session_sqlite::journal::{CallRef, Checkpoint, Outcome, Record, ToolStatus, Transition};
use pi_session_sqlite::{
    DeleteOptions, Entry, ForkOptions, Json, NewSession, Position, Result, SearchOptions, Session, Store,
    StoreOptions, Text,
};
use serde_json::{Value, json};

use crate::disk::Disk;
use crate::model::{Contents, SessionContents};
use crate::tape::{Event, Role, Syncs, Tape};
use crate::vfs::{self, SharedTape};

/// A kind of operation. Each is one call of the store's, and so must happen whole or not at all.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Kind {
    CreateStore,
    CreateSession,
    Append,
    Batch,
    /// An append to each session, through several handles, in one commit.
    Group,
    /// A batch so large that the background thread checkpoints and packs.
    Flood,
    Fork,
    ForkAt,
    Delete,
    Pack,
    Transitions,
    /// The record after which a tool may have its effect.
    ToolStart,
    /// A run's entry, with what the journal gets in the same commit.
    Step,
    /// A run's start or end, which waits for no sync.
    UnsyncedStep,
    /// A turn event, or the host's state.
    HostValue,
    /// It writes the index.
    Search,
    Close,
}

impl Kind {
    pub fn label(self) -> &'static str {
        match self {
            Self::CreateStore => "in store creation",
            Self::CreateSession => "in session creation",
            Self::Append => "in appends",
            Self::Batch => "in batches",
            Self::Group => "in group commits",
            Self::Flood => "in 5 MB batches",
            Self::Fork => "in whole forks",
            Self::ForkAt => "in forks at an entry",
            Self::Delete => "in deletes",
            Self::Pack => "in packing",
            Self::Transitions => "in journal transitions",
            Self::ToolStart => "in starts of tools",
            Self::Step => "in steps of a run",
            Self::UnsyncedStep => "in starts and ends of runs",
            Self::HostValue => "in journal values",
            Self::Search => "in indexing",
            Self::Close => "in closing",
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Script {
    /// Every operation but the flood, on a store small enough to check thousands of times a minute.
    Mixed,
    /// A flood, with small writes during and after the background work.
    Flooded,
}

pub struct Recording {
    pub tape: Tape,
    pub operations: Vec<Kind>,
    /// The contents after each number of operations, from none to all.
    pub history: Vec<Contents>,
}

pub fn record(script: Script, options: &StoreOptions, syncs: Syncs, seed: u64) -> Recording {
    let scratch = tempfile::tempdir().unwrap();
    let folder = dunce::canonicalize(scratch.path()).unwrap();
    let (tape, (operations, history)) = vfs::record(&folder, Tape::new(syncs), |tape| {
        let path = folder.join(Role::Database.file_name());
        let mut workload = Workload::begin(path, options, tape, seed);
        match script {
            Script::Mixed => workload.mixed(),
            Script::Flooded => workload.flooded(),
        }
        workload.close();
        (workload.operations, workload.history)
    });
    let mut disk = Disk::default();
    tape.steps.iter().for_each(|step| disk.play(&step.event));
    assert!(disk.intact().is_in(&folder), "the tape misses a change to the files (seed {seed})");
    Recording { tape, operations, history }
}

struct Workload<'a> {
    path: PathBuf,
    options: &'a StoreOptions,
    tape: &'a SharedTape,
    store: Store,
    rng: Rng,
    ids: u32,
    operations: Vec<Kind>,
    history: Vec<Contents>,
}

impl<'a> Workload<'a> {
    fn begin(path: PathBuf, options: &'a StoreOptions, tape: &'a SharedTape, seed: u64) -> Self {
        Self {
            store: marked(tape, || Store::open(&path, options.clone())),
            path,
            options,
            tape,
            rng: Rng::with_seed(seed),
            ids: 0,
            operations: vec![Kind::CreateStore],
            history: vec![Contents::new(); 2],
        }
    }

    fn mixed(&mut self) {
        let deck = [
            (2, Self::create as fn(&mut Self)),
            (10, Self::append),
            (4, Self::batch),
            (4, Self::group),
            (2, Self::fork_whole),
            (2, Self::fork_at),
            (2, Self::delete),
            (2, Self::optimize),
            (9, Self::transitions),
            (2, Self::call_tool),
            (2, Self::request),
            (5, Self::host_value),
            (1, Self::search),
            (1, Self::reopen),
        ];
        let mut deck: Vec<_> = deck.into_iter().flat_map(|(copies, card)| vec![card; copies]).collect();
        self.rng.shuffle(&mut deck);
        let start = [Self::create, Self::batch, Self::optimize, Self::call_tool];
        let end = [Self::group, Self::delete, Self::optimize, Self::append];
        start.into_iter().chain(deck).chain(end).for_each(|operation| operation(self));
    }

    fn flooded(&mut self) {
        self.create();
        self.batch();
        let before = self.tape.lock().unwrap().steps.len();
        self.append_entries(Kind::Flood, 40, |rng| "flood ".repeat(rng.usize(20_000..22_000)));
        // Writers could crowd the background work out, so it gets a start.
        self.wait_until(|tape| {
            tape.steps[before..].iter().any(|step| step.in_background && tape.is_logging(step))
        });
        for _ in 0..2 {
            for operation in [Self::append, Self::transitions, Self::fork_at, Self::batch, Self::host_value] {
                operation(self);
            }
            self.wait_until(|tape| !tape.is_background_at_work());
        }
    }

    fn wait_until(&self, is_done: impl Fn(&Tape) -> bool) {
        let give_up = Instant::now() + Duration::from_secs(300);
        while !is_done(&self.tape.lock().unwrap()) {
            assert!(Instant::now() < give_up, "the background work never came, or never ended");
            thread::sleep(Duration::from_millis(1));
        }
    }

    /// Does one operation to the store, and the same to the model.
    fn perform<T>(
        &mut self,
        kind: Kind,
        real: impl FnOnce(&Store) -> Result<T>,
        model: impl FnOnce(&mut Contents),
    ) {
        marked(self.tape, || real(&self.store));
        let mut contents = self.contents().clone();
        model(&mut contents);
        self.operations.push(kind);
        self.history.push(contents);
    }

    fn edit<T>(
        &mut self,
        kind: Kind,
        id: &Text,
        real: impl FnOnce(&mut Session) -> Result<T>,
        model: impl FnOnce(&mut SessionContents),
    ) {
        self.perform(kind, |store| real(&mut store.session(id)?), |all| model(all.get_mut(id).unwrap()));
    }

    fn create(&mut self) {
        let id = self.new_id();
        self.create_as(id);
    }

    fn create_as(&mut self, id: Text) {
        let session = NewSession { cwd: "/project".into(), id: Some(id.clone()), ..NewSession::default() };
        self.perform(
            Kind::CreateSession,
            |store| store.create(&session),
            |all| {
                all.insert(id, SessionContents::default());
            },
        );
    }

    fn append(&mut self) {
        self.append_entries(Kind::Append, 1, prose);
    }

    fn batch(&mut self) {
        let count = self.rng.usize(2..12);
        self.append_entries(Kind::Batch, count, prose);
    }

    fn append_entries(&mut self, kind: Kind, count: usize, text: fn(&mut Rng) -> String) {
        let (id, mut session) = self.pick(|_| true);
        let before = session.entries.len();
        for _ in 0..count {
            let earlier = self.rng.choice(&session.entries).map(|entry| entry.id().clone());
            let parent = if self.rng.u8(..6) == 0 { &earlier } else { &session.leaf };
            let fields = match (self.rng.u8(..8), &earlier) {
                (0 | 1, Some(target)) if kind != Kind::Flood => {
                    json!({ "type": "label", "targetId": target, "label": self.new_id() })
                }
                (2, _) if kind != Kind::Flood => json!({ "type": "session_info", "name": self.new_id() }),
                _ => message(&text(&mut self.rng)),
            };
            session.push(Rc::new(entry(&self.new_id(), parent.as_ref(), fields)));
        }
        let entries: Vec<_> = session.entries[before..].iter().map(|entry| Entry::clone(entry)).collect();
        self.edit(kind, &id, |real| real.append_entries(&entries, None), |model| *model = session);
    }

    fn group(&mut self) {
        let (mut after, mut batches) = (self.contents().clone(), Vec::new());
        for (id, session) in &mut after {
            for _ in 0..6 {
                let added = entry(&self.new_id(), session.leaf.as_ref(), message(&prose(&mut self.rng)));
                session.push(Rc::new(added.clone()));
                batches.push((id.clone(), [added]));
            }
        }
        let append = |store: &Store| {
            let mut handles = batches.iter().map(|(id, _)| store.session(id)).collect::<Result<Vec<_>>>()?;
            let mut appends: Vec<_> =
                handles.iter_mut().zip(batches.iter().map(|(_, batch)| &batch[..])).collect();
            store.append_together(&mut appends).into_iter().collect::<Result<Vec<_>>>()
        };
        self.perform(Kind::Group, append, |all| *all = after);
    }

    fn fork_whole(&mut self) {
        self.fork(Kind::Fork);
    }

    fn fork_at(&mut self) {
        self.fork(Kind::ForkAt);
    }

    fn fork(&mut self, kind: Kind) {
        let ((source, session), id) = (self.pick(|session| !session.entries.is_empty()), self.new_id());
        let target =
            self.rng.choice(&session.entries).filter(|_| kind == Kind::ForkAt).map(|entry| entry.id());
        let options = ForkOptions {
            id: Some(id.clone()),
            entry_id: target.cloned(),
            position: Position::At,
            ..ForkOptions::default()
        };
        self.perform(
            kind,
            |store| store.fork(&store.session(&source)?, &options),
            |all| {
                all.insert(id, session.fork(target));
            },
        );
    }

    fn delete(&mut self) {
        // One session with entries must stay, for later forks.
        if self.contents().values().filter(|session| !session.entries.is_empty()).count() < 2 {
            self.fork_at();
        }
        let (id, _) = self.pick(|session| !session.entries.is_empty());
        self.perform(
            Kind::Delete,
            |store| store.delete(&id, &DeleteOptions::default()),
            |all| _ = all.remove(&id),
        );
    }

    fn optimize(&mut self) {
        self.perform(Kind::Pack, |store| store.optimize(&mut |_| Continue(())), |_| {});
    }

    fn search(&mut self) {
        // So that there is something to index.
        self.append_entries(Kind::Batch, 4, prose);
        let search = |store: &Store| store.search("a", &SearchOptions::default(), &mut |_| Continue(()));
        self.perform(Kind::Search, search, |_| {});
    }

    fn transitions(&mut self) {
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
    fn call_tool(&mut self) {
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
    fn request(&mut self) {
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

    fn host_value(&mut self) {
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

    fn close(&mut self) {
        let close = |store: &Store| {
            store.close();
            Ok(())
        };
        self.perform(Kind::Close, close, |_| {});
    }

    fn reopen(&mut self) {
        self.close();
        self.store = Store::open(&self.path, self.options.clone()).unwrap();
    }

    fn contents(&self) -> &Contents {
        self.history.last().unwrap()
    }

    fn pick(&mut self, suits: impl Fn(&SessionContents) -> bool) -> (Text, SessionContents) {
        let suitable: Vec<_> =
            self.history.last().unwrap().iter().filter(|(_, session)| suits(session)).collect();
        let (id, session) = self.rng.choice(suitable).unwrap();
        (id.clone(), session.clone())
    }

    /// Mostly a session that has a journal already, so that runs get somewhere.
    fn pick_journal(&mut self) -> (Text, SessionContents) {
        let any = self.rng.u8(..5) == 0 || self.contents().values().all(|session| session.records.is_empty());
        self.pick(|session| any || !session.records.is_empty())
    }

    fn new_id(&mut self) -> Text {
        self.ids += 1;
        format!("id{}", self.ids).into()
    }

    fn value(&mut self) -> Json {
        Json::parse(json!({ "text": prose(&mut self.rng) }).to_string()).unwrap()
    }
}

fn marked<T>(tape: &SharedTape, operation: impl FnOnce() -> Result<T>) -> T {
    tape.lock().unwrap().push(Event::Begin);
    let outcome = operation().unwrap();
    tape.lock().unwrap().push(Event::Acknowledge);
    outcome
}

/// Mostly a line or two, and now and then several pages of the database.
fn prose(rng: &mut Rng) -> String {
    let length = if rng.u8(..10) == 0 { rng.usize(4_000..12_000) } else { rng.usize(10..400) };
    (0..length).map(|_| char::from(b"etaoin  "[rng.usize(..8)])).collect()
}

pub fn message(text: &str) -> Value {
    json!({ "type": "message", "message": { "role": "user", "content": text, "timestamp": 0 } })
}

fn calling(call_id: &Text, tool_name: &Text) -> Value {
    let block = json!({ "type": "toolCall", "id": call_id, "name": tool_name, "arguments": {} });
    json!({ "type": "message", "message": { "role": "assistant", "content": [block], "stopReason": "toolUse" } })
}

pub fn entry(id: &Text, parent: Option<&Text>, mut fields: Value) -> Entry {
    fields["id"] = json!(id);
    fields["parentId"] = json!(parent);
    fields["timestamp"] = json!("2025-01-01T00:00:00.000Z");
    Entry::parse(fields.to_string()).unwrap()
}
