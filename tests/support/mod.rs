//! Sessions and entries for the tests to work on.
#![allow(clippy::unwrap_used, clippy::missing_panics_doc, missing_docs)]

use std::fs;
use std::ops::ControlFlow::Continue;

use pi_session_sqlite::journal::{CallRef, Transition};
use pi_session_sqlite::{Entry, ImportOptions, Json, NewSession, Session, SessionStorage, Store};
use serde_json::json;
use tempfile::TempDir;

pub fn create(store: &Store, id: &str) -> Session {
    store.create(&NewSession { cwd: "/a".into(), id: Some(id.into()), ..NewSession::default() }).unwrap()
}

/// The message `e<index>`, a child of the one before.
pub fn said(index: u32, text: &str) -> Entry {
    let entry = json!({
        "type": "message",
        "id": format!("e{index}"),
        "parentId": index.checked_sub(1).map(|at| format!("e{at}")),
        "timestamp": "t",
        "message": {"role": "user", "content": text},
    });
    Entry::parse(entry.to_string()).unwrap()
}

/// A chain of small entries with the ids 1 to `count`.
pub fn import_chain(store: &Store, count: u32) -> Session {
    let line = |at: u32| {
        format!("{{\"type\":\"x\",\"id\":\"{}\",\"parentId\":\"{at}\",\"timestamp\":\"t\"}}\n", at + 1)
    };
    let folder = TempDir::new().unwrap();
    fs::write(folder.path().join("long.jsonl"), (0..count).map(line).collect::<String>()).unwrap();
    let report = store.import_jsonl(folder.path(), ImportOptions::default(), &mut |_| Continue(())).unwrap();
    store.session(&report.imported[0].id).unwrap()
}

pub fn to_json(value: &serde_json::Value) -> Json {
    Json::parse(value.to_string()).unwrap()
}

/// Appends a message as the entry `id`, at the leaf.
pub fn append_message(session: &mut Session, id: &str, message: &serde_json::Value) {
    let parent = session.leaf_id().unwrap().map(|id| id.to_string());
    let entry =
        json!({"type": "message", "id": id, "parentId": parent, "timestamp": "t", "message": message});
    session.append_entry(&Entry::parse(entry.to_string()).unwrap()).unwrap();
}

/// A response that calls the tool `pay` under each of the ids.
pub fn calling(ids: &[&str]) -> serde_json::Value {
    let calls: Vec<_> = ids.iter().map(|id| json!({"type": "toolCall", "id": id, "name": "pay"})).collect();
    json!({"role": "assistant", "content": calls, "stopReason": "toolUse"})
}

/// The transitions that take a call of the entry `entry_id` to its result, in order.
pub fn transitions_to_result(entry_id: &str, call_id: &str, result: &str) -> [Transition; 3] {
    let call = CallRef { call_id: call_id.into(), entry_id: Some(entry_id.into()) };
    [
        Transition::RequestTool {
            entry_id: entry_id.into(),
            call_id: call_id.into(),
            tool_name: "pay".into(),
        },
        Transition::StartTool { call: call.clone(), idempotent: false, operation_id: None },
        Transition::FinishTool { call, result: to_json(&json!(result)) },
    ]
}
