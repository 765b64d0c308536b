//! The stored journal is the reducer's fold over the transitions that it accepted, and nothing else.

use std::collections::BTreeMap;
use std::ops::ControlFlow;

use pi_session_sqlite::journal::{
    CallRef, Checkpoint, Outcome, Record, RecordKey, RunStatus, ToolStatus, Transition, reduce,
};
use pi_session_sqlite::{ErrorKind, Json, Result, Session, Store, Text};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::{collection, option};

use crate::engines::on_each_engine;
use crate::support::create;

/// Few, so that transitions meet. Every kind of id is drawn from them.
const IDS: &[&str] = &["a", "b\"\0é"];

/// The reducer's fold, in memory.
#[derive(Clone, Default)]
struct Model {
    records: BTreeMap<RecordKey, Record>,
    /// Runs and calls, in the order they began.
    born: Vec<RecordKey>,
    /// Calls, in the order they were given operation ids.
    named: Vec<RecordKey>,
}

impl Model {
    fn apply(&mut self, transition: &Transition) -> Result<Record> {
        let mut transition = transition.clone();
        if let Transition::AskApproval { call }
        | Transition::AnswerApproval { call, .. }
        | Transition::StartTool { call, .. }
        | Transition::SetOperationId { call, .. }
        | Transition::FinishTool { call, .. }
        | Transition::InterruptTool { call } = &mut transition
        {
            *call = self.in_full(call);
        }
        let written = reduce(&self.records, &transition, &Text::default())?;
        let last = written.last().unwrap().clone();
        match transition {
            Transition::StartRun { .. } | Transition::RequestTool { .. } => self.born.push(last.key()),
            Transition::StartTool { operation_id: Some(_), .. } | Transition::SetOperationId { .. } => {
                self.named.push(last.key());
            }
            _ => {}
        }
        self.records.extend(written.into_iter().map(|record| (record.key(), record)));
        Ok(last)
    }

    fn in_full(&self, call: &CallRef) -> CallRef {
        let latest = self.born.iter().rev().find_map(|key| match key {
            RecordKey::Call(found) if call.entry_id.is_none() && found.call_id == call.call_id => Some(found),
            _ => None,
        });
        latest.unwrap_or(call).clone()
    }

    fn answers(&self) -> Answers {
        let get = |key| match key {
            RecordKey::Call(call) => self.records.get(&RecordKey::Call(self.in_full(&call))).cloned(),
            key => self.records.get(&key).cloned(),
        };
        let is_open =
            |record: &Record| matches!(record, Record::Run(run) if run.status == RunStatus::Running);
        let find = |id| {
            let has_id = |record: &Record| matches!(record, Record::Call(call) if call.operation_id.as_ref() == Some(&id));
            self.named.iter().rev().map(|key| self.records[key].clone()).find(has_id)
        };
        let open = self.born.iter().map(|key| self.records[key].clone()).filter(is_open);
        keys().map(get).chain(ids().map(find)).chain(open.map(Some)).collect()
    }
}

/// Every record by its key, every call by its operation id, and the open runs.
type Answers = Vec<Option<Record>>;

fn answers(session: &mut Session) -> Answers {
    let journal = session.journal();
    let records = keys().map(|key| journal.get(&key).unwrap());
    let found = ids().map(|id| journal.find_operation(&id).unwrap().map(Record::Call));
    let open = journal.open_runs().unwrap().into_iter().map(|run| Some(Record::Run(run)));
    records.chain(found).chain(open).collect()
}

/// The model has no clock.
fn timeless(mut record: Record) -> Record {
    if let Record::Run(run) = &mut record {
        run.started_at = Text::default();
        run.ended_at = run.ended_at.as_ref().map(|_| Text::default());
    }
    record
}

fn ids() -> impl Iterator<Item = Text> {
    IDS.iter().copied().map(Text::from)
}

fn keys() -> impl Iterator<Item = RecordKey> {
    ids().flat_map(|id| {
        let named = [RecordKey::Run(id.clone()), RecordKey::Turn(id.clone())];
        let entries = ids().map(Some).chain([None]);
        entries.map(move |entry_id| RecordKey::Call(CallRef { call_id: id.clone(), entry_id })).chain(named)
    })
}

fn id() -> impl Strategy<Value = Text> {
    select(IDS).prop_map(Text::from)
}

