//! The SQLite engine. Every SQL statement and every rusqlite type stays in this folder.
//!
//! The files here implement the engine's traits on `Database`. Each folder uses only those after it:
//! `upkeep`, `tables`, `connection`, `encoding`. `docs/format.md` describes what is stored.

mod activity;
mod catalog;
mod commit;
mod connection;
mod draft;
mod encoding;
mod imports;
mod open;
mod rewrite;
mod session;
mod snapshot;
mod survey;
mod tables;
mod upkeep;

pub(crate) use connection::database_file::is_database;
#[cfg(feature = "node")]
pub(crate) use connection::pool::close_idle_connections;
pub(crate) use open::{create_single, open};
