//! Writes a file that appears whole or not at all.

use std::fs::OpenOptions;
use std::io;
use std::path::Path;

use tempfile::TempPath;

use super::error::{Error, ErrorKind, Result};
use super::staging::Staging;
use super::{abort, files};

/// What to do about a file that is in the way.
#[derive(Clone, Copy)]
pub(crate) enum IfTaken {
    Replace,
    /// With what the user can do, other than choose another file.
    Refuse(&'static str),
}

/// Has `write` fill a temporary file, which then becomes `path` whole or not at all.
pub(crate) fn write<T>(path: &Path, if_taken: IfTaken, write: impl FnOnce(&Path) -> Result<T>) -> Result<T> {
    let failed = |error: io::Error| match (error.kind(), if_taken) {
        (io::ErrorKind::AlreadyExists, IfTaken::Refuse(advice)) => ErrorKind::AlreadyExists
            .because(format!("{} already exists. Choose another file, or {advice}", path.display())),
        _ => Error::io("write", path, &error),
    };
    let overwrite = matches!(if_taken, IfTaken::Replace);
    if !overwrite && path.symlink_metadata().is_ok() {
        return Err(failed(io::ErrorKind::AlreadyExists.into()));
    }
    let folder = files::create_folder_of(path)?;
    let staging = Staging::new(folder).map_err(failed)?;
    let value = write(&staging.file())?;
    OpenOptions::new().write(true).open(staging.file()).and_then(|file| file.sync_all()).map_err(failed)?;
    abort::check()?;
    let temporary = TempPath::try_from_path(staging.file()).map_err(failed)?;
    let moved = if overwrite { temporary.persist(path) } else { temporary.persist_noclobber(path) };
    moved.map_err(|refusal| failed(refusal.error))?;
    drop(staging);
    files::sync_folder(folder);
    Ok(value)
}
