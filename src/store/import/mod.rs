//! Importing JSONL files, and importing them again when they have grown, moved or been rewritten.

mod incremental;
mod merge;
mod mode;
mod new_session;
mod reading;
mod recognition;
mod redactions;
mod review;
mod run;
mod sources;
mod stand_ins;
mod survey;
mod sync;
mod target;
mod tombstones;

#[cfg(feature = "node")]
pub(crate) use {survey::SyncOptions, sync::SyncReport};
