//! Seeded operations on a store and on its model, recorded on a tape.

mod journal;

use std::ops::ControlFlow::Continue;
use std::path::PathBuf;
use std::rc::Rc;
use std::thread;
use std::time::{Duration, Instant};

use fastrand::Rng;
use pi_session_sqlite::{
    DeleteOptions, Entry, ForkOptions, Json, NewSession, Position, Result, SearchOptions, Session, Store,
    StoreOptions, Text,
};
use serde_json::json;

use crate::disk::Disk;
use crate::entries::{entry, message, prose};
use crate::kind::Kind;
use crate::model::{Contents, SessionContents};
use crate::tape::{Event, Role, Syncs, Tape};
use crate::vfs::{self, SharedTape};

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
