//! What only the SQLite engine has: files, locks and their format.
#![allow(clippy::unwrap_used)]

mod damaged_files;
mod deleted_text;
mod files;
mod shared_locks;
#[path = "../support/mod.rs"]
pub mod support;
mod untouched_files;
