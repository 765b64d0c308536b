//! The PostgreSQL engine. `docs/postgresql.md` has its design.
//!
//! A connection keeps no state, and no lock is held while the server waits for it: every write is one statement.

mod activity;
mod attempts;
mod catalog;
mod commit;
mod connection;
mod draft;
mod imports;
mod known;
mod open;
mod rewrite;
mod session;
mod snapshot;
mod survey;
mod tables;
mod upkeep;

pub(crate) use open::connect;
