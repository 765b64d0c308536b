//! A request as a Rust program makes it, step by step.

use pi_session_sqlite::journal::{CallRef, Outcome, Record, RecordKey, ToolStatus, Transition};
use pi_session_sqlite::{Entry, ErrorKind, RecoveryOptions, Session, SessionStorage, Store, Text, Verdict};
use serde_json::{Value, json};

use crate::engines::on_each_engine;
use crate::support::{append_message, calling, create, to_json};

fn open(store: &Store) -> Session {
    store.session(&"s".into()).unwrap()
}

fn store_in_run(session: &mut Session, id: &str, message: &Value, notes: &[Transition]) {
    let parent = session.leaf_id().unwrap();
    let entry =
        json!({"type": "message", "id": id, "parentId": parent, "timestamp": "t", "message": message});
    session.append_in_run(&"run".into(), &[Entry::parse(entry.to_string()).unwrap()], notes).unwrap();
}

fn user(text: &str) -> Value {
    json!({"role": "user", "content": text})
}

fn start_turn() -> Transition {
    Transition::StartTurn { run_id: "run".into(), turn_id: "turn".into() }
}

fn end_run() -> Transition {
    Transition::EndRun { run_id: "run".into(), outcome: Outcome::Completed }
}

fn call(id: &str) -> CallRef {
    CallRef { call_id: id.into(), entry_id: Some("response".into()) }
}

/// A run that has stored a response with the calls `a` and `b`, and started the first.
fn amid_a_tool(store: &Store) -> Session {
    let mut session = create(store, "s");
    assert!(session.take(&"run".into()).unwrap().claim.is_granted);
    store_in_run(&mut session, "prompt", &user("Pay"), &[start_turn()]);
    store_in_run(&mut session, "response", &calling(&["a", "b"]), &[]);
    let start = Transition::StartTool { call: call("a"), idempotent: false, operation_id: None };
    session.journal().record(&[start]).unwrap();
    session
}

fn context_ids(session: &mut Session) -> Vec<String> {
    session.attach().unwrap().context.iter().map(|message| message.entry_id.to_string()).collect()
}

#[test]
fn a_response_brings_its_calls_and_checkpoint_and_a_result_its_notes() {
    on_each_engine(|store| {
        let mut session = amid_a_tool(store);
        let result = json!({"role": "toolResult", "toolCallId": "a", "content": []});
        let finish = Transition::FinishTool { call: call("a"), result: to_json(&json!("paid")) };
        store_in_run(&mut session, "result", &result, &[finish]);

        let mut other = open(store);
        let statuses = ["a", "b"].map(|id| match other.journal().get(&RecordKey::Call(call(id))).unwrap() {
            Some(Record::Call(call)) => Some(call.status),
            _ => None,
        });
        assert_eq!(statuses, [Some(ToolStatus::Finished), Some(ToolStatus::Requested)]);
        let Some(Record::Turn(turn)) = other.journal().get(&RecordKey::Turn("turn".into())).unwrap() else {
            unreachable!("the turn has started");
        };
        assert_eq!(turn.checkpoint.unwrap().next_action, Text::from("run_tools"));
        assert_eq!(context_ids(&mut other), ["prompt", "response", "result"]);
    });
}

#[test]
fn a_run_holds_the_session_until_its_end_is_noted_and_the_next_catches_up() {
    on_each_engine(|store| {
        let (mut first, next) = (create(store, "s"), "next".into());
        let mut second = open(store);
        assert!(second.attach().unwrap().context.is_empty());
        assert!(!first.take(&"run".into()).unwrap().has_moved());
        store_in_run(&mut first, "prompt", &user("Hello"), &[start_turn()]);

        let refused = second.take_in_turn(&next).unwrap();
        assert_eq!((refused.claim.is_granted, refused.has_moved()), (false, false));
        assert_eq!(refused.claim.live_runs, [Text::from("run")]);
        first.note(&[end_run()]).unwrap();
        let taken = second.take_in_turn(&next).unwrap();
        assert_eq!((taken.claim.is_granted, taken.has_moved(), taken.has_open_calls), (true, true, false));
        assert_eq!(
            (taken.claim.interrupted_runs, second.leaf_id().unwrap()),
            (vec![], Some("prompt".into()))
        );
    });
}

#[test]
fn whoever_takes_over_from_a_dead_run_hears_of_its_open_calls() {
    on_each_engine(|store| {
        drop(amid_a_tool(store));
        let mut session = open(store);
        let taken = session.take(&"next".into()).unwrap();
        assert_eq!((taken.has_open_calls, taken.claim.interrupted_runs), (true, vec!["run".into()]));
        let plan = session.plan_recovery(&RecoveryOptions::default()).unwrap().unwrap();
        assert!(matches!(plan.calls[0].verdict, Verdict::Unknown { .. }));
        assert!(matches!(plan.calls[1].verdict, Verdict::Run));
    });
}

#[test]
fn a_runs_entry_goes_behind_what_was_added_beside_the_run() {
    on_each_engine(|store| {
        let mut session = create(store, "s");
        session.take(&"run".into()).unwrap();
        store_in_run(&mut session, "prompt", &user("Hello"), &[start_turn()]);
        append_message(&mut open(store), "aside", &user("One more thing"));
        store_in_run(&mut session, "response", &json!({"role": "assistant", "content": []}), &[]);
        assert_eq!(context_ids(&mut open(store)), ["prompt", "aside", "response"]);
    });
}

#[test]
fn a_note_that_the_rules_refuse_costs_no_message_and_what_is_no_note_stores_nothing() {
    on_each_engine(|store| {
        let mut session = create(store, "s");
        session.take(&"run".into()).unwrap();
        store_in_run(
            &mut session,
            "prompt",
            &user("Hello"),
            &[Transition::FinishTurn { turn_id: "none".into() }],
        );
        assert_eq!(context_ids(&mut open(store)), ["prompt"]);

        let start = Transition::StartTool { call: call("a"), idempotent: false, operation_id: None };
        assert_eq!(session.note(&[end_run(), start]).unwrap_err().kind(), ErrorKind::InvalidArgument);
        assert_eq!(open(store).status().unwrap().live_runs, [Text::from("run")]);
    });
}
