//! Counts of messages, tokens and cost.

use std::ops::AddAssign;

use serde::{Deserialize, Serialize};

use super::entry::Entry;
use crate::base::Object;
use crate::base::json::number;

pub(super) const KINDS_OF_TOKEN: [&str; 4] = ["input", "output", "cacheRead", "cacheWrite"];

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

    /// None unless every field is a number.
    pub(super) fn of_usage(usage: Option<Object<&str>>) -> Option<Self> {
        let usage = usage?;
        let [input, output, read, written] = KINDS_OF_TOKEN.map(|kind| usage.number(kind));
        Some(
            Spend::new([input?, output?, read?, written?], Some(usage.object("cost")?.number("total")?))
                .stats,
        )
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

/// The harness's totals, and the kinds of tokens that they do not tell apart.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Spend {
    pub stats: Stats,
    #[serde(with = "number")]
    pub input: f64,
    #[serde(with = "number")]
    pub output: f64,
    #[serde(with = "number", rename = "cacheWrite")]
    pub cache_write: f64,
    /// How many responses have no price that can be believed.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub unpriced: u64,
}

#[expect(clippy::trivially_copy_pass_by_ref, reason = "serde passes a reference")]
fn is_zero(count: &u64) -> bool {
    *count == 0
}

impl Spend {
    /// Of one response. The order of additions is the harness's.
    pub(super) fn new([input, output, read, written]: [f64; 4], price: Option<f64>) -> Self {
        let stats = Stats {
            message_count: 0,
            cached_tokens: read,
            uncached_tokens: input + written,
            total_tokens: input + output + read + written,
            cost_total: price.unwrap_or_default(),
        };
        Self { stats, input, output, cache_write: written, unpriced: price.is_none().into() }
    }

    pub(super) fn tokens(&self) -> [f64; 4] {
        [self.input, self.output, self.stats.cached_tokens, self.cache_write]
    }
}

impl AddAssign for Spend {
    fn add_assign(&mut self, other: Self) {
        self.stats += other.stats;
        self.input += other.input;
        self.output += other.output;
        self.cache_write += other.cache_write;
        self.unpriced += other.unpriced;
    }
}
