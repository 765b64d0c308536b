//! Importing JSONL files, and importing them again when they have grown, moved or been rewritten.
//!
//! 1. `jsonl/` outlines the file and mends its links, so everything here sees records of version 3.
//! 2. `recognition.rs` looks for the stored session. A file that has only grown is known by its cursor. Any other is
//!    compared entry by entry (`model/identity/alignment.rs`), and `merge.rs` decides what to add.
//! 3. A fork's file repeats its source's entries. They are shared if they can be, and otherwise stored again, as when
//!    their ids differ. `repeats.rs` then counts each once, so totals do not depend on the order of the files.
//! 4. A *sync* (`sync.rs`) is an import of pi's folders, plus a review (`review.rs`) of each session whose file has
//!    gone or has not only grown. No import changes an entry. So if a file has lost or changed one, the stored session
//!    is set aside whole as a *removed* one, and the file is imported anew.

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
