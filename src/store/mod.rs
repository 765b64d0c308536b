//! The public handles, [`Store`], [`Scope`], [`Session`] and [`Journal`], and every rule about what they do.
//!
//! They reach storage only through the traits in `engine`. `open.rs` is the one file that names an engine.
//!
//! # Whose an entry is
//!
//! Forks share entries, so searches, reports and deletes must agree on that. Each rule is one file, and works on a
//! `Survey`: `holders.rs` says which one session a shared entry counts for, `ledger.rs` who is charged, and
//! `deletion.rs` what a delete leaves behind.
//!
//! 1. A search catches the index up (`catch_up.rs`), and walks the matches that it covers (`walk.rs`, `coverage.rs`).
//!    `search.rs` confirms each by reading the entry, and `search_sessions.rs` ranks sessions from what `evidence.rs`
//!    gathers.
//! 2. `usage.rs` catches the tallies up, and adds up the ledger's charges by key.
//! 3. A delete hides the session in one transaction. The engine then clears away, in short ones, the entries that no
//!    session has.
//!
//! # Who sees what
//!
//! `model/visibility.rs` alone decides what a model may see, and searches ask it through `screen.rs`. `scope.rs` has
//! every call that a scope can make: one that is not written out there does not exist for a scope.
//!
//! # Words
//!
//! - *Seq*: an entry's place in its session's append order. *Log*: the entries that a session stored itself.
//! - *State*: what is computed from the entries and stored beside them. *Hint*: a part of it that spares a list or
//!   search some reading, and may be unknown.
//! - *Snapshot*: a session at one moment. *Change*: a write prepared from it. *Survey*: a read of many sessions.
//! - *Transition*: one change to the journal. *Note*: one on which nothing acts, so that it can wait for the next
//!   write. *Notice*: what followers are told of one.
//! - *Verdict*: what recovery is to do about an open tool call.
//! - *Draft*: a fork or import that nobody sees until it is published. *Owner*: the handle behind a run or a draft, of
//!   which others can tell whether it is alive. *Fence*: a write's check of its lease.
//! - *Fingerprint*: a hash of an entry's time and content, without its ids.
//! - *Tally*: the cost of a run of entries, by model. *Payer*: the session that stored them, deleted or not.

mod append;
mod appender;
mod approval;
mod branches;
mod builder;
mod by_file;
mod catch_up;
mod check;
mod claim;
mod consequences;
mod copy;
mod coverage;
mod crowd;
mod delete;
mod deletion;
mod durable;
mod echoes;
mod evidence;
mod export;
mod folder;
mod fork;
mod hints;
mod holders;
mod import;
mod journal;
mod ledger;
mod list;
mod lookup;
mod losses;
mod notes;
pub(crate) mod open;
mod permit;
mod placement;
mod project;
mod read;
mod recording;
mod recovery;
mod redaction;
mod removed;
mod repeats;
mod repo;
mod request;
mod resume;
mod rewind;
mod runs;
mod scope;
mod screen;
mod search;
mod search_sessions;
mod session;
mod standing;
mod steps;
mod storage;
mod store_handle;
mod tallies;
mod update;
mod usage;
mod walk;

pub use appender::Appended;
pub use claim::Claim;
pub use journal::Journal;
pub use permit::Permit;
pub use recovery::{OpenCall, PlannedCall, RecoveryPlan, Status};
pub use runs::{Approval, Conclusion, Followed, PendingOptions, RunsOptions, UnfinishedRun, Update};
pub use scope::Scope;
pub use session::Session;
pub use steps::{Attached, Repeat, Taken};
pub use storage::SessionStorage;
pub use store_handle::Store;
#[cfg(feature = "node")]
pub(crate) use {
    append::Terms,
    appender::Link,
    claim::{Manners, RunKind},
    durable::{Held, StorageCommit, StorageEnd},
    import::{SyncOptions, SyncReport},
    notes::Step,
    placement::Placement,
    redaction::{Aside, Findings},
    repo::FileStatus,
    runs::Polled,
    steps::Landing,
};
