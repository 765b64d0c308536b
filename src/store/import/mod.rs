//! Importing JSONL files, and importing them again when they have grown, moved or been rewritten.

mod incremental;
mod merge;
mod new_session;
mod reading;
mod recognition;
mod review;
mod run;
mod sources;
mod stand_ins;
mod sync;
mod target;
mod tombstones;

pub(crate) use sync::{SyncOptions, SyncReport};
