//! The engine's [`SearchIndex`](crate::engine::SearchIndex), on FTS5.

mod scope;
mod snapshot;
