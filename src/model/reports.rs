//! What the calls on a store return.

use serde::Serialize;

use super::header::Metadata;
use super::stats::Stats;
use crate::base::Text;
use crate::base::json::number;

/// What a resume picker shows.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
#[cfg_attr(feature = "node", derive(ts_rs::TS), ts(optional_fields))]
pub struct Summary {
    /// What the session was created with.
    #[serde(flatten)]
    pub metadata: Metadata,
    /// Its name, or else the title it was imported with.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<Text>,
    /// The first 500 characters of the request in the first user message on its current branch, as a model may see that.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub first_message: Option<Text>,
    /// When it was last written; for an import, the time of its last entry.
    pub updated_at: Text,
    /// How many entries it has.
    pub entry_count: u32,
    /// What its entries have cost, read as [`Store::usage`](crate::Store::usage) reads them. For a fork that includes what it inherits.
    pub stats: Stats,
    /// Whether it is a storage of pi-durable.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    #[cfg_attr(feature = "node", ts(as = "Option<bool>"))]
    pub durable: bool,
    /// Where the next page starts.
    pub cursor: String,
}

/// An entry that matches.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
#[cfg_attr(feature = "node", derive(ts_rs::TS))]
pub struct Hit {
    /// Of the sessions that share the entry and pass the filters, the one that had it first.
    pub session_id: Text,
    /// That session's directory.
    pub cwd: Text,
    /// The entry.
    pub entry_id: Text,
    /// A message's role, or else the entry's type.
    pub role: Text,
    /// The entry's `timestamp`.
    pub timestamp: Text,
    /// The text around the first match, on one line.
    pub snippet: String,
    /// Higher is better. Comparable only within one search.
    pub score: f64,
    /// Whether it is off that session's current branch, as after a rewind.
    pub abandoned: bool,
}

/// A session that has some of a question's words.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
#[cfg_attr(feature = "node", derive(ts_rs::TS))]
pub struct SessionMatch {
    /// The session.
    #[serde(flatten)]
    pub summary: Summary,
    /// Higher is better. Comparable only within one search.
    pub score: f64,
    /// Up to three of its entries, best first. There is none if only its name matches.
    pub hits: Vec<Hit>,
}

/// One row of a usage report.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
#[cfg_attr(feature = "node", derive(ts_rs::TS), ts(optional_fields))]
pub struct UsageRow {
    /// The day, week, month, model, directory, project or session id.
    pub key: Text,
    /// By session, its name or else its first message, unless it is deleted or removed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub title: Option<Text>,
    /// How many responses have no price that can be believed. They add their tokens, and nothing to the cost.
    pub unpriced: u64,
    /// Its totals.
    #[serde(flatten)]
    pub stats: Stats,
    /// Input tokens that were neither read from the cache nor written to it.
    #[serde(with = "number")]
    #[cfg_attr(feature = "node", ts(type = "number | string"))]
    pub input: f64,
    /// Output tokens.
    #[serde(with = "number")]
    #[cfg_attr(feature = "node", ts(type = "number | string"))]
    pub output: f64,
    /// Tokens read from the cache.
    #[serde(with = "number")]
    #[cfg_attr(feature = "node", ts(type = "number | string"))]
    pub cache_read: f64,
    /// Tokens written to the cache.
    #[serde(with = "number")]
    #[cfg_attr(feature = "node", ts(type = "number | string"))]
    pub cache_write: f64,
}

/// A finished export.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
#[cfg_attr(feature = "node", derive(ts_rs::TS))]
pub struct Exported {
    /// The session.
    pub id: Text,
    /// The file's absolute path.
    pub file: String,
    /// How many entries the session had.
    pub entries: u32,
}

/// What [`Store::check`](crate::Store::check) found.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
#[cfg_attr(feature = "node", derive(ts_rs::TS))]
pub struct CheckReport {
    /// Whether no problem is left.
    pub ok: bool,
    /// How many sessions were checked.
    pub sessions: u32,
    /// How many entries passed their checksum, shared ones once for each session.
    pub entries: u64,
    /// Everything that was wrong.
    pub problems: Vec<Problem>,
}

/// Something wrong with a store.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
#[cfg_attr(feature = "node", derive(ts_rs::TS), ts(optional_fields))]
pub struct Problem {
    /// The session it affects, if it is only one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub session_id: Option<Text>,
    /// What is wrong.
    pub message: String,
    /// Whether it has been put right.
    pub repaired: bool,
}

/// What a redaction has changed.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
#[cfg_attr(feature = "node", derive(ts_rs::TS))]
pub struct Redacted {
    /// How many sessions, also if only in their name or journal.
    pub sessions: u64,
    /// How many entries. One that forks share counts once.
    pub entries: u64,
}

/// The size of a store's files around [`Store::optimize`](crate::Store::optimize).
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
#[cfg_attr(feature = "node", derive(ts_rs::TS))]
pub struct Optimized {
    /// Before.
    pub bytes_before: u64,
    /// After.
    pub bytes_after: u64,
}

/// What became of each session of a copy.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
#[cfg_attr(feature = "node", derive(ts_rs::TS))]
pub struct CopyReport {
    /// Those that are new in the target.
    pub copied: Vec<Text>,
    /// Those that it had already, just as they are.
    pub unchanged: Vec<Text>,
    /// Those that were not copied.
    pub failed: Vec<Uncopied>,
}

/// A session that was not copied.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
#[cfg_attr(feature = "node", derive(ts_rs::TS))]
pub struct Uncopied {
    /// Its id.
    pub id: Text,
    /// Why not.
    pub message: String,
}
