//! Reading, repairing and writing pi's session files.
//!
//! A file is read twice. The first pass makes a [`Plan`], because a repair can depend on lines further
//! down; the second hands out mended entries one at a time. Neither holds the file in memory.

pub(crate) mod cli;
mod find;
mod headers;
mod lines;
mod links;
mod outline;
mod plan;
mod records;
mod salvage;
mod sorter;

use serde::Serialize;

pub(crate) use find::{Stamp, alias, files_in_repo, files_named_for, files_under};
pub(crate) use headers::first_header;
pub(crate) use outline::Outline;
pub(crate) use plan::{Mended, Plan};

/// A repair that an import made.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Warning {
    /// Counted from 1, as an editor counts.
    pub line: u32,
    /// What was wrong and what was done.
    pub message: String,
}
