//! What entries cost, by day and model.

use std::collections::BTreeMap;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::entry::Entry;
use super::stats::Stats;
use crate::base::{DAY, Micros, Object, Text};

/// The spend of consecutive entries that fall on one day.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Tally {
    pub entries: u32,
    pub earliest: Micros,
    pub latest: Micros,
    /// By `provider/model`; none for entries that name no model.
    pub models: Vec<(Option<Text>, Stats)>,
}

impl Tally {
    /// Counts as the `pi` command does: the harness's spend, `usage` entries and tool results' usage.
    pub fn of(entry: &Entry) -> Self {
        let message = entry.message();
        let mut stats = Stats::of_entry(entry, message.as_ref());
        let mut model = message.as_ref().and_then(model_of);
        if entry.is("usage") {
            stats += Stats::of_usage(entry.fields().object("usage")).unwrap_or_default();
            model = model_of(entry.fields());
        } else if let Some(result) = message.filter(|message| message.is("role", "toolResult")) {
            stats += Stats::of_usage(result.object("usage")).unwrap_or_default();
        }
        let time = entry.time().unwrap_or_default();
        let models = if stats == Stats::default() { Vec::new() } else { vec![(model, stats)] };
        Self { entries: 1, earliest: time, latest: time, models }
    }

    /// Whether `period` holds some of the entries, but perhaps not all.
    pub fn is_split_by(&self, period: &Range<Micros>) -> bool {
        [period.start, period.end].iter().any(|&edge| self.earliest < edge && edge <= self.latest)
    }

    pub fn shares_day_with(&self, other: &Self) -> bool {
        self.earliest.div_euclid(DAY) == other.earliest.div_euclid(DAY)
    }

    pub fn absorb(&mut self, next: Self) {
        self.entries += next.entries;
        self.earliest = self.earliest.min(next.earliest);
        self.latest = self.latest.max(next.latest);
        let mut models: BTreeMap<_, _> = self.models.drain(..).collect();
        for (model, stats) in next.models {
            *models.entry(model).or_default() += stats;
        }
        self.models.extend(models);
    }
}

fn model_of(fields: &Object<impl AsRef<str>>) -> Option<Text> {
    let model = fields.text("model")?;
    Some(
        fields
            .text("provider")
            .map_or_else(|| model.clone(), |provider| model.between(&format!("{provider}/"), "")),
    )
}
