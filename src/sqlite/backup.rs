//! Copying a store that is in use.

use std::path::Path;

use super::Store;
use super::database::Pace;
use super::link::SIDE_FILES;
use crate::files::{self, IfTaken};
use crate::{ErrorKind, Result};

impl Store {
    /// Writes a consistent copy to a new file while the store stays in use, and returns its size.
    pub fn backup(&self, file: impl AsRef<Path>) -> Result<u64> {
        let file = files::absolute(file.as_ref())?;
        files::write_atomically(&file, IfTaken::Refuse("remove it first"), |copy| {
            refuse_leftovers(&file)?;
            let copied = self.database.with_link(Pace::Patient, |link| {
                let tx = link.tx(Pace::Patient);
                tx.script("PRAGMA query_only = OFF")?;
                let copied = tx.run("VACUUM INTO ?1", [copy.to_string_lossy()]);
                tx.script(&format!("PRAGMA query_only = {}", self.database.options.read_only)).and(copied)
            });
            copied.map(|_| files::size(copy)).map_err(|error| self.locate(error))
        })
    }
}

/// SQLite would take a former database's log for the copy's, and write it over the copy's pages.
fn refuse_leftovers(file: &Path) -> Result<()> {
    match SIDE_FILES.map(|suffix| files::sibling(file, suffix)).iter().find(|side| side.exists()) {
        Some(side) => Err(ErrorKind::AlreadyExists.because(format!(
            "{} is left from another database. Choose another file, or remove it first",
            side.display()
        ))),
        None => Ok(()),
    }
}
