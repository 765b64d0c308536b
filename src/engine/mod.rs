//! What the store asks of a database. An *engine* implements these traits, and holds no session rule: it
//! returns facts, and stores what the store has decided. `tests/seam/` holds each engine to this.
//!
//! These hold for every method:
//!
//! - **Threads.** Calls block, and any number of threads and processes may make them at once.
//! - **Atomicity.** A write is stored whole or not at all. Once it has returned, it survives what
//!   [`Durability`](crate::Durability) promises, and every later read by anyone sees it.
//! - **Locking.** No lock is held between calls, or while a progress listener runs. A call that is kept
//!   waiting for longer than its [`WaitPolicy`] allows fails as `Busy`, having changed nothing. If an
//!   engine cannot find out whether a write was stored, it fails as `Io` and says so.
//! - **Aborting.** A call fails as `Aborted` soon after `abort::is_requested` turns true on its thread.
//! - **Damage.** Bytes that are not those stored give `Corrupt`, never a wrong answer.
//! - **Refusals.** On a read-only store a write fails as `ReadOnly`. After [`Catalog::close`], every call
//!   fails as `Closed`. Dropping an engine without closing it loses nothing.

mod activity;
mod caches;
mod catalog;
mod change;
mod draft;
mod imports;
mod journal;
mod maintenance;
pub(crate) mod position;
mod record;
mod rewrite;
mod session;
mod sharing;
mod spend;
mod supertrait;
mod survey;

pub(crate) use activity::{Activity, ListPlace, News, Pending, PendingQuery, SessionTag};
pub(crate) use caches::{Cache, ProfileRow, Step};
pub(crate) use catalog::{Catalog, EngineInfo, ListQuery, ListedSession, PlanRemoval, Presence};
pub(crate) use change::{Append, Change, HostValueChange, ImportChange, Revision};
pub(crate) use draft::{Belongings, Draft, Publication, source_was_redacted};
pub(crate) use imports::{ImportCursor, Imports, Source, SourceQuery, SourceRecord, Tie};
pub(crate) use journal::{JournalSnapshot, Owner};
pub(crate) use maintenance::{Inspection, Maintenance};
pub(crate) use record::{SessionKey, SessionRecord, SessionRef};
pub(crate) use rewrite::{PlanRewrite, Rewrite, Rewriting, Rewritten, RewrittenSession};
pub(crate) use session::{Commit, OpenedSession, Reach, SessionAccess, Snapshot, WaitPolicy};
pub(crate) use sharing::{EntryMap, Holder, Holding, SharedRange};
pub(crate) use spend::{DeletedSession, Group, KEPT_SPEND, Payer, Removal};
pub(crate) use supertrait::Engine;
pub(crate) use survey::{Consistency, Copies, Provenance, Survey, TakeEntry, TakeScores, Which, Within};

#[cfg(test)]
#[path = "../../tests/seam/suite.rs"]
mod tests;
