//! Long work lets other writers in, is all or nothing to them, and waits for them in turn.

use std::ops::ControlFlow::Continue;
use std::path::{Path, PathBuf};
use std::thread;
use std::time::{Duration, Instant};

use pi_session_sqlite::{
    DeleteOptions, ExportOptions, ForkOptions, JournalMode, Json, ListOptions, Progress, SessionStorage,
    Store, StoreOptions,
};
use rusqlite::Connection;

use crate::files::{new_path, open};
use crate::support::{create, import_chain, said};

const HUGE: u32 = 300_000;

fn count(connection: &Connection, table: &str) -> u32 {
    connection.query_row(&format!("SELECT count(*) FROM {table}"), [], |row| row.get(0)).unwrap()
}

fn pause(_attempts: i32) -> bool {
    thread::sleep(Duration::from_micros(500));
    true
}

/// Takes the write lock when only some of a huge session's ids are stored, and copies the database as a
/// kill at that moment would leave it. Fails if `work` never lets go of the lock at such a moment.
fn interrupt(path: &Path, work: impl FnOnce() + Send) -> PathBuf {
    let (mut other, copy) = (Connection::open(path).unwrap(), path.with_file_name("killed.db"));
    other.busy_handler(Some(pause)).unwrap();
    thread::scope(|scope| {
        let worker = scope.spawn(work);
        while !copy.exists() && !worker.is_finished() {
            other.execute_batch("BEGIN IMMEDIATE").unwrap();
            if (1..HUGE).contains(&count(&other, "entry_ids")) {
                Connection::open(path).unwrap().execute("VACUUM INTO ?1", [copy.to_str()]).unwrap();
            }
            other.execute_batch("COMMIT").unwrap();
            thread::sleep(Duration::from_millis(2));
        }
    });
    assert!(copy.exists(), "no other writer got the lock meanwhile");
    copy
}

fn assert_shows_nothing_and_is_cleared_by_the_next_writer(killed: &Path) {
    let (store, raw) = (open(killed), Connection::open(killed).unwrap());
    assert_eq!(store.list(&ListOptions::default()).unwrap(), []);
    assert_eq!(store.check(false, &mut |_| Continue(())).unwrap().problems, []);
    create(&store, "next");
    // Only a hang should reach this.
    let deadline = Instant::now() + Duration::from_secs(60);
    while count(&raw, "sessions") > 1 && Instant::now() < deadline {
        thread::sleep(Duration::from_millis(20));
    }
    assert_eq!(["sessions", "chunks", "entry_ids"].map(|table| count(&raw, table)), [1, 0, 0]);
}

#[test]
fn deleting_a_huge_session_lets_others_write_and_survives_a_kill() {
    let (_folder, path) = new_path();
    let store = open(&path);
    let id = import_chain(&store, HUGE).metadata().id.clone();
    let killed = interrupt(&path, || assert!(store.delete(&id, &DeleteOptions::default()).unwrap()));
    assert_shows_nothing_and_is_cleared_by_the_next_writer(&killed);
}

#[test]
fn forking_a_huge_session_from_another_store_lets_others_write_and_survives_a_kill() {
    let (_folder, path) = new_path();
    let (store, source) = (open(&path), import_chain(&open(":memory:"), HUGE));
    let fork = || assert_eq!(store.fork(&source, &ForkOptions::default()).unwrap().entry_count(), Ok(HUGE));
    assert_shows_nothing_and_is_cleared_by_the_next_writer(&interrupt(&path, fork));
}

#[test]
fn a_fork_within_a_store_writes_no_row_for_an_entry() {
    let (_folder, path) = new_path();
    let (store, raw) = (open(&path), Connection::open(&path).unwrap());
    let source = import_chain(&store, 1000);
    let rows = || ["chunks", "entry_ids", "loans"].map(|table| count(&raw, table));
    let [chunks, ids, _] = rows();
    assert_eq!(store.fork(&source, &ForkOptions::default()).unwrap().entry_count(), Ok(1000));
    assert_eq!(rows(), [chunks, ids, 1]);
}

/// Lets several openers all see the database as it is now, before any of them may change it.
fn open_together(path: &Path, options: &StoreOptions) {
    let holder = Connection::open(path).unwrap();
    holder.execute_batch("BEGIN IMMEDIATE").unwrap();
    thread::scope(|scope| {
        for id in ["a", "b", "c", "d"] {
            scope.spawn(move || create(&Store::open(path, options.clone()).unwrap(), id));
        }
        thread::sleep(Duration::from_millis(300));
        holder.execute_batch("ROLLBACK").unwrap();
    });
    assert_eq!(open(path).list(&ListOptions::default()).unwrap().len(), 4);
}

#[test]
fn of_openers_that_start_together_one_migrates_and_the_others_find_it_done() {
    let (_folder, path) = new_path();
    open_together(&path, &StoreOptions::default());
}

#[test]
fn the_switch_to_the_write_ahead_log_waits_for_another_writer() {
    let (_folder, path) = new_path();
    let options = |journal_mode| StoreOptions { journal_mode, ..StoreOptions::default() };
    Store::open(&path, options(JournalMode::Rollback)).unwrap().close();
    open_together(&path, &options(JournalMode::Wal));
}

#[test]
fn a_long_read_holds_no_snapshot_that_would_make_the_log_grow() {
    let (folder, path) = new_path();
    let (store, other) = (open(&path), Connection::open(&path).unwrap());
    let entries: Vec<_> = (0..100).map(|index| said(index, &"x".repeat(40_000))).collect();
    create(&store, "s").append_entries(&entries, None).unwrap();
    let mut blocked: Vec<bool> = Vec::new();
    let mut fold_log_in = |_: &Progress| {
        other.execute_batch("UPDATE logs SET updated_at = updated_at + 1").unwrap();
        blocked.push(other.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |row| row.get(0)).unwrap());
        Continue(())
    };
    let reader = Store::open(&path, StoreOptions { read_only: true, ..StoreOptions::default() }).unwrap();
    store.close();
    reader
        .export_jsonl(&"s".into(), folder.path().join("s.jsonl"), ExportOptions::default(), &mut fold_log_in)
        .unwrap();
    assert_eq!(blocked, [false, false]);
}

#[test]
fn the_log_stays_bounded_under_writers_that_each_write_once_and_never_close() {
    let (_folder, path) = new_path();
    let bystander = open(&path);
    create(&bystander, "s");
    let mut largest = 0;
    for _ in 0..80 {
        // A value of the journal sets off no packing, which would fold the log in by the way.
        let noise: String = std::iter::repeat_with(fastrand::alphanumeric).take(1_400_000).collect();
        let state = Json::parse(format!("\"{noise}\"")).unwrap();
        open(&path).session(&"s".into()).unwrap().journal().set_state(Some(&state)).unwrap();
        largest = largest.max(path.with_extension("db-wal").metadata().unwrap().len());
    }
    assert!((1..50_000_000).contains(&largest), "the log reached {largest} bytes");
}
