//! Notices a backup that has been put in a database's place beside that database's write-ahead log. SQLite would write
//! the log over it.

use std::path::Path;

use super::transaction::Transaction;
use super::{database_file, schema};
use crate::base::{ErrorKind, Result, files};
use crate::engine::WaitPolicy;

/// The fact that a backup has until it is first opened for writing, which is before it gets a log of its own.
const IS_BACKUP: &str = "backup";

/// A copy of an older format stays as it is, since its release would not take the mark away.
pub(crate) fn mark_as_backup(copy: &Path) -> Result<()> {
    let connection = database_file::open_shared(copy)?;
    let tx = Transaction::autocommit(&connection, WaitPolicy::Full);
    if schema::is_current(schema::version(&tx)?) { tx.set_fact(IS_BACKUP, 1) } else { Ok(()) }
}

pub(super) fn unmark(tx: &Transaction) -> Result<()> {
    if tx.fact(IS_BACKUP)?.is_some() {
        tx.remove_fact(IS_BACKUP)?;
    }
    Ok(())
}

pub(super) fn refuse_stale_log(path: &Path) -> Result<()> {
    let wal = files::sibling(path, "-wal");
    // Without its log, a database that is in use may not even be readable.
    let is_backup =
        |connection| Transaction::autocommit(&connection, WaitPolicy::Full).fact(IS_BACKUP) == Ok(Some(1));
    if files::size(&wal) > 0 && database_file::open_immutable(path).is_ok_and(is_backup) {
        return Err(ErrorKind::Conflict.because(format!(
            "it is a restored backup, and {} is left from the database that it replaced. Stop whatever still uses \
             that, and remove the -wal and -shm files",
            wal.display()
        )));
    }
    Ok(())
}
