//! A crash-safe, searchable session store for the pi agent harness, on SQLite.
//!
//! A session is an append-only tree of JSON entries. A [`Store`] holds many, and each [`Session`]
//! answers as pi's own JSONL store does. Calls block. Turn off the default `node` feature to use the
//! crate without the Node binding. Build a struct of options with `..Default::default()`, since a later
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

#![cfg_attr(not(feature = "node"), allow(dead_code, reason = "some calls serve only the drop-in"))]

mod context;
mod cursor;
mod entry;
mod error;
mod files;
mod header;
pub mod journal;
mod json;
mod jsonl;
#[cfg(feature = "node")]
mod node;
mod options;
mod presence;
mod progress;
mod search;
mod settings;
mod spend;
mod sqlite;
mod state;
mod stats;
mod storage;
mod text;
mod time;
mod tree;

pub use context::{Compaction, ContextMessage};
pub use cursor::Cursor;
pub use entry::Entry;
pub use error::{Error, ErrorKind, Result};
pub use header::{Metadata, NewSession};
pub use json::Json;
pub use jsonl::Warning;
pub use options::{Durability, JournalMode, OnConflict, StoreOptions};
pub use progress::{OnProgress, Progress};
pub use settings::Settings;
pub use sqlite::{
    Appended, CheckReport, Dialect, EventFilter, ExportOptions, Exported, Failed, ForkOptions, Grouping, Hit,
    ImportOptions, ImportReport, Imported, Journal, ListOptions, Optimized, Problem, SearchOptions, Session,
    Store, Summary, Unchanged, Unreadable, UsageOptions, UsageRow,
};
pub use stats::Stats;
pub use storage::SessionStorage;
pub use text::Text;
pub use tree::Position;
