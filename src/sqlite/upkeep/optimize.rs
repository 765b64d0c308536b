//! Shrinking a store.

use std::time::{Duration, Instant};

use super::effort::Effort;
use super::{journal_packing, packing, wiping};
use crate::base::{ErrorKind, OnProgress, ProgressReporter, Result, files, unless_damaged};
use crate::engine::{SessionKey, WaitPolicy};
use crate::model::Optimized;
use crate::sqlite::connection::{AfterCheckpoint, Database, waiting};

pub(crate) fn optimize(database: &Database, on_progress: OnProgress) -> Result<Optimized> {
    let size =
        || database.file().map_or(0, |file| files::size(file) + files::size(&files::sibling(file, "-wal")));
    let bytes_before = size();
    database.info.require_writable()?;
    database.owners.remove_dead_files();
    pack_everything(database, on_progress)?;
    wiping::clear_away(database)?;
    empty_wal(database)?;
    Ok(Optimized { bytes_before, bytes_after: size() })
}

fn pack_everything(database: &Database, on_progress: OnProgress) -> Result<()> {
    const SQL: &str = "SELECT key, length - loose_from FROM logs WHERE loose_from < length";
    let loose: Vec<(SessionKey, u32)> =
        database.read(WaitPolicy::Full, |tx| tx.rows(SQL, [], |row| Ok((row.get(0)?, row.get(1)?))))?;
    let mut reporter =
        ProgressReporter::new(loose.iter().map(|(_, entries)| u64::from(*entries)).sum(), on_progress);
    for (log, entries) in loose {
        // A damaged log stays as it is, for `check` to report.
        unless_damaged(packing::pack(database, log, Effort::Thorough))?;
        reporter.advance(entries.into())?;
    }
    for session in database.read(WaitPolicy::Full, journal_packing::loose_journals)? {
        unless_damaged(journal_packing::pack(database, session, Effort::Thorough))?;
    }
    Ok(())
}

/// Tries in short bursts, since a waiting checkpoint holds up every writer.
fn empty_wal(database: &Database) -> Result<()> {
    let deadline = Instant::now() + database.info.options.busy_timeout();
    loop {
        match database.checkpoint(AfterCheckpoint::Truncate) {
            Err(error) if error.kind() == ErrorKind::Busy && waiting::has_time(deadline) => {
                std::thread::sleep(Duration::from_millis(50));
            }
            outcome => return outcome,
        }
    }
}
