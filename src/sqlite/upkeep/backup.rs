//! Copying a store that is in use.

use std::path::Path;

use crate::base::{ErrorKind, IfTaken, Result, atomic_file, files};
use crate::engine::WaitPolicy;
use crate::sqlite::connection::{Database, SIDE_FILES, restores};

pub(crate) fn backup(database: &Database, file: &Path) -> Result<u64> {
    atomic_file::write(file, IfTaken::Refuse("remove it first"), |copy| {
        refuse_leftovers(file)?;
        let copied = database.with_original(|connection| {
            let tx = connection.tx(WaitPolicy::Full);
            tx.script("PRAGMA query_only = OFF")?;
            let copied = tx.run("VACUUM INTO ?1", [copy.to_string_lossy()]);
            tx.script(&format!("PRAGMA query_only = {}", database.info.options.read_only)).and(copied)
        });
        copied.map_err(|error| error.within(|| database.info.name.clone()))?;
        restores::mark_as_backup(copy)?;
        Ok(files::size(copy))
    })
}

/// SQLite would take a former database's WAL for the copy's, and write it over the copy's pages.
fn refuse_leftovers(file: &Path) -> Result<()> {
    match SIDE_FILES.map(|suffix| files::sibling(file, suffix)).iter().find(|side| side.exists()) {
        Some(side) => Err(ErrorKind::AlreadyExists.because(format!(
            "{} is left from another database. Choose another file, or remove it first",
            side.display()
        ))),
        None => Ok(()),
    }
}