fn value() -> impl Strategy<Value = Json> {
    select(&["null", "1.50", r#"{"z":"\ud800","a":[]}"#]).prop_map(|text| Json::parse(text).unwrap())
}

fn call() -> impl Strategy<Value = CallRef> {
    (id(), option::of(id())).prop_map(|(call_id, entry_id)| CallRef { call_id, entry_id })
}

fn transition() -> impl Strategy<Value = Transition> {
    let outcome = select(&[Outcome::Completed, Outcome::Cancelled, Outcome::Interrupted]);
    let checkpoint =
        (id(), option::of(value())).prop_map(|(next_action, data)| Checkpoint { next_action, data });
    let of_runs = prop_oneof![
        id().prop_map(|run_id| Transition::StartRun { run_id }),
        (id(), outcome).prop_map(|(run_id, outcome)| Transition::EndRun { run_id, outcome }),
        (id(), id()).prop_map(|(run_id, turn_id)| Transition::StartTurn { run_id, turn_id }),
        (id(), checkpoint).prop_map(|(turn_id, checkpoint)| Transition::Checkpoint { turn_id, checkpoint }),
        id().prop_map(|turn_id| Transition::FinishTurn { turn_id }),
    ];
    let of_calls = prop_oneof![
        (id(), id(), id()).prop_map(|(entry_id, call_id, tool_name)| Transition::RequestTool {
            entry_id,
            call_id,
            tool_name
        }),
        call().prop_map(|call| Transition::AskApproval { call }),
        (call(), any::<bool>(), option::of(id()))
            .prop_map(|(call, approved, reason)| Transition::AnswerApproval { call, approved, reason }),
        (call(), any::<bool>(), option::of(id())).prop_map(|(call, idempotent, operation_id)| {
            Transition::StartTool { call, idempotent, operation_id }
        }),
        (call(), id()).prop_map(|(call, operation_id)| Transition::SetOperationId { call, operation_id }),
        (call(), value()).prop_map(|(call, result)| Transition::FinishTool { call, result }),
        call().prop_map(|call| Transition::InterruptTool { call }),
    ];
    prop_oneof![1 => of_runs, 2 => of_calls]
}

fn is_final(record: &Record) -> bool {
    match record {
        Record::Run(run) => run.status != RunStatus::Running,
        Record::Turn(turn) => turn.finished,
        Record::Call(call) => matches!(call.status, ToolStatus::Finished | ToolStatus::Denied),
        _ => unreachable!("a new kind of record: {record:?}"),
    }
}

fn assert_equals_a_replay(store: &Store, transitions: Vec<Transition>) {
    let mut session = create(store, "s");
    let mut model = Model::default();
    for transition in transitions {
        let expected = model.apply(&transition).map_err(|error| error.kind());
        let stored = session.journal().record(&[transition]).map_err(|error| error.kind());
        assert_eq!(stored.map(|mut records| timeless(records.remove(0))), expected);
        let stored: Answers = answers(&mut session).into_iter().map(|found| found.map(timeless)).collect();
        assert_eq!(stored, model.answers());
    }
    assert_eq!(store.check(false, &mut |_| ControlFlow::Continue(())).unwrap().problems, []);
}

fn assert_batches_are_atomic(store: &Store, batches: Vec<Vec<Transition>>) {
    let mut session = create(store, "s");
    let mut model = Model::default();
    for batch in batches {
        let (before, mut next) = (answers(&mut session), model.clone());
        let is_allowed = batch.iter().all(|transition| next.apply(transition).is_ok());
        let refusal = session.journal().record(&batch).err().map(|error| error.kind());
        if is_allowed {
            assert_eq!(refusal, None);
            model = next;
        } else {
            let kinds = [ErrorKind::Conflict, ErrorKind::NotFound, ErrorKind::AlreadyExists];
            assert!(kinds.map(Some).contains(&refusal), "{refusal:?}");
            assert_eq!(answers(&mut session), before);
        }
    }
    // This replays the log, so it finds a refused transition that was left there.
    assert_eq!(store.check(false, &mut |_| ControlFlow::Continue(())).unwrap().problems, []);
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 64, failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn the_stored_state_equals_a_replay(transitions in collection::vec(transition(), 0..120)) {
        on_each_engine(|store| assert_equals_a_replay(store, transitions.clone()));
    }

    #[test]
    fn a_refused_transition_changes_nothing_and_takes_its_batch_with_it(
        batches in collection::vec(collection::vec(transition(), 1..4), 0..120),
    ) {
        on_each_engine(|store| assert_batches_are_atomic(store, batches.clone()));
    }

    #[test]
    fn what_has_ended_never_changes(transitions in collection::vec(transition(), 0..200)) {
        let mut model = Model::default();
        for transition in transitions {
            let ended: Vec<_> = model.records.values().filter(|record| is_final(record)).cloned().collect();
            _ = model.apply(&transition);
            for record in ended {
                prop_assert_eq!(&model.records[&record.key()], &record);
            }
        }
    }
}
