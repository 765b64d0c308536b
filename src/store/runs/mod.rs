//! Runs that outlive their request and their process: finding, resuming, cancelling and following them.
//!
//! 1. Every write passes `consequences.rs`. If a run ends with its prompt unanswered (`standing.rs`), the same commit
//!    leaves the session's one record `Unfinished`. A run whose owner has died is on a list already, as an open one.
//! 2. A worker (`lib/store/worker.ts`) polls those lists. Its *attempt* (`resume.rs`) keeps other workers away, and
//!    the handler's runs take the session as any do.
//! 3. A cancel marks the live run, and denies its calls. `lib/native/cancel-watch.ts` polls for that mark, but not in
//!    a run's first 300 ms, so a short request costs nothing more.
//! 4. `lib/native/delta-writer.ts` stores all of a store's deltas in one commit, past the sessions' queues. One poll
//!    fetches them for all followers, and each reads its session (`follow.rs`) only when that has new entries or
//!    transitions.

mod cancel;
mod cursor;
mod follow;
mod inbox;
mod list;
mod resume;

#[cfg(feature = "node")]
pub(crate) use follow::Polled;
pub use follow::{Followed, Update};
pub use inbox::Approval;
pub use list::{PendingOptions, RunsOptions, UnfinishedRun};
pub use resume::Conclusion;
