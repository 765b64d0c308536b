//! A database that is not this release's to write stays byte for byte as it was, its log included.

use std::fs;
use std::path::Path;

use pi_session_sqlite::{ErrorKind, JournalMode, ListOptions, SessionStorage, Store, StoreOptions};
use rusqlite::Connection;
use rusqlite::config::DbConfig;

use crate::files::{open, tamper, tampered};
use crate::support::said;

/// Runs `sql` as a process that is killed afterwards would, and returns the database and its log.
fn leave_in_log(path: &Path, sql: &str) -> [Vec<u8>; 2] {
    let other = Connection::open(path).unwrap();
    other.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true).unwrap();
    other.execute_batch(sql).unwrap();
    drop(other);
    contents(path)
}

fn contents(path: &Path) -> [Vec<u8>; 2] {
    [fs::read(path).unwrap(), fs::read(path.with_extension("db-wal")).unwrap()]
}

#[test]
fn a_newer_or_foreign_database_is_refused() {
    for (sql, kind) in [
        ("PRAGMA user_version = 99", ErrorKind::NewerFormat),
        ("PRAGMA application_id = 0", ErrorKind::NotAStore),
    ] {
        let (_folder, path) = tampered("");
        let before = leave_in_log(&path, sql);
        assert_eq!(Store::open(&path, StoreOptions::default()).unwrap_err().kind(), kind);
        assert!(before == contents(&path));
    }
}

#[test]
fn a_store_that_a_later_release_migrates_while_it_is_open_takes_no_more_writes() {
    let (_folder, path) = tampered("");
    let mut session = open(&path).session(&"a".into()).unwrap();
    tamper(&path, "PRAGMA user_version = 99");
    assert_eq!(session.append_entry(&said(100, "late")).unwrap_err().kind(), ErrorKind::NewerFormat);
}

#[test]
fn a_read_only_store_neither_folds_the_log_in_nor_changes_the_journal() {
    let (_folder, path) = tampered("");
    let before = leave_in_log(&path, "UPDATE logs SET updated_at = 0");
    let options =
        StoreOptions { read_only: true, journal_mode: JournalMode::Rollback, ..StoreOptions::default() };
    let store = Store::open(&path, options).unwrap();
    assert!(store.list(&ListOptions::default()).unwrap()[0].updated_at.to_string().starts_with("1970"));
    store.close();
    assert!(before == contents(&path));
}

#[test]
fn a_backup_is_not_put_beside_the_log_of_a_removed_database() {
    let [(_folder, path), (_other_folder, removed)] = [tampered(""), tampered("")];
    leave_in_log(&removed, "DELETE FROM chunks");
    fs::remove_file(&removed).unwrap();
    let error = open(&path).backup(&removed).unwrap_err();
    assert_eq!((error.kind(), removed.exists()), (ErrorKind::AlreadyExists, false));
    assert!(error.to_string().contains("s.db-wal"), "{error}");
}
