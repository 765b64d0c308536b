//! Redacting a text, or the whole of an entry.
//!
//! 1. `model/redaction/` says what becomes of one entry or journal value.
//! 2. The entries are found by reading them all (`text.rs`), or through the index of copies (`entry.rs`). Hashes of
//!    the text are stored first. Imports obey them from then on, as do writes that were under way (`echoes.rs`).
//! 3. `reach.rs` decides which of the sessions that share an entry lose the text, and `rewrite.rs` plans one atomic
//!    step. Each of those sessions begins a new *edition*.
//! 4. Every reply has the edition. When it changes, a handle drops its cached path, and an agent reads its context
//!    again.

mod asides;
mod derived;
mod entry;
mod items;
mod job;
mod reach;
mod rewrite;
mod text;
mod traces;

#[cfg(feature = "node")]
pub(crate) use {job::Findings, traces::Aside};
