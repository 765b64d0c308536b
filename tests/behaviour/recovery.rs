//! A Rust program settles a dead run with the core alone.

use pi_session_sqlite::journal::Transition;
use pi_session_sqlite::{RecoveryOptions, SessionStorage, Text, Verdict};
use serde_json::{Value, json};

use crate::engines::on_each_engine;
use crate::support::{append_message, calling, create, to_json, transitions_to_result};

#[test]
fn each_call_gets_the_verdict_of_how_far_it_came_and_its_result_follows_it() {
    on_each_engine(|store| {
        let mut dying = create(store, "s");
        dying.journal().record(&[Transition::StartRun { run_id: "dead".into() }]).unwrap();
        append_message(&mut dying, "response", &calling(&["unrecorded", "requested", "started", "finished"]));
        for (call, steps) in [("requested", 1), ("started", 2), ("finished", 3)] {
            dying.journal().record(&transitions_to_result("response", call, "paid")[..steps]).unwrap();
        }
        append_message(
            &mut dying,
            "failure",
            &json!({"role": "assistant", "content": [], "stopReason": "error"}),
        );
        let mut session = store.session(&"s".into()).unwrap();
        assert_eq!(session.status().unwrap().live_runs, [Text::from("dead")]);
        drop(dying);

        let status = session.refresh_status().unwrap();
        assert_eq!(
            (status.open_calls.len(), status.dead_runs, status.can_continue),
            (4, vec!["dead".into()], false)
        );
        assert!(session.journal().claim(&"recovery".into()).unwrap().is_granted);
        let safe = RecoveryOptions { idempotent_tools: vec!["pay".into()], ..RecoveryOptions::default() };
        let is_run = session
            .plan_recovery(&safe)
            .unwrap()
            .unwrap()
            .calls
            .into_iter()
            .map(|call| call.verdict == Verdict::Run);
        assert_eq!(is_run.collect::<Vec<_>>(), [true, true, true, false]);

        let plan = session.plan_recovery(&RecoveryOptions::default()).unwrap().unwrap();
        let verdicts: Vec<Verdict> = plan.calls.into_iter().map(|call| call.verdict).collect();
        let [
            Verdict::Unknown { message: first },
            Verdict::Run,
            Verdict::Unknown { message: third },
            Verdict::Replay { message: last },
        ] = &verdicts[..]
        else {
            panic!("{verdicts:?}");
        };
        let ran = to_json(
            &json!({"role": "toolResult", "toolCallId": "requested", "content": [], "isError": false}),
        );
        session.append_results(&[first.clone(), ran, third.clone(), last.clone()]).unwrap();

        let context = session.context().unwrap();
        let messages: Vec<Value> =
            context.iter().map(|item| serde_json::from_str(item.message.as_str()).unwrap()).collect();
        let errors: Vec<_> = messages.iter().map(|message| message["isError"].as_bool()).collect();
        assert_eq!(errors, [None, Some(true), Some(false), Some(true), Some(false)]);
        assert_eq!(messages[4]["content"][0]["text"], "paid");
        assert!(session.entry(&"failure".into()).unwrap().is_some());
        assert_eq!(session.plan_recovery(&safe), Ok(None));
    });
}

#[test]
fn it_is_the_models_turn_after_a_prompt_whatever_system_messages_follow() {
    on_each_engine(|store| {
        let mut session = create(store, "s");
        let turns =
            ["system", "user", "system", "assistant", "system"].into_iter().enumerate().map(|(at, role)| {
                append_message(&mut session, &at.to_string(), &json!({"role": role, "content": "text"}));
                session.status().unwrap().can_continue
            });
        assert_eq!(turns.collect::<Vec<_>>(), [false, true, true, false, false]);
    });
}
