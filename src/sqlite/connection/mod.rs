//! Connections and transactions: opening the file, locks, waiting, and the write-ahead log (WAL).

mod background;
mod database;
pub(crate) mod database_file;
mod errors;
#[cfg(all(
    any(target_os = "linux", target_os = "macos"),
    any(target_arch = "x86_64", target_arch = "aarch64")
))]
mod file_locks;
mod group;
mod heartbeat;
mod migrated_copy;
mod owner_lock;
pub(crate) mod pool;
pub(crate) mod restores;
pub(crate) mod schema;
pub(crate) mod scrub;
mod setup;
mod single;
mod transaction;
pub(crate) mod waiting;
mod wal_gauge;

pub(crate) use background::Task;
pub(crate) use database::{AfterCheckpoint, Database, Hooks};
pub(crate) use database_file::SIDE_FILES;
pub(crate) use errors::busy;
pub(crate) use owner_lock::{OwnerLock, OwnerLocks};
pub(crate) use transaction::Transaction;
