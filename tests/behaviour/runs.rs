//! A Rust host finds, resumes, parks, follows and cancels runs as the agents do.

use pi_session_sqlite::journal::{CallRef, Outcome, RunState, Transition};
use pi_session_sqlite::{
    Conclusion, Delta, DeltaKind, Entry, PendingOptions, Permit, Repeat, RunsOptions, Session, Store, Update,
};
use serde_json::json;

use crate::engines::on_each_engine;
use crate::support::{calling, create, said};

fn open(store: &Store) -> Session {
    store.session(&"s".into()).unwrap()
}

fn states(store: &Store) -> Vec<RunState> {
    store.runs(&RunsOptions::default()).unwrap().iter().map(|run| run.state).collect()
}

/// The live run `first`, which has stored the prompt of the request `r`.
fn prompted(store: &Store) -> Session {
    let (mut session, run_id) = (create(store, "s"), || "first".into());
    assert_eq!(session.take_for_request(&run_id(), &"r".into()).unwrap().repeat, None);
    let notes = [
        Transition::StartTurn { run_id: run_id(), turn_id: "turn".into() },
        Transition::AcceptRequest { request_id: "r".into(), run_id: run_id() },
    ];
    session.append_in_run(&run_id(), &[said(0, "Pay")], &notes).unwrap();
    session
}

#[test]
fn one_worker_takes_a_run_and_a_failed_attempt_puts_the_next_off() {
    on_each_engine(|store| {
        let live = prompted(store);
        assert!(open(store).resume(5).unwrap().is_none());
        drop(live);
        assert_eq!(store.due_runs(&PendingOptions::default()).unwrap().len(), 1);
        let mut worker = open(store);
        assert_eq!(worker.resume(5).unwrap().unwrap().attempts, 1);
        assert_eq!((open(store).resume(5).unwrap(), states(store)), (None, vec![RunState::Live]));

        assert_eq!(worker.conclude(&Conclusion::Postponed).unwrap(), Some(RunState::Interrupted));
        assert_eq!(worker.resume(1).unwrap().unwrap().attempts, 1);
        assert_eq!(worker.conclude(&Conclusion::Failed("No key".into())).unwrap(), Some(RunState::Abandoned));
        assert_eq!(store.runs(&RunsOptions::default()).unwrap()[0].error, Some("No key".into()));
        assert_eq!(worker.take_for_request(&"again".into(), &"r".into()).unwrap().repeat, Some(Repeat::Over));
    });
}

#[test]
fn a_call_is_asked_about_once_and_a_cancel_denies_it() {
    on_each_engine(|store| {
        let mut session = prompted(store);
        let response = json!({"type": "message", "id": "e1", "parentId": "e0", "timestamp": "t", "message": calling(&["a"])});
        session.append_in_run(&"first".into(), &[Entry::parse(response.to_string()).unwrap()], &[]).unwrap();
        let call = CallRef { call_id: "a".into(), entry_id: None };
        assert_eq!(
            [false, true, true].map(|may_ask| session.journal().seek_approval(&call, may_ask).unwrap()),
            [Permit::Refused, Permit::Asked, Permit::Asked]
        );
        session
            .note(&[Transition::EndRun { run_id: "first".into(), outcome: Outcome::Interrupted }])
            .unwrap();
        assert_eq!(
            (states(store), store.approvals(&PendingOptions::default()).unwrap().len()),
            (vec![RunState::AwaitingApproval], 1)
        );

        assert_eq!([open(store).cancel().unwrap(), open(store).cancel().unwrap()], [true, false]);
        assert_eq!(
            (session.journal().seek_approval(&call, true).unwrap(), states(store)),
            (Permit::Refused, vec![])
        );
    });
}

#[test]
fn a_follower_gets_each_delta_once_and_none_behind_a_gap() {
    on_each_engine(|store| {
        let (session, reader) = (prompted(store), open(store));
        let delta =
            |text: &str| Delta { kind: DeltaKind::Text, index: 0, text: text.into(), tool_name: None };
        let mut cursor = None;
        let mut next = || {
            let (updates, after) = reader.follow(cursor.as_deref()).unwrap();
            cursor = Some(after);
            updates.into_iter().map(|followed| followed.update).collect::<Vec<_>>()
        };
        session.add_deltas(&"first".into(), 0, vec![delta("One ")]).unwrap();
        assert_eq!(next(), [Update::Delta(delta("One "))]);
        session.add_deltas(&"first".into(), 2, vec![delta("three")]).unwrap();
        assert_eq!(next(), []);
        drop(session);
        assert_eq!(next(), [Update::Run { run_id: "first".into(), state: RunState::Interrupted }]);
        open(store).take(&"second".into()).unwrap();
        assert_eq!(
            next(),
            [
                Update::Run { run_id: "second".into(), state: RunState::Live },
                Update::Run { run_id: "first".into(), state: RunState::Interrupted }
            ]
        );
    });
}
