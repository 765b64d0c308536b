//! Runs that outlive their request and their process: finding, resuming, cancelling and following them.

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
