//! The PostgreSQL engine. Its migrations describe each table.
//!
//! A connection keeps no state, and no lock is held while the server waits for it: every write is one statement.
//!
//! Each session has a row in `heads` with a version. A handle prepares a write from the version that it last saw, and
//! the write takes effect only if that is still the version. One that keeps being overtaken reserves the row for a
//! moment, by the server's clock. The row also names its writer, and the next writer keeps that in `receipts` for a
//! day, which is how a lost answer is found again.
//!
//! A server that has lost writes gives out keys and versions again. So a session and each of its versions also have a
//! random number, and every statement of a handle checks one of them. Work of several statements checks in each what
//! it rests on.
//!
//! Entries are rows of bytes, since `jsonb` refuses NUL and lone surrogates, and reorders keys. Search uses a GIN
//! index of the same tokens as on SQLite, and the same ranking, though scores can differ slightly after a delete.
//! Followers, cancels and workers poll, since `LISTEN` does not pass a pooler.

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
