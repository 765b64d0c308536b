//! Importing JSONL files, and importing them again when they have grown.

mod incremental;
mod new_session;
mod run;
mod sources;
mod target;
