//! A crash-safe, searchable session store for the pi agent harness, on SQLite or PostgreSQL.
//!
//! A session is an append-only tree of JSON entries. A [`Store`] holds many, and each [`Session`]
//! answers as pi's own JSONL store does. Calls block. Turn off the default `node` feature to use the
//! crate without the Node binding, and keep `postgres` for `Store::connect`. Build a struct of options with `..Default::default()`, since a later
//! release may add fields to it.
//!
//! ```
//! use pi_session_sqlite::{Entry, NewSession, SessionStorage, Store, StoreOptions};
//!
//! let store = Store::open(":memory:", StoreOptions::default())?;
//! let mut session = store.create(&NewSession { cwd: "/home/dev/shop".into(), ..NewSession::default() })?;
//! session.append_entry(&Entry::parse(
//!     r#"{"type":"message","id":"a","parentId":null,"timestamp":"2026-03-02T09:00:00.000Z",
//!         "message":{"role":"user","content":"Hello"}}"#,
//! )?)?;
//!
//! let resumed = store.session(&session.metadata().id)?;
//! let path = resumed.path_to_root_or_compaction(resumed.leaf_id()?.as_ref())?;
//! assert_eq!(path[0].id().to_string(), "a");
//! assert_eq!(resumed.session_stats()?.message_count, 1);
//! # Ok::<(), pi_session_sqlite::Error>(())
//! ```
//!
//! # Where to look
//!
//! - The steps of a request: `Session::attach`, `take`, `take_in_turn`, `append_in_run` and `note`.
//! - Taking a session for other work: `Journal::claim`, `claim_in_turn`, `wait_for_claim` and `release`.
//! - Recovery: `Session::status`, `plan_recovery`, `append_results` and `valid_request`.
//! - Unfinished runs: `Store::runs` and `due_runs`; `Session::resume`, `conclude` and `cancel`. To hear of a cancel,
//!   start a run with `StartGuardedRun`, and watch its `is_cancelled`.
//! - Streaming, approvals and repeats: `Session::add_deltas`, `follow` and `take_for_request`;
//!   `Journal::seek_approval` and `Store::approvals`.
//! - Appends: `Session::append` goes behind the newest leaf, `append_with_transitions` adds to the journal, and
//!   `Store::append_together` is one commit for many sessions.
//! - Users and their spend: `Store::scope`, `MetadataFilter`, and `Store::update`, `usage`, `prune` and `delete`.
//! - Edits and compaction: `Session::rewind`, `rewind_response`, `children`, `history`, `plan_compaction` and
//!   `replace_history`.
//! - Erasing and copying: `Store::redact`, `Session::redact` and `Store::copy_to`. `AbortHandle` stops long work.

#![cfg_attr(
    not(feature = "node"),
    allow(dead_code, reason = "some calls serve only the drop-in or PostgreSQL")
)]

mod base;
mod engine;
mod jsonl;
mod model;
#[cfg(feature = "node")]
mod node;
#[cfg(feature = "postgres")]
mod postgres;
mod sqlite;
mod store;

pub use base::{AbortHandle, Error, ErrorKind, Json, OnProgress, Progress, Result, Text};
pub use model::journal;
pub use model::{
    CheckReport, Compaction, CompactionLimits, CompactionPlan, ConnectOptions, ContextMessage, CopyOptions,
    CopyReport, Cursor, DeleteOptions, Delta, DeltaKind, Dialect, Durability, Entry, EventFilter,
    ExportOptions, Exported, Failed, ForkOptions, Grouping, Hit, ImportOptions, ImportReport, Imported,
    JournalMode, ListOptions, Metadata, MetadataFilter, NewSession, OnConflict, Only, Optimized, Position,
    Problem, PruneOptions, RecoveryOptions, RedactOptions, Redacted, Roles, SearchOptions, SessionMatch,
    SessionSearchOptions, SessionUpdate, Settings, Skipped, Stats, StoreOptions, Summary, Unchanged,
    Uncopied, Unreadable, UsageOptions, UsageRow, Verdict, Warning,
};
pub use store::{
    Appended, Approval, Attached, Claim, Conclusion, Followed, Journal, OpenCall, PendingOptions, Permit,
    PlannedCall, RecoveryPlan, Repeat, RunsOptions, Scope, Session, SessionStorage, Status, Store, Taken,
    UnfinishedRun, Update,
};
