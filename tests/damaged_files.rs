//! What the store does with databases that are damaged, foreign or newer, and what it leaves of deleted text.
#![allow(clippy::unwrap_used)]

use std::fs;
use std::ops::ControlFlow::Continue;
use std::path::{Path, PathBuf};

use pi_session_sqlite::{
    Cursor, Entry, ErrorKind, ForkOptions, Json, NewSession, Position, SearchOptions, Session,
    SessionStorage, Store, StoreOptions,
};
use rusqlite::Connection;
use rusqlite::config::DbConfig;
use serde_json::json;
use tempfile::TempDir;

fn open(path: &Path) -> Store {
    Store::open(path, StoreOptions::default()).unwrap()
}

fn said(index: u32, text: &str) -> Entry {
    let (parent, message) =
        (index.checked_sub(1).map(|at| format!("e{at}")), json!({"role": "user", "content": text}));
    Entry::parse(json!({"type": "message", "id": format!("e{index}"), "parentId": parent, "timestamp": "t", "message": message}).to_string()).unwrap()
}

fn create(store: &Store, id: &str) -> Session {
    store.create(&NewSession { cwd: "/a".into(), id: Some(id.into()), ..NewSession::default() }).unwrap()
}

/// Sessions `a` and `b`, closed and then changed by `sql`.
fn tampered(sql: &str) -> (TempDir, PathBuf) {
    let folder = TempDir::new().unwrap();
    let path = folder.path().join("s.db");
    let store = open(&path);
    for id in ["a", "b"] {
        let mut session = create(&store, id);
        session.append_entries(&(0..100).map(|index| said(index, "text")).collect::<Vec<_>>(), None).unwrap();
        let label =
            r#"{"type":"label","id":"l","parentId":"e99","timestamp":"t","targetId":"e0","label":"start"}"#;
        session.append_entry(&Entry::parse(label).unwrap()).unwrap();
    }
    store.close();
    Connection::open(&path).unwrap().execute_batch(sql).unwrap();
    (folder, path)
}

#[test]
fn a_damaged_payload_names_its_session_and_spares_the_others() {
    for sql in ["UPDATE chunks SET data = replace(data, 'text', 'test')", "DELETE FROM chunks"] {
        let (_folder, path) = tampered(&format!("{sql} WHERE pos = (1 << 32) + 5"));
        let store = open(&path);
        let error = store.session(&"a".into()).unwrap().entries(Cursor::default()).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Corrupt);
        assert!(error.to_string().starts_with("Session a in"), "{error}");
        assert_eq!(store.session(&"b".into()).unwrap().entries(Cursor::default()).unwrap().len(), 101);
        let report = store.check(true, &mut |_| Continue(())).unwrap();
        assert_eq!(
            (report.ok, report.problems.len(), &report.problems[0].session_id),
            (false, 1, &Some("a".into()))
        );
    }
}

#[test]
fn check_finds_and_repairs_wrong_derived_state() {
    for sql in [
        "DELETE FROM labels",
        "DELETE FROM entry_ids",
        "UPDATE logs SET head = replace(head, '100', '7')",
        "DELETE FROM logs",
    ] {
        let (_folder, path) = tampered(sql);
        let store = open(&path);
        let check = |repair| {
            store
                .check(repair, &mut |_| Continue(()))
                .map(|report| (report.ok, report.problems.len()))
                .unwrap()
        };
        assert_eq!([check(false), check(true), check(false)], [(false, 2), (true, 2), (true, 0)], "{sql}");
        let session = store.session(&"a".into()).unwrap();
        assert_eq!(session.label(&"e0".into()).unwrap(), Some("start".into()));
        assert_eq!(
            (session.session_stats().unwrap().message_count, session.entry(&"e3".into()).unwrap()),
            (100, Some(said(3, "text")))
        );
    }
}

#[test]
fn a_newer_or_foreign_database_stays_byte_for_byte_with_its_log() {
    for (sql, kind) in [
        ("PRAGMA user_version = 99", ErrorKind::NewerFormat),
        ("PRAGMA application_id = 0", ErrorKind::NotAStore),
    ] {
        let (folder, path) = tampered("");
        let other = Connection::open(&path).unwrap();
        other.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true).unwrap();
        other.execute_batch(sql).unwrap();
        drop(other);
        let files = || [fs::read(&path).unwrap(), fs::read(folder.path().join("s.db-wal")).unwrap()];
        let before = files();
        assert_eq!(Store::open(&path, StoreOptions::default()).unwrap_err().kind(), kind);
        assert!(before == files());
    }
}

