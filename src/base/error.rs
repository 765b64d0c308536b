//! The one error type.

use std::io;
use std::path::Path;

use serde::Serialize;

use super::text::Text;

const RUN_CHECK: &str = ". Run check() to see what else is affected";

/// The result of every fallible call in this crate.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What kind of thing went wrong. JavaScript sees it as `StoreError.code`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
#[cfg_attr(feature = "node", derive(ts_rs::TS))]
pub enum ErrorKind {
    /// No such file, session, entry or journal record.
    NotFound,
    /// The file or session to be created is there already.
    AlreadyExists,
    /// An option or header is malformed.
    InvalidArgument,
    /// An entry is malformed, or reuses an id with other content.
    InvalidEntry,
    /// A walk met a missing parent or a cycle, or a file is no usable session.
    InvalidSession,
    /// A fork cannot start at that entry.
    InvalidForkTarget,
    /// Another writer came first, or the journal refuses the transition.
    Conflict,
    /// The database stayed locked for the whole busy timeout.
    Busy,
    /// A value is over a size or nesting limit.
    TooLarge,
    /// The disk, a quota or a file-size limit is exhausted.
    DiskFull,
    /// The store cannot be written.
    ReadOnly,
    /// The file belongs to another program.
    NotAStore,
    /// A later release wrote the store.
    NewerFormat,
    /// Stored bytes are damaged.
    Corrupt,
    /// The handle was closed.
    Closed,
    /// The operating system reported another failure.
    Io,
    /// A progress callback or an [`AbortHandle`](crate::AbortHandle) stopped the work.
    Aborted,
}

/// A failure, with a message that says what failed, where, and what to do.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, thiserror::Error)]
#[error("{message}")]
#[cfg_attr(feature = "node", derive(ts_rs::TS), ts(rename = "Failure"))]
pub struct Error {
    #[serde(rename = "code")]
    kind: ErrorKind,
    message: Text,
}

impl ErrorKind {
    pub(crate) fn because(self, message: impl AsRef<str>) -> Error {
        Error { kind: self, message: message.as_ref().into() }
    }

    /// The harness's own wording, with the id intact even if it holds a lone surrogate.
    pub(crate) fn about_entry(self, id: &Text, fault: &str) -> Error {
        Error { kind: self, message: abbreviated(id).between("Entry ", &format!(" {fault}")) }
    }

    pub(crate) fn missing_entry(self, id: &Text) -> Error {
        self.about_entry(id, "not found")
    }

    pub(crate) fn of_io(error: &io::Error) -> Self {
        use io::ErrorKind as Os;
        match error.kind() {
            Os::NotFound => Self::NotFound,
            Os::StorageFull | Os::QuotaExceeded | Os::FileTooLarge => Self::DiskFull,
            Os::ReadOnlyFilesystem => Self::ReadOnly,
            _ => Self::Io,
        }
    }
}

impl Error {
    /// What kind of thing went wrong.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    pub(crate) fn io(action: &str, path: &Path, error: &io::Error) -> Self {
        ErrorKind::of_io(error).because(format!("Cannot {action} {}: {error}", path.display()))
    }

    pub(crate) fn damaged(what: impl std::fmt::Display) -> Self {
        ErrorKind::Corrupt.because(format!("{what} is damaged{RUN_CHECK}"))
    }

    pub(crate) fn session_not_found(id: &Text) -> Self {
        ErrorKind::NotFound.because(format!("Session not found: {}", abbreviated(id)))
    }

    pub(crate) fn session_exists(id: &Text) -> Self {
        ErrorKind::AlreadyExists
            .because(format!("Session {id} already exists. Open it, or choose another id"))
    }

    /// For the report of the check that the message would recommend.
    pub(crate) fn without_advice(&self) -> String {
        self.to_string().trim_end_matches(RUN_CHECK).to_owned()
    }

    /// For a failure of the storage in a call whose earlier steps are stored.
    pub(crate) fn halfway(self, advice: &str) -> Self {
        if !matches!(self.kind, ErrorKind::Busy | ErrorKind::DiskFull | ErrorKind::Io) {
            return self;
        }
        self.kind.because(format!("{}. {advice}", self.to_string().trim_end_matches(". Nothing was stored")))
    }

    /// Names the file or session in a failure of the storage, whose source knows neither.
    pub(crate) fn within(self, place: impl FnOnce() -> String) -> Self {
        use ErrorKind::{Busy, Conflict, Corrupt, DiskFull, Io, NewerFormat, NotAStore, ReadOnly};
        match self.kind {
            Busy | Conflict | Corrupt | DiskFull | Io | NewerFormat | NotAStore | ReadOnly => {
                Self { kind: self.kind, message: self.message.between(&format!("{}: ", place()), "") }
            }
            _ => self,
        }
    }
}

/// For work that goes on past damage, and past nothing else.
pub(crate) fn unless_damaged<T>(outcome: Result<T>) -> Result<Option<T>> {
    match outcome {
        Err(error) if error.kind == ErrorKind::Corrupt => Ok(None),
        other => other.map(Some),
    }
}

/// An id for a message. One that is longer than a new id may be is cut short.
fn abbreviated(id: &Text) -> Text {
    if id.escaped().len() <= 2048 {
        return id.clone();
    }
    format!("{}…", id.to_string_lossy().chars().take(60).collect::<String>()).into()
}
