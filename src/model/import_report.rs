//! What an import did with each file.

use std::path::Path;

use serde::Serialize;

use crate::base::{Error, Text};

/// What became of each file.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
#[cfg_attr(feature = "node", derive(ts_rs::TS))]
pub struct ImportReport {
    /// Sessions that are new or have grown.
    pub imported: Vec<Imported>,
    /// Sessions whose file had nothing new.
    pub unchanged: Vec<Unchanged>,
    /// Files that could not be taken.
    pub failed: Vec<Failed>,
    /// Files in a folder that are plainly no sessions.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[cfg_attr(feature = "node", ts(as = "Option<Vec<Skipped>>", optional))]
    pub skipped: Vec<Skipped>,
}

/// A session that is new or has grown.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
#[cfg_attr(feature = "node", derive(ts_rs::TS))]
pub struct Imported {
    /// Its id in the store, which is the file's unless another session had that.
    pub id: Text,
    /// Where it came from.
    pub file: String,
    /// How many entries were added.
    pub entries: usize,
    /// The repairs that they needed.
    pub warnings: Vec<Warning>,
}

/// A session whose file had nothing new.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
#[cfg_attr(feature = "node", derive(ts_rs::TS))]
pub struct Unchanged {
    /// Its id.
    pub id: Text,
    /// The file.
    pub file: String,
}

/// A file that could not be taken.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
#[cfg_attr(feature = "node", derive(ts_rs::TS))]
pub struct Failed {
    /// The file.
    pub file: String,
    /// Why not.
    pub message: String,
}

impl Failed {
    pub(crate) fn new(file: &Path, error: &Error) -> Self {
        Self { file: file.to_string_lossy().into_owned(), message: error.to_string() }
    }
}

/// A file that lay among sessions and is none.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
#[cfg_attr(feature = "node", derive(ts_rs::TS))]
pub struct Skipped {
    /// The file.
    pub file: String,
    /// What it lacks.
    pub message: String,
}

/// A repair that an import made.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
#[cfg_attr(feature = "node", derive(ts_rs::TS))]
pub struct Warning {
    /// Counted from 1, as an editor counts.
    pub line: u32,
    /// What was wrong and what was done.
    pub message: String,
}
