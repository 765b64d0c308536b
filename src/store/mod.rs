//! The public handles, [`Store`], [`Scope`], [`Session`] and [`Journal`], and every rule about what they do.
//!
//! They reach storage only through the traits in `engine`. `open.rs` is the one file that names an engine.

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
