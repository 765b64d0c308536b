//! What every layer needs and no session rule depends on: errors, text, time, JSON and files.

pub(crate) mod abort;
pub(crate) mod atomic_file;
pub(crate) mod compression;
pub(crate) mod dates;
mod error;
pub(crate) mod files;
pub(crate) mod json;
mod progress;
pub(crate) mod queued;
mod staging;
mod text;
pub(crate) mod time;

pub use abort::AbortHandle;
pub(crate) use atomic_file::IfTaken;
pub(crate) use error::unless_damaged;
pub use error::{Error, ErrorKind, Result};
pub(crate) use files::FileStamp;
pub use json::Json;
pub(crate) use json::{MAX_BYTES, Object};
pub(crate) use progress::ProgressReporter;
pub use progress::{OnProgress, Progress};
pub use text::Text;
pub(crate) use time::Micros;
