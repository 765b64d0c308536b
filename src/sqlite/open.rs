//! Opening and creating a database file.

use std::path::Path;
use std::sync::Arc;

use super::connection::{Database, Hooks, Transaction, database_file};
use super::tables::{JournalRows, sessions};
use super::upkeep::tasks;
use crate::base::{Error, ErrorKind, Micros, Result, files};
use crate::engine::Engine;
use crate::model::{Header, StoreOptions};

const HOOKS: Hooks = Hooks { run_task: tasks::perform, backfill };

fn backfill(tx: &Transaction, from_version: usize) -> Result<()> {
    if from_version == 1 {
        sessions::backfill_terms(tx)?;
    }
    if (1..3).contains(&from_version) { JournalRows::backfill_lists(tx) } else { Ok(()) }
}

/// Opens the database at `path`, or a private one in memory for `":memory:"`.
pub(crate) fn open(path: &Path, options: StoreOptions) -> Result<Arc<dyn Engine>> {
    if path == Path::new(":memory:") {
        return Ok(Database::new(None, options, HOOKS)?);
    }
    let path = files::absolute(path)?;
    match path.metadata() {
        Ok(found) if found.is_file() => {}
        Ok(_) => {
            return Err(ErrorKind::NotAStore
                .because(format!("{} is not a file. Name the database in it", path.display())));
        }
        Err(_) if options.create && !options.read_only => {
            refuse_session_path(&path)?;
            database_file::create_file(&path)?;
        }
        Err(error) => return Err(Error::io("open", &path, &error)),
    }
    Ok(Database::new(Some(&path), options, HOOKS)?)
}

/// Creates a database for one session. Fails if there is any file at `path`.
pub(crate) fn create_single(
    path: &Path,
    options: StoreOptions,
    header: &Header,
    now: Micros,
) -> Result<Arc<dyn Engine>> {
    let path = files::absolute(path)?;
    if options.read_only {
        return Err(ErrorKind::ReadOnly.because(format!("Cannot create {} with `readOnly`", path.display())));
    } else if !database_file::create_file(&path)? {
        return Err(ErrorKind::AlreadyExists
            .because(format!("{} already exists. Open it, or choose another path", path.display())));
    }
    let created = Database::new(Some(&path), options, HOOKS).and_then(|database| {
        database
            .create_main_session(header, now)
            .map_err(|error| error.within(|| database.info.name.clone()))?;
        Ok(database)
    });
    // After these two the file is no longer only ours: another process has found it and is using it.
    let is_shared = |error: &Error| matches!(error.kind(), ErrorKind::Busy | ErrorKind::AlreadyExists);
    if created.as_ref().is_err_and(|error| !is_shared(error)) {
        _ = std::fs::remove_file(&path);
    }
    Ok(created?)
}

/// `<database>#<id>` names a session, so a new database by that name is surely a mistake.
fn refuse_session_path(path: &Path) -> Result<()> {
    let name = path.to_string_lossy();
    match name.match_indices('#').map(|(at, _)| &name[..at]).find(|start| Path::new(start).is_file()) {
        Some(database) if database_file::is_database(Path::new(database)) => Err(ErrorKind::InvalidArgument
            .because(format!("{name} names a session. Open {database}, and then the session by its id"))),
        _ => Ok(()),
    }
}
