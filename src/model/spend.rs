//! What entries cost, by time and model.

use std::collections::BTreeMap;
use std::ops::{AddAssign, Range};

use serde::{Deserialize, Serialize};

use super::entry::Entry;
use super::identity::{Fingerprint, fingerprint, written_tail};
use super::stats::Stats;
use crate::base::json::number;
use crate::base::{Micros, Object, Text, time};

/// In every time zone, a day starts on a quarter of an hour.
const QUARTER_HOUR: Micros = 900 * time::SECOND;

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
}

impl Spend {
    fn of_usage(usage: Option<Object<&str>>) -> Option<Self> {
        let [input, output, cache_write] =
            ["input", "output", "cacheWrite"].map(|key| usage.as_ref()?.number(key));
        Some(Self {
            stats: Stats::of_usage(usage)?,
            input: input?,
            output: output?,
            cache_write: cache_write?,
        })
    }
}

impl AddAssign for Spend {
    fn add_assign(&mut self, other: Self) {
        self.stats += other.stats;
        self.input += other.input;
        self.output += other.output;
        self.cache_write += other.cache_write;
    }
}

/// The spend of consecutive entries from one quarter of an hour.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Tally {
    pub entries: u32,
    pub earliest: Micros,
    pub latest: Micros,
    /// By `provider/model`; none for entries that name no model.
    pub models: Vec<(Option<Text>, Spend)>,
}

/// One entry's tally.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct EntrySpend {
    pub tally: Tally,
    pub fingerprint: Fingerprint,
}

impl EntrySpend {
    /// For entries in append order. The copies in a written-out tail count as nothing.
    pub fn of_each(entries: &[&Entry]) -> Vec<Self> {
        let mut each: Vec<Self> = Vec::with_capacity(entries.len());
        for (at, entry) in entries.iter().enumerate() {
            let copies = written_tail::length(entry, entries[..at].iter().rev().map(|earlier| earlier.id()));
            each[at - copies..].iter_mut().for_each(|copy| copy.tally.models.clear());
            let mut spend = Self { tally: Tally::of(entry), fingerprint: fingerprint(entry) };
            if !entry.is_paid() {
                // It must not make the version that counts look like a repeat.
                (spend.tally.models, spend.fingerprint) = (Vec::new(), !spend.fingerprint);
            }
            each.push(spend);
        }
        each
    }
}

impl Tally {
    /// Counts as the `pi` command does: the harness's spend, `usage` entries and tool results' usage.
    fn of(entry: &Entry) -> Self {
        let (message, fields) = (entry.message(), entry.fields());
        let (usage, model) = match (entry.kind().escaped(), &message) {
            (_, Some(message)) => {
                let is_paid = message.is("role", "assistant") || message.is("role", "toolResult");
                (message.object("usage").filter(|_| is_paid), model_of(message))
            }
            ("usage", _) => (fields.object("usage"), model_of(fields)),
            ("compaction" | "branch_summary", _) => (fields.object("usage"), None),
            _ => (None, None),
        };
        let mut spend = Spend::of_usage(usage).unwrap_or_default();
        spend.stats.message_count = entry.is("message").into();
        let time = entry.time().unwrap_or_default();
        let models = if spend == Spend::default() { Vec::new() } else { vec![(model, spend)] };
        Self { entries: 1, earliest: time, latest: time, models }
    }

    pub fn sum(each: &[EntrySpend]) -> Self {
        let tallies = || each.iter().map(|entry| &entry.tally);
        let mut models: BTreeMap<&Option<Text>, Spend> = BTreeMap::new();
        for (model, spend) in tallies().flat_map(|tally| &tally.models) {
            *models.entry(model).or_default() += *spend;
        }
        Self {
            entries: tallies().map(|tally| tally.entries).sum(),
            earliest: tallies().map(|tally| tally.earliest).min().unwrap_or_default(),
            latest: tallies().map(|tally| tally.latest).max().unwrap_or_default(),
            models: models.into_iter().map(|(model, spend)| (model.clone(), spend)).collect(),
        }
    }

    /// Whether `period` holds some of the entries, but perhaps not all.
    pub fn is_split_by(&self, period: &Range<Micros>) -> bool {
        [period.start, period.end].iter().any(|&edge| self.earliest < edge && edge <= self.latest)
    }

    /// The number of its quarter of an hour.
    pub fn slot(&self) -> i64 {
        self.earliest.div_euclid(QUARTER_HOUR)
    }
}

/// The model that answered, which a router may have chosen in place of the one that was asked.
fn model_of(fields: &Object<impl AsRef<str>>) -> Option<Text> {
    let model = fields.nonempty_text("responseModel").or_else(|| fields.text("model"))?;
    Some(
        fields
            .text("provider")
            .map_or_else(|| model.clone(), |provider| model.between(&format!("{provider}/"), "")),
    )
}
