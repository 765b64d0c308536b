//! Importing JSONL files, and importing them again when they have grown, moved or been rewritten.

mod incremental;
mod merge;
mod new_session;
mod reading;
mod recognition;
mod run;
mod sources;
mod stand_ins;
mod target;
mod tombstones;
