//! Database files, and changing them behind the store's back.

use std::path::{Path, PathBuf};

use pi_session_sqlite::{Entry, Store, StoreOptions};
use rusqlite::Connection;
use tempfile::TempDir;

use crate::support::{create, said};

pub fn open(path: impl AsRef<Path>) -> Store {
    Store::open(path, StoreOptions::default()).unwrap()
}

pub fn new_path() -> (TempDir, PathBuf) {
    let folder = TempDir::new().unwrap();
    let path = folder.path().join("s.db");
    (folder, path)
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