#[test]
fn a_store_that_a_later_release_migrates_while_it_is_open_takes_no_more_writes() {
    let (_folder, path) = tampered("");
    let mut session = open(&path).session(&"a".into()).unwrap();
    Connection::open(&path).unwrap().execute_batch("PRAGMA user_version = 99").unwrap();
    assert_eq!(session.append_entry(&said(100, "late")).unwrap_err().kind(), ErrorKind::NewerFormat);
}

#[test]
fn deleted_text_is_in_no_file_raw_or_unpacked_once_optimized() {
    const MARKER: &str = "hunter2secret";
    let (folder, path) = tampered("");
    let store = open(&path);
    let mut doomed = create(&store, "doomed");
    for index in 0..400 {
        doomed.append_entry(&said(index, if index < 50 { "shared" } else { MARKER })).unwrap();
        if index == 200 {
            store.optimize(&mut |_| Continue(())).unwrap();
        }
    }
    doomed.journal().set_state(Some(&Json::parse(format!("\"{MARKER}\"")).unwrap())).unwrap();
    let fork = store
        .fork(
            &doomed,
            &ForkOptions { entry_id: Some("e49".into()), position: Position::At, ..ForkOptions::default() },
        )
        .unwrap();
    assert!(!store.search(MARKER, &SearchOptions::default(), &mut |_| Continue(())).unwrap().is_empty());

    // Reads copies, because closing a descriptor of the live files would drop their locks.
    let holds_marker = || {
        let has = |bytes: &[u8]| bytes.windows(MARKER.len()).any(|window| window == MARKER.as_bytes());
        let copy = TempDir::new().unwrap();
        assert!(
            std::process::Command::new("cp")
                .arg("-R")
                .arg(folder.path().join("."))
                .arg(copy.path())
                .status()
                .unwrap()
                .success()
        );
        let is_raw =
            fs::read_dir(copy.path()).unwrap().any(|file| has(&fs::read(file.unwrap().path()).unwrap()));
        let database = Connection::open(copy.path().join("s.db")).unwrap();
        let mut blocks = database.prepare("SELECT data FROM chunks WHERE packed").unwrap();
        let mut blocks = blocks.query_map([], |row| row.get::<_, Vec<u8>>(0)).unwrap();
        (is_raw, blocks.any(|block| has(&zstd::decode_all(block.unwrap().as_slice()).unwrap())))
    };
    assert_eq!(holds_marker(), (true, true));
    store.delete(&"doomed".into()).unwrap();
    store.optimize(&mut |_| Continue(())).unwrap();
    assert_eq!(holds_marker(), (false, false));
    assert_eq!(
        fork.entries(Cursor::default()).unwrap(),
        (0..50).map(|index| said(index, "shared")).collect::<Vec<_>>()
    );
    assert!(store.check(false, &mut |_| Continue(())).unwrap().ok);
}

#[test]
fn a_path_of_a_million_entries_is_walked_on_a_small_stack() {
    let folder = TempDir::new().unwrap();
    let line = |at: u32| {
        format!("{{\"type\":\"x\",\"id\":\"{}\",\"parentId\":\"{at}\",\"timestamp\":\"t\"}}\n", at + 1)
    };
    fs::write(folder.path().join("long.jsonl"), (0..1_000_000).map(line).collect::<String>()).unwrap();
    let store = open(":memory:".as_ref());
    let report = store
        .import_jsonl(folder.path(), pi_session_sqlite::ImportOptions::default(), &mut |_| Continue(()))
        .unwrap();
    let session = store.session(&report.imported[0].id).unwrap();
    let walk = move || session.path_to_root(Some(&"1000000".into())).unwrap().len();
    assert_eq!(
        std::thread::Builder::new().stack_size(256 << 10).spawn(walk).unwrap().join().unwrap(),
        1_000_000
    );
}
