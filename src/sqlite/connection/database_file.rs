//! A database's files, as far as they are touched without a pooled connection.

use std::fmt::Write;
use std::io;
use std::path::Path;

use parking_lot::Mutex;
use rusqlite::{Connection, ErrorCode, OpenFlags};

use crate::base::{Error, Result, files};

/// What SQLite adds to a database's name for its other files.
pub(crate) const SIDE_FILES: [&str; 3] = ["-wal", "-shm", "-journal"];

/// With POSIX locks, closing any descriptor of a file drops all of the process's locks on it. So no connection opens
/// while [`create_file`] holds one.
static OPENING: Mutex<()> = Mutex::new(());

/// Creates an empty, owner-only file, whose mode SQLite gives its side files too. False if there is one.
pub(crate) fn create_file(path: &Path) -> Result<bool> {
    files::create_folder_of(path)?;
    let _no_connection_opens = OPENING.lock();
    match files::create_private(path) {
        Ok(_) => Ok(true),
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Ok(false),
        Err(error) => Err(Error::io("create", path, &error)),
    }
}

/// Whether a file is a database or a side file of one, found out without disturbing its locks.
pub(crate) fn is_database(path: &Path) -> bool {
    let name = path.to_string_lossy();
    let main = SIDE_FILES.iter().find_map(|suffix| name.strip_suffix(suffix)).map_or(path, Path::new);
    let is_foreign = |error: rusqlite::Error| error.sqlite_error_code() == Some(ErrorCode::NotADatabase);
    files::size(main) > 1
        && open_immutable(main)
            .is_ok_and(|connection| !connection.execute_batch("PRAGMA schema_version").is_err_and(is_foreign))
}

/// Even a reader opens for writing, since only then does SQLite remove its side files again.
pub(crate) fn open_shared(path: &Path) -> rusqlite::Result<Connection> {
    connect(path, OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX)
}

/// A connection that takes no lock, makes no side file, and assumes that the file does not change.
pub(crate) fn open_immutable(path: &Path) -> rusqlite::Result<Connection> {
    let mut uri = "file:".to_owned();
    path.as_os_str().as_encoded_bytes().iter().for_each(|byte| _ = write!(uri, "%{byte:02x}"));
    connect(Path::new(&(uri + "?immutable=1")), OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI)
}

fn connect(path: &Path, flags: OpenFlags) -> rusqlite::Result<Connection> {
    #[cfg(all(
        any(target_os = "linux", target_os = "macos"),
        any(target_arch = "x86_64", target_arch = "aarch64")
    ))]
    super::file_locks::install();
    let _no_file_is_created = OPENING.lock();
    Connection::open_with_flags(path, flags)
}
