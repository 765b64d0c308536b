//! How a store is opened.

use std::time::Duration;

use serde::Deserialize;

use crate::base::Text;

/// How to open a store.
#[derive(Debug, Clone, Deserialize)]
#[serde(rename_all = "camelCase", default)]
#[cfg_attr(feature = "node", derive(ts_rs::TS))]
pub struct StoreOptions {
    /// What a finished write survives.
    pub durability: Durability,
    /// What an append does when another handle has appended since this one last looked.
    pub on_conflict: OnConflict,
    /// Refuse every write.
    pub read_only: bool,
    /// Create the database if there is none. On by default.
    pub create: bool,
    /// Bring a store of an older format up to date. On by default. If it is off, such a file is opened read-only, and on a
    /// server such a schema is refused and none is created.
    pub migrate: bool,
    /// How long to wait for a locked database. 30 seconds by default.
    pub busy_timeout_ms: u32,
    /// Which of SQLite's journals to use.
    pub journal_mode: JournalMode,
}

impl Default for StoreOptions {
    fn default() -> Self {
        Self {
            durability: Durability::Auto,
            on_conflict: OnConflict::Follow,
            read_only: false,
            create: true,
            migrate: true,
            busy_timeout_ms: 30_000,
            journal_mode: JournalMode::Auto,
        }
    }
}

impl StoreOptions {
    pub(crate) fn busy_timeout(&self) -> Duration {
        Duration::from_millis(self.busy_timeout_ms.into())
    }
}

/// What a finished write survives.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
#[cfg_attr(feature = "node", derive(ts_rs::TS))]
pub enum Durability {
    /// On SQLite a power cut, as with [`Durability::Power`]. On PostgreSQL the server's settings decide.
    Auto,
    /// The death of the process. A power cut may undo the last writes, each as a whole.
    Process,
    /// A power cut too: every write is synced to the disk first. A server that does not sync is refused.
    Power,
}

/// What an append does when another handle has appended since this one last looked.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
#[cfg_attr(feature = "node", derive(ts_rs::TS))]
pub enum OnConflict {
    /// Go behind what the other has added, or fail if the entry would be wrong there.
    Follow,
    /// Go on from this handle's own leaf, which leaves two branches.
    Branch,
    /// Fail until the handle is refreshed.
    Reject,
}

/// Which of SQLite's journals to use.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
#[cfg_attr(feature = "node", derive(ts_rs::TS))]
pub enum JournalMode {
    /// The write-ahead log, unless the store is or has been on a network file system.
    Auto,
    /// The write-ahead log. Every process must be on one machine.
    Wal,
    /// The rollback journal, which is slower and needs only working file locks.
    Rollback,
}

/// How to use a PostgreSQL server.
#[derive(Debug, Clone, Deserialize)]
#[serde(rename_all = "camelCase", default)]
#[cfg_attr(feature = "node", derive(ts_rs::TS))]
pub struct ConnectOptions {
    /// The schema that holds the store. By default the URL's `schema`, or else `pi_sessions`.
    pub schema: Option<Text>,
    /// How many connections calls may use at once, 10 by default. One more renews leases.
    pub max_connections: u32,
    /// How long a run outlives the last sign of life from its process. 15 seconds by default.
    pub lease_ms: u32,
    /// PEM texts of authorities to trust wherever the system's are.
    pub root_certificates: Vec<String>,
}

impl Default for ConnectOptions {
    fn default() -> Self {
        Self { schema: None, max_connections: 10, lease_ms: 15_000, root_certificates: Vec::new() }
    }
}
