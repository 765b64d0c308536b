//! SQLite's failures in the store's terms.

use std::io;

use rusqlite::ErrorCode;

use crate::base::{Error, ErrorKind, abort};

#[doc(hidden)]
impl From<rusqlite::Error> for Error {
    fn from(error: rusqlite::Error) -> Self {
        // SQLite reports most failed system calls alike, and `errno` still tells them apart.
        let cause = io::Error::last_os_error();
        match error.sqlite_error_code() {
            Some(
                ErrorCode::DatabaseBusy | ErrorCode::DatabaseLocked | ErrorCode::FileLockingProtocolFailed,
            ) => busy(),
            Some(ErrorCode::OperationInterrupted) => abort::error(),
            Some(ErrorCode::DiskFull) => disk_full("no space left on the disk"),
            Some(ErrorCode::SystemIoFailure | ErrorCode::CannotOpen) => match ErrorKind::of_io(&cause) {
                ErrorKind::DiskFull => disk_full(&cause.to_string()),
                _ => ErrorKind::Io.because(format!("{error} ({cause})")),
            },
            Some(ErrorCode::ReadOnly | ErrorCode::PermissionDenied) => ErrorKind::ReadOnly
                .because(format!("{error}. Check the permissions of the file and its folder")),
            Some(ErrorCode::NotADatabase) => not_a_store("it is not a SQLite database"),
            Some(ErrorCode::TooBig) => ErrorKind::TooLarge.because(error.to_string()),
            Some(ErrorCode::OutOfMemory | ErrorCode::NoLargeFileSupport) => {
                ErrorKind::Io.because(error.to_string())
            }
            // The statements are fixed, so a missing table or a value of the wrong type is damage too.
            _ => Error::damaged(format_args!("the database ({error})")),
        }
    }
}

/// A wait for a lock has ended, because its time was up or its caller stopped it.
pub(crate) fn busy() -> Error {
    if abort::is_requested() {
        return abort::error();
    }
    ErrorKind::Busy.because("another writer kept the database locked. Try again, or raise `busyTimeoutMs`")
}

pub(crate) fn not_a_store(reason: &str) -> Error {
    ErrorKind::NotAStore.because(format!("not a session store: {reason}. It was left as it is"))
}

fn disk_full(cause: &str) -> Error {
    ErrorKind::DiskFull.because(format!(
        "the disk is full or a file-size limit was reached ({cause}). Nothing was changed: free some space and try again"
    ))
}
