//! What the driver's errors mean.

use std::error::Error as _;
use std::io;

use crate::base::{Error, ErrorKind};

pub(super) enum Failure {
    /// The connection is of no more use. A statement that was under way may have been committed, or not.
    Lost(String),
    /// Nothing was done, and another connection may do better, as after a failover.
    Transient(Error),
    /// The server, the database or the role has as many connections as it may.
    Crowded(Error),
    /// Nothing was done, because another writer came first.
    Stale,
    Fatal(Error),
    /// A transaction was left unfinished. Dropping its connection rolls it back.
    Abandoned(Error),
}

impl Failure {
    pub fn silence() -> Self {
        Self::Lost("it did not answer in time".into())
    }

    pub fn cancelled() -> Self {
        Self::Transient(ErrorKind::Busy.because(
            "a statement took longer than `busyTimeoutMs`, as it does behind a lock, and was cancelled. Nothing was stored",
        ))
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Fatal(error)
    }
}

impl From<tokio_postgres::Error> for Failure {
    fn from(error: tokio_postgres::Error) -> Self {
        let Some(refusal) = error.as_db_error() else { return of_client(&error) };
        let (code, message) = (refusal.code().code(), refusal.message());
        let says =
            |kind: ErrorKind, advice: &str| kind.because(format!("the server says: {message}{advice}"));
        // PgBouncer has one code for everything.
        let is_final = ["authentication", "no such database", "no such user", "pooling mode"]
            .iter()
            .any(|words| message.contains(words));
        match code {
            "PS001" | "23505" | "23503" => Self::Stale,
            "PS002" => Self::Fatal(ErrorKind::Conflict.because(
                "this handle's run has lost its lease, so the write was not stored. Its process was frozen or cut off \
                 for longer than `leaseMs`, or another has ended the run. End the run and recover the session",
            )),
            "PS003" => Self::Fatal(ErrorKind::Conflict.because("the session changed while it was read. Try again")),
            "25006" => Self::Transient(says(ErrorKind::ReadOnly, "")),
            "53300" => Self::Crowded(says(ErrorKind::Busy, "")),
            "40001" | "40P01" | "55P03" | "57P03" => Self::Transient(says(ErrorKind::Busy, "")),
            "57P01" | "57P02" | "57P05" => Self::Lost(message.to_owned()),
            _ if code.starts_with("08") && !is_final => Self::Lost(message.to_owned()),
            "42501" => Self::Fatal(says(ErrorKind::ReadOnly, ". Grant the role that right")),
            "42P07" | "42723" => Self::Fatal(says(ErrorKind::NotAStore, ". Give the store a `schema` of its own")),
            "3D000" | "3F000" | "42P01" => Self::Fatal(says(ErrorKind::NotFound, "")),
            "53100" => Self::Fatal(says(ErrorKind::DiskFull, "")),
            "54000" | "2200H" => Self::Fatal(says(ErrorKind::TooLarge, "")),
            "57014" => Self::Fatal(says(ErrorKind::Busy, "")),
            "XX001" | "XX002" => Self::Fatal(says(ErrorKind::Corrupt, "")),
            _ => Self::Fatal(says(ErrorKind::Io, "")),
        }
    }
}

fn of_client(error: &tokio_postgres::Error) -> Failure {
    let message = error.source().map_or_else(|| error.to_string(), |source| format!("{error}: {source}"));
    // rustls reports a certificate that it refuses as invalid data.
    let system = error.source().and_then(|source| source.downcast_ref::<io::Error>());
    let is_final =
        |cause: &io::Error| matches!(cause.kind(), io::ErrorKind::InvalidData | io::ErrorKind::InvalidInput);
    if error.is_closed() || system.is_some_and(|cause| !is_final(cause)) {
        Failure::Lost(message)
    } else if message.contains("UnknownIssuer") {
        Failure::Fatal(ErrorKind::Io.because(format!(
            "{message}. No trusted authority has signed the server's certificate. Get that authority's certificate \
             from your provider, and name its file as `sslrootcert`"
        )))
    } else if message.contains("CaUsedAsEndEntity") {
        Failure::Fatal(ErrorKind::Io.because(format!(
            "{message}. The server's certificate is marked as an authority's, as most self-signed ones are. Give the \
             server one with `basicConstraints=CA:FALSE`, and name its issuer's as `sslrootcert`"
        )))
    } else {
        Failure::Fatal(ErrorKind::Io.because(message))
    }
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        match failure {
            Failure::Lost(why) => {
                ErrorKind::Busy.because(format!("the server cannot be reached ({why}). Nothing was stored"))
            }
            Failure::Stale => ErrorKind::Conflict.because("another writer came first. Try again"),
            Failure::Transient(error)
            | Failure::Crowded(error)
            | Failure::Fatal(error)
            | Failure::Abandoned(error) => error,
        }
    }
}

pub(super) fn unknown_outcome(why: &dyn std::fmt::Display) -> Error {
    let why = why.to_string();
    ErrorKind::Io.because(format!(
        "the outcome is unknown: the server's answer was lost, so the write may have been stored or not. Read the \
         session to find out. The cause: {}",
        why.trim_end_matches(". Nothing was stored")
    ))
}
