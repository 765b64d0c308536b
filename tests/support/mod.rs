//! Stores for the tests to work on.
#![allow(clippy::unwrap_used, clippy::missing_panics_doc, missing_docs)]

use std::fs;
use std::ops::ControlFlow::Continue;
use std::path::{Path, PathBuf};

use pi_session_sqlite::{Entry, ImportOptions, NewSession, Session, Store, StoreOptions};
use rusqlite::Connection;
use serde_json::json;
use tempfile::TempDir;

pub fn open(path: impl AsRef<Path>) -> Store {
    Store::open(path, StoreOptions::default()).unwrap()
}

pub fn new_path() -> (TempDir, PathBuf) {
    let folder = TempDir::new().unwrap();
    let path = folder.path().join("s.db");
    (folder, path)
}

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

pub fn tamper(path: &Path, sql: &str) {
    Connection::open(path).unwrap().execute_batch(sql).unwrap();
}

/// Sessions `a` and `b` of 100 messages, a label and a setting each, closed and then changed by `sql`.
pub fn tampered(sql: &str) -> (TempDir, PathBuf) {
    let (folder, path) = new_path();
    let store = open(&path);
    let last = [
        r#"{"type":"label","id":"l","parentId":"e99","timestamp":"t","targetId":"e0","label":"start"}"#,
        r#"{"type":"thinking_level_change","id":"t","parentId":"l","timestamp":"t","thinkingLevel":"high"}"#,
    ];
    let entries: Vec<Entry> = (0..100)
        .map(|index| said(index, "text"))
        .chain(last.map(|json| Entry::parse(json).unwrap()))
        .collect();
    for id in ["a", "b"] {
        create(&store, id).append_entries(&entries, None).unwrap();
    }
    store.close();
    tamper(&path, sql);
    (folder, path)
}
