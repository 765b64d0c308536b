//! A Rust program shares this crate's SQLite, and its own databases must lock as rightly as the store's.
//!
//! This is a program of its own, with one test, because it starts before any store has been opened.
#![cfg(target_os = "linux")]
#![allow(clippy::unwrap_used)]

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use pi_session_sqlite::{Store, StoreOptions};
use rusqlite::{Connection, OpenFlags};
use tempfile::TempDir;

/// The kinds of the locks on a file, as the kernel lists them for each descriptor of this process.
fn locks_on(path: &Path) -> Vec<String> {
    let inode = format!(":{} ", fs::metadata(path).unwrap().ino());
    let infos = fs::read_dir("/proc/self/fdinfo")
        .unwrap()
        .filter_map(|info| fs::read_to_string(info.ok()?.path()).ok());
    let describe =
        |line: &str| line.split_whitespace().skip(2).step_by(2).take(2).collect::<Vec<_>>().join(" ");
    let mut locks: Vec<String> = infos
        .flat_map(|info| {
            info.lines()
                .filter(|line| line.starts_with("lock:") && line.contains(&inode))
                .map(describe)
                .collect::<Vec<_>>()
        })
        .collect();
    locks.sort();
    locks.dedup();
    locks
}

fn connect(path: &Path, sql: &str) -> Connection {
    let connection = Connection::open(path).unwrap();
    connection.execute_batch(sql).unwrap();
    connection
}

#[test]
fn the_hosts_databases_keep_their_locks_and_give_them_up() {
    const READ: &str = "BEGIN; SELECT count(*) FROM t";
    const NONE: [&str; 0] = [];
    let folder = TempDir::new().unwrap();
    let [rollback, wal] = ["rollback.db", "wal.db"].map(|name| folder.path().join(name));
    let early = connect(&rollback, "CREATE TABLE t (x); BEGIN IMMEDIATE; INSERT INTO t VALUES (1)");
    let early_wal = connect(&wal, "PRAGMA journal_mode = WAL; CREATE TABLE t (x)");
    Store::open(folder.path().join("store.db"), StoreOptions::default()).unwrap().close();

    // Locks from before the first store stay POSIX locks until they are released.
    early.execute_batch("COMMIT").unwrap();
    assert_eq!(locks_on(&rollback), NONE);
    let late_wal = connect(&wal, "INSERT INTO t VALUES (1)");
    assert_eq!(locks_on(&wal), ["POSIX READ"]);
    drop((early_wal, late_wal));
    assert_eq!(locks_on(&wal), NONE);

    // One connection takes a lock, and another releases it.
    early.execute_batch(READ).unwrap();
    let late = connect(&rollback, READ);
    drop(early);
    assert_eq!(locks_on(&rollback), ["OFDLCK READ"]);
    late.execute_batch("COMMIT").unwrap();
    assert_eq!(locks_on(&rollback), NONE);
    drop(late);

    // The first lock is taken through a descriptor that cannot take a write lock.
    let reader = Connection::open_with_flags(&rollback, OpenFlags::SQLITE_OPEN_READ_ONLY).unwrap();
    reader.execute_batch(READ).unwrap();
    let writer = connect(&rollback, "BEGIN IMMEDIATE; INSERT INTO t VALUES (2)");
    assert_eq!(locks_on(&rollback), ["OFDLCK READ", "OFDLCK WRITE"]);
    drop(reader);
    writer.execute_batch("COMMIT").unwrap();
    assert_eq!(locks_on(&rollback), NONE);
}
