//! Group commit: one transaction, and so one sync, for the writes of many calls.
//!
//! The calls run one after another on the thread that holds the transaction, and join it without knowing.

use std::cell::Cell;

use scoped_tls::scoped_thread_local;

use super::transaction::Transaction;
use crate::base::{ErrorKind, Result};

scoped_thread_local!(static CONNECTION: rusqlite::Connection);
scoped_thread_local!(static GROUP: Group);

struct Group {
    /// The address of the database that the connection is to.
    database: usize,
    /// Whether a call has failed halfway through its write. A refusal comes before any row is changed.
    is_spoilt: Cell<bool>,
}

/// Runs `calls` as part of `tx`. If this fails, `tx` must not be committed.
pub(super) fn gather(database: usize, tx: &Transaction, calls: impl FnOnce()) -> Result<()> {
    let group = Group { database, is_spoilt: Cell::new(false) };
    CONNECTION.set(tx.connection, || GROUP.set(&group, calls));
    require_intact(&group, tx.connection)
}

/// Whether this thread is gathering writes for the database.
pub(super) fn is_open(database: usize) -> bool {
    GROUP.is_set() && GROUP.with(|group| group.database == database)
}

/// Runs `work` in the open group's transaction.
pub(super) fn join<T>(work: impl FnOnce(&Transaction) -> Result<T>) -> Result<T> {
    GROUP.with(|group| {
        CONNECTION.with(|connection| {
            require_intact(group, connection)?;
            // Set meanwhile, so that a panic leaves it set.
            let changes = connection.total_changes();
            group.is_spoilt.set(true);
            let outcome = work(&Transaction::joining(connection));
            group.is_spoilt.set(outcome.is_err() && connection.total_changes() != changes);
            outcome
        })
    })
}

/// After some errors, such as a full disk, SQLite has rolled back by itself.
fn require_intact(group: &Group, connection: &rusqlite::Connection) -> Result<()> {
    if group.is_spoilt.get() || connection.is_autocommit() {
        return Err(ErrorKind::Io.because("another write in the same transaction failed"));
    }
    Ok(())
}
