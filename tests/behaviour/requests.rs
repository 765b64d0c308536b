//! Whatever the messages, the request made of them is one that a provider accepts.

use std::collections::HashSet;

use pi_session_sqlite::{Json, Session};
use proptest::prelude::*;
use proptest::sample::{select, subsequence};
use serde_json::{Value, json};

use crate::engines::on_each_engine;
use crate::support::{append_message, calling, create, to_json, transitions_to_result};

fn request(session: &Session, messages: &[Value]) -> Vec<Value> {
    let messages: Vec<Json> = messages.iter().map(to_json).collect();
    let valid = session.valid_request(&messages).unwrap();
    valid.iter().map(|message| serde_json::from_str(message.as_str()).unwrap()).collect()
}

fn result(id: &str, text: &str) -> Value {
    json!({"role": "toolResult", "toolCallId": id, "content": [{"type": "text", "text": text}]})
}

fn texts(messages: &[Value]) -> Vec<&str> {
    messages.iter().map(|message| message["content"][0]["text"].as_str().unwrap_or("calls")).collect()
}

#[test]
fn a_late_result_moves_up_and_a_second_or_orphaned_one_is_left_out() {
    on_each_engine(|store| {
        let prompt = json!({"role": "user", "content": [{"type": "text", "text": "next"}]});
        let messages =
            [result("x", "orphan"), calling(&["a"]), prompt, result("a", "late"), result("a", "again")];
        assert_eq!(texts(&request(&create(store, "s"), &messages)), ["calls", "late", "next"]);
    });
}

#[test]
fn a_missing_result_is_the_one_that_the_journal_has_for_that_very_call() {
    on_each_engine(|store| {
        let mut session = create(store, "s");
        let responses = [1, 2, 3].map(|time| {
            let mut response = calling(&["a"]);
            response["timestamp"] = json!(time);
            append_message(&mut session, &time.to_string(), &response);
            response
        });
        session.journal().record(&transitions_to_result("1", "a", "paid")).unwrap();
        session.journal().record(&transitions_to_result("3", "a", "")[..1]).unwrap();
        let request = request(&session, &responses);
        let [_, first, _, second, _, third] = texts(&request)[..] else { panic!("{request:?}") };
        assert_eq!((first, third), ("paid", "This tool call was not run"));
        assert!(second.contains("outcome is unknown"));
    });
}

fn message() -> impl Strategy<Value = Value> {
    let contents = [
        json!(null),
        json!(" "),
        json!([]),
        json!([{"type": "text", "text": ""}]),
        json!([{"type": "text", "text": "x"}]),
    ];
    let content = || select(contents.to_vec());
    prop_oneof![
        (select(&["user", "assistant"]), content()).prop_map(|(role, content)| json!({"role": role, "content": content})),
        (select(&["a", "b", "c"]), content())
            .prop_map(|(id, content)| json!({"role": "toolResult", "toolCallId": id, "content": content})),
        (subsequence(vec!["a", "b"], 1..3), select(&["toolUse", "error", "aborted"]))
            .prop_map(|(ids, reason)| json!({"role": "assistant", "content": calling(&ids)["content"], "stopReason": reason})),
    ]
}

fn assert_valid(request: &[Value]) {
    let mut open: Vec<&Value> = Vec::new();
    for message in request {
        let blocks = message["content"].as_array().unwrap();
        assert!(blocks.iter().any(|block| block["text"] != ""), "{message}");
        if message["role"] == "toolResult" {
            open.remove(open.iter().position(|id| **id == message["toolCallId"]).unwrap());
        } else {
            assert!(open.is_empty(), "{request:?}");
            open.extend(blocks.iter().filter_map(|block| block.get("id")));
            assert!(open.is_empty() || message["stopReason"] == "toolUse");
        }
    }
    assert!(open.is_empty(), "{request:?}");
    let ids: Vec<&str> = request.iter().filter_map(|message| message["toolCallId"].as_str()).collect();
    assert_eq!(ids.iter().collect::<HashSet<_>>().len(), ids.len(), "{request:?}");
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 128, failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn any_messages_give_a_valid_request_that_keeps_every_prompt_and_then_stays_as_it_is(
        messages in prop::collection::vec(message(), 0..16),
    ) {
        on_each_engine(|store| {
            let session = create(store, "s");
            let valid = request(&session, &messages);
            let prompts = |messages: &[Value]| messages.iter().filter(|message| message["role"] == "user").count();
            assert_valid(&valid);
            assert_eq!(prompts(&valid), prompts(&messages));
            assert_eq!(request(&session, &valid), valid);
        });
    }
}
