//! Reading, repairing and writing pi's session files.
//!
//! A file is read twice. The first pass makes a [`Plan`], because a repair can depend on lines further
//! down; the second hands out mended entries one at a time. Neither holds the file in memory.

mod archive;
pub(crate) mod cli_dialect;
mod find;
pub(crate) mod given_name;
mod headers;
mod lines;
mod links;
mod outline;
mod plan;
mod records;
mod salvage;
mod sidecar;
mod sorter;
mod version_4;

pub(crate) use find::{Found, alias, files_in_repo, files_named_for, files_under, is_backup};
pub(crate) use headers::{first_header, starts_with_plain_header};
pub(crate) use lines::holds;
pub(crate) use outline::Outline;
pub(crate) use plan::{Mended, Plan};
pub(crate) use sidecar::is_sidecar;
