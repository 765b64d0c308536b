//! Spend reports.

use std::collections::BTreeMap;

use super::store_handle::Store;
use crate::base::{Micros, OnProgress, Result, Text, time};
use crate::engine::Holder;
use crate::model::{Grouping, MetadataFilter, Stats, Tally, UsageOptions, UsageRow};

impl Store {
    /// Totals in the order of their keys. An entry that forks share counts once, for the session that had it first.
    pub fn usage(&self, options: UsageOptions, on_progress: OnProgress) -> Result<Vec<UsageRow>> {
        self.usage_where(&MetadataFilter::default(), options, on_progress)
    }

    /// Like [`Store::usage`], for what the sessions that match have paid, which is not what a fork inherits.
    pub fn usage_where(
        &self,
        metadata: &MetadataFilter,
        options: UsageOptions,
        on_progress: OnProgress,
    ) -> Result<Vec<UsageRow>> {
        let metadata = Some(metadata).filter(|filter| !filter.is_empty());
        let since = options.since.map_or(Micros::MIN, time::from_millis);
        let period = since..options.until.map_or(Micros::MAX, time::from_millis);
        // By model, the key is none for entries that name no model.
        let mut totals: BTreeMap<Option<Text>, Stats> = BTreeMap::new();
        let mut add = |holder: &Holder, tally: Tally| {
            if !period.contains(&tally.earliest) {
                return;
            }
            for (model, stats) in tally.models {
                let key = match options.by {
                    Grouping::Day => Some(time::day(tally.earliest)),
                    Grouping::Model => model,
                    Grouping::Cwd => Some(holder.cwd.clone()),
                    Grouping::Session => Some(holder.id.clone()),
                };
                *totals.entry(key).or_default() += stats;
            }
        };
        self.ask(|engine| engine.tallies(&period, metadata, on_progress, &mut add))?;
        let has_spend = |stats: &Stats| Stats { message_count: 0, ..*stats } != Stats::default();
        let mut rows: Vec<UsageRow> = totals
            .into_iter()
            .filter(|(key, stats)| key.is_some() || has_spend(stats))
            .map(|(key, stats)| UsageRow { key: key.unwrap_or_else(|| "unknown".into()), stats })
            .collect();
        rows.sort_by(|left, right| left.key.cmp(&right.key));
        Ok(rows)
    }
}
