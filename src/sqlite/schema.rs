//! Recognising a store, and bringing it to the current format.

use super::failure::not_a_store;
use super::tx::Tx;
use crate::{Error, ErrorKind, Result};

/// "piSq" in ASCII.
const APPLICATION_ID: i32 = 0x7069_5371;

/// Format version n is the result of the first n. A released migration never changes.
const MIGRATIONS: &[&str] = &[include_str!("migrations/0001_initial.sql")];

/// The format version of a store of ours; 0 for an empty database.
pub(super) fn version(tx: &Tx) -> Result<usize> {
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

pub(super) fn is_current(version: usize) -> bool {
    version == MIGRATIONS.len()
}

pub(super) fn refuse_newer(tx: &Tx) -> Result<()> {
    known_version(tx, MIGRATIONS).map(drop)
}

fn known_version(tx: &Tx, migrations: &[&str]) -> Result<usize> {
    let (found, known) =
        (tx.value::<u32>("PRAGMA user_version", [])?.unwrap_or_default() as usize, migrations.len());
    if found > known {
        return Err(ErrorKind::NewerFormat.because(format!(
            "the store has format version {found}, and this release reads up to {known}. Upgrade pi-session-sqlite"
        )));
    }
    Ok(found)
}

/// Runs in a write transaction, so of two processes that start together the second finds nothing to do.
pub(super) fn migrate(tx: &Tx) -> Result<()> {
    version(tx)?;
    apply(tx, MIGRATIONS)
}

fn apply(tx: &Tx, migrations: &[&str]) -> Result<()> {
    migrations.iter().skip(known_version(tx, migrations)?).try_for_each(|migration| tx.script(migration))?;
    tx.script(&format!(
        "PRAGMA application_id = {APPLICATION_ID}; PRAGMA user_version = {}",
        migrations.len()
    ))
}

/// The smallest write there is.
pub(super) fn touch(tx: &Tx) -> Result<()> {
    tx.script(&format!("PRAGMA application_id = {APPLICATION_ID}"))
}

#[cfg(test)]
mod tests {
    use super::super::database::Pace;
    use super::*;

    #[test]
    fn a_failed_migration_leaves_the_old_format_and_a_good_one_runs_once() {
        let connection = rusqlite::Connection::open_in_memory().unwrap();
        let tx = || Tx::none(&connection, Pace::Patient);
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
