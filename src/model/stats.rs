//! Counts of messages, tokens and cost.

use std::ops::AddAssign;

use serde::{Deserialize, Serialize};

use super::entry::Entry;
use crate::base::Object;
use crate::base::json::number;

/// The harness's `SessionStats`. Sums are floats because JavaScript's are.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
#[cfg_attr(feature = "node", derive(ts_rs::TS))]
pub struct Stats {
    /// Entries of type `message`.
    pub message_count: u64,
    /// Tokens read from the provider's cache.
    #[serde(with = "number")]
    #[cfg_attr(feature = "node", ts(type = "number | string"))]
    pub cached_tokens: f64,
    /// Input tokens and tokens written to the cache.
    #[serde(with = "number")]
    #[cfg_attr(feature = "node", ts(type = "number | string"))]
    pub uncached_tokens: f64,
    /// All input and output tokens.
    #[serde(with = "number")]
    #[cfg_attr(feature = "node", ts(type = "number | string"))]
    pub total_tokens: f64,
    /// The sum of `usage.cost.total`.
    #[serde(with = "number")]
    #[cfg_attr(feature = "node", ts(type = "number | string"))]
    pub cost_total: f64,
}

impl Stats {
    /// What the harness counts for an entry; `message` is the entry's own, already parsed.
    pub(crate) fn of_entry(entry: &Entry, message: Option<&Object<&str>>) -> Self {
        let usage = match message {
            Some(message) if message.is("role", "assistant") => message.object("usage"),
            _ if entry.is("compaction") || entry.is("branch_summary") => entry.fields().object("usage"),
            _ => None,
        };
        Self { message_count: entry.is("message").into(), ..Self::of_usage(usage).unwrap_or_default() }
    }

    /// None unless every field is a number. The order of additions is the harness's.
    pub(crate) fn of_usage(usage: Option<Object<&str>>) -> Option<Self> {
        let usage = usage?;
        let (input, output) = (usage.number("input")?, usage.number("output")?);
        let (read, written) = (usage.number("cacheRead")?, usage.number("cacheWrite")?);
        Some(Self {
            message_count: 0,
            cached_tokens: read,
            uncached_tokens: input + written,
            total_tokens: input + output + read + written,
            cost_total: usage.object("cost")?.number("total")?,
        })
    }
}

impl AddAssign for Stats {
    fn add_assign(&mut self, other: Self) {
        self.message_count += other.message_count;
        self.cached_tokens += other.cached_tokens;
        self.uncached_tokens += other.uncached_tokens;
        self.total_tokens += other.total_tokens;
        self.cost_total += other.cost_total;
    }
}
