//! What entries cost, by time and model.

use std::collections::BTreeMap;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::charges;
use super::entry::Entry;
use super::identity::{Fingerprint, fingerprint, written_tail};
use super::stats::Spend;
use crate::base::{Micros, Text, time};

/// In every time zone, a day starts on a quarter of an hour.
const QUARTER_HOUR: Micros = 900 * time::SECOND;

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
    fn of(entry: &Entry) -> Self {
        let time = entry.time().unwrap_or_default();
        Self {
            entries: 1,
            earliest: time,
            latest: time,
            models: charges::of_entry(entry, entry.message().as_ref()),
        }
    }

    /// The spend that an earlier format kept of a deleted session may have one.
    pub fn has_negative_price(&self) -> bool {
        self.models.iter().any(|(_, spend)| spend.stats.cost_total < 0.0)
    }

    /// For the tally of one entry.
    pub fn without_negative_price(mut self) -> Self {
        for (_, spend) in self.models.iter_mut().filter(|(_, spend)| spend.stats.cost_total < 0.0) {
            (spend.stats.cost_total, spend.unpriced) = (0.0, 1);
        }
        self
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
