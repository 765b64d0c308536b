//! Redacting a text, or the whole of an entry.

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
