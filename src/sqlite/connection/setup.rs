//! Readies a database for use, which many processes may try at once.

use std::path::Path;

use super::schema::Backfill;
use super::single::Connection;
use super::transaction::Transaction;
use super::{restores, schema, scrub, waiting};
use crate::base::{ErrorKind, Result, files};
use crate::engine::WaitPolicy;
use crate::model::{JournalMode, StoreOptions};

/// Recorded, or the file server itself would switch back to the write-ahead log under its clients.
const USES_ROLLBACK: &str = "rollback";

/// Creates or migrates the store and settles its journal mode. True if that is the write-ahead log.
pub(crate) fn prepare(
    connection: &Connection,
    path: Option<&Path>,
    options: &StoreOptions,
    backfill: Backfill,
) -> Result<bool> {
    bring_to_current_format(connection, path, options, backfill)?;
    let tx = connection.tx(WaitPolicy::Full);
    let is_wal = tx.value::<String>("PRAGMA journal_mode", [])?.is_some_and(|mode| mode == "wal");
    let Some(path) = path.filter(|_| !options.read_only) else { return Ok(is_wal) };
    restores::unmark(&tx)?;
    let was_shared = tx.fact(USES_ROLLBACK)? == Some(1);
    let wants_wal = match options.journal_mode {
        JournalMode::Auto => !was_shared && !files::is_remote(path),
        chosen => chosen == JournalMode::Wal,
    };
    if wants_wal != is_wal {
        switch_journal(&tx, if wants_wal { "wal" } else { "delete" })?;
    }
    if was_shared == wants_wal {
        tx.set_fact(USES_ROLLBACK, (!wants_wal).into())?;
    }
    Ok(wants_wal)
}

fn bring_to_current_format(
    connection: &Connection,
    path: Option<&Path>,
    options: &StoreOptions,
    backfill: Backfill,
) -> Result<()> {
    match connection.version()? {
        version if schema::is_current(version) => Ok(()),
        0 if options.read_only || !options.create => {
            let path = path.unwrap_or(Path::new(":memory:")).display();
            Err(ErrorKind::NotFound.because(format!("{path} is empty: no store has been created in it")))
        }
        // It is read through a migrated copy.
        _ if options.read_only => Ok(()),
        _ => {
            let tx = connection.tx(WaitPolicy::Full);
            connection.set_durability(options.durability, false)?;
            waiting::retry(|| tx.script("PRAGMA page_size = 4096; PRAGMA auto_vacuum = INCREMENTAL"))?;
            let is_upgrade = tx.within("BEGIN IMMEDIATE", |tx| {
                let is_upgrade = schema::is_older(schema::migrate(tx, backfill)?);
                if is_upgrade { scrub::note_due(tx).map(|()| true) } else { Ok(false) }
            })?;
            if is_upgrade {
                // If this fails, as on a full disk, the store works all the same, and the next delete tries again.
                _ = scrub::run(connection);
            }
            Ok(())
        }
    }
}

fn switch_journal(tx: &Transaction, mode: &str) -> Result<()> {
    match waiting::retry(|| tx.value::<String>(&format!("PRAGMA journal_mode = {mode}"), []))? {
        Some(now) if now == mode => Ok(()),
        _ => {
            Err(ErrorKind::Io
                .because(format!("the file system refuses the {mode} journal. Set `journalMode`")))
        }
    }
}
