//! Recognising a store, and bringing it to the current format.

use super::errors::not_a_store;
use super::transaction::Transaction;
use crate::base::{Error, ErrorKind, Result};

/// "piSq" in ASCII.
const APPLICATION_ID: i32 = 0x7069_5371;

/// Format version n is the result of the first n. A released migration never changes.
const MIGRATIONS: &[&str] = &[
    include_str!("../migrations/0001_initial.sql"),
    include_str!("../migrations/0002_shared_sessions.sql"),
    include_str!("../migrations/0003_refusals_and_marks.sql"),
];

/// Fills the new tables that SQL alone cannot, given the version that the store had.
pub(crate) type Backfill = fn(&Transaction, usize) -> Result<()>;

/// The format version of a store of ours; 0 for an empty database.
pub(crate) fn version(tx: &Transaction) -> Result<usize> {
    let owner: i32 = tx.value("PRAGMA application_id", [])?.unwrap_or_default();
    if owner == APPLICATION_ID {
        let version = known_version(tx, MIGRATIONS)?;
        return if version > 0 { Ok(version) } else { Err(Error::damaged("its format version")) };
    }
    let has_tables = tx.value::<i64>("SELECT 1 FROM sqlite_schema", [])?.is_some();
    let is_versioned = tx.value::<i64>("PRAGMA user_version", [])? != Some(0);
    if owner != 0 || has_tables || is_versioned {
        Err(not_a_store("it is another program's database"))
    } else {
        Ok(0)
    }
}

pub(crate) fn is_current(version: usize) -> bool {
    version == MIGRATIONS.len()
}

pub(crate) fn is_older(version: usize) -> bool {
    (1..MIGRATIONS.len()).contains(&version)
}

pub(crate) fn refuse_newer(tx: &Transaction) -> Result<()> {
    known_version(tx, MIGRATIONS).map(drop)
}

fn known_version(tx: &Transaction, migrations: &[&str]) -> Result<usize> {
    let (found, known) =
        (tx.value::<u32>("PRAGMA user_version", [])?.unwrap_or_default() as usize, migrations.len());
    if found > known {
        return Err(ErrorKind::NewerFormat.because(format!(
            "the store has format version {found}, and this release reads up to {known}. Upgrade pi-session-sqlite"
        )));
    }
    Ok(found)
}

/// Runs in a write transaction, so of two processes that start together the second finds nothing to do. Returns the version found.
pub(crate) fn migrate(tx: &Transaction, backfill: Backfill) -> Result<usize> {
    let found = version(tx)?;
    apply(tx, MIGRATIONS)?;
    backfill(tx, found).map(|()| found)
}

fn apply(tx: &Transaction, migrations: &[&str]) -> Result<()> {
    migrations.iter().skip(known_version(tx, migrations)?).try_for_each(|migration| tx.script(migration))?;
    tx.script(&format!(
        "PRAGMA application_id = {APPLICATION_ID}; PRAGMA user_version = {}",
        migrations.len()
    ))
}

/// The smallest write there is.
pub(crate) fn touch(tx: &Transaction) -> Result<()> {
    tx.script(&format!("PRAGMA application_id = {APPLICATION_ID}"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engine::WaitPolicy;

    #[test]
    fn a_failed_migration_leaves_the_old_format_and_a_good_one_runs_once() {
        let connection = rusqlite::Connection::open_in_memory().unwrap();
        let tx = || Transaction::autocommit(&connection, WaitPolicy::Full);
        let run = |migrations: &[&str]| tx().within("BEGIN IMMEDIATE", |tx| apply(tx, migrations));
        let (first, second) = ("CREATE TABLE a (x)", "CREATE TABLE b (x)");
        run(&[first]).unwrap();

        run(&[first, "CREATE TABLE b (x); not sql"]).unwrap_err();
        assert_eq!(tx().column::<String>("SELECT name FROM sqlite_schema", []).unwrap(), ["a"]);
        assert_eq!(known_version(&tx(), &[first]).unwrap(), 1);

        run(&[first, second]).unwrap();
        run(&[first, second]).unwrap();
        assert_eq!(run(&[first]).unwrap_err().kind(), ErrorKind::NewerFormat);
    }
}
