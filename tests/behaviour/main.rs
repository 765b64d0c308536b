//! What a store does, whatever its engine. Every test runs on each one in `engines.rs`.
#![allow(clippy::unwrap_used)]

mod batches;
mod chats;
mod claims;
mod engines;
mod journal_replay;
mod late_appends;
mod long_paths;
mod periods;
mod recovery;
mod replay_parity;
mod requests;
mod runs;
mod scopes;
mod steps;
#[path = "../support/mod.rs"]
pub mod support;
