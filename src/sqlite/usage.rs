//! Spend reports, from tallies that catch up when asked.

use std::collections::BTreeMap;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::logs::{self, Holding};
use super::position::{Key, Pos, gaps, pos};
use super::seal::Sealed;
use super::tx::Tx;
use super::{Store, chunks};
use crate::spend::Tally;
use crate::time::{self, Micros};
use crate::{Entry, Error, OnProgress, Result, Stats, Text};

/// What a usage report has a row for.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum Grouping {
    /// The day in UTC.
    #[default]
    Day,
    /// `provider/model`, or `unknown` for spend that names none.
    Model,
    /// The session's directory.
    Cwd,
    /// The session's id.
    Session,
}

/// What to report on. Times are in milliseconds since 1970, and compared with entries' timestamps.
#[derive(Debug, Clone, Copy, Default, Deserialize)]
#[serde(default)]
pub struct UsageOptions {
    /// What to have a row for.
    pub by: Grouping,
    /// The first moment included.
    pub since: Option<i64>,
    /// The first moment left out.
    pub until: Option<i64>,
}

/// One row of a usage report.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct UsageRow {
    /// The day, model, directory or session id.
    pub key: Text,
    /// Its totals.
    #[serde(flatten)]
    pub stats: Stats,
}

impl Store {
    /// Totals in the order of their keys. An entry that forks share counts once, for its first holder.
    pub fn usage(&self, options: UsageOptions, on_progress: OnProgress) -> Result<Vec<UsageRow>> {
        self.catch_up("tallied", on_progress, tally_page)?;
        let period = options.since.map_or(Micros::MIN, time::from_millis)
            ..options.until.map_or(Micros::MAX, time::from_millis);
        let mut report = Report { by: options.by, period, rows: BTreeMap::new() };
        self.read(|tx| {
            let logs: Vec<(Key, u32)> =
                tx.rows("SELECT key, length FROM logs WHERE length > 0", [], |row| {
                    Ok((row.get(0)?, row.get(1)?))
                })?;
            for (log, length) in logs {
                for holding in logs::first_holdings(tx, log)? {
                    let range = holding.range.start..holding.range.end.min(pos(log, length));
                    let blame = |error: Error| error.within(|| format!("session {}", holding.id));
                    report.add_range(tx, range, &holding).map_err(blame)?;
                }
            }
            Ok(())
        })?;
        let has_spend = |stats: &Stats| Stats { message_count: 0, ..*stats } != Stats::default();
        let rows = report.rows.into_iter().filter(|(key, stats)| key.is_some() || has_spend(stats));
        let mut rows: Vec<_> = rows
            .map(|(key, stats)| UsageRow { key: key.unwrap_or_else(|| "unknown".into()), stats })
            .collect();
        rows.sort_by(|left, right| left.key.cmp(&right.key));
        Ok(rows)
    }
}

fn tally_page(page: &[(Pos, Entry)]) -> impl FnOnce(&Tx) -> Result<()> + use<> {
    let mut tallies: Vec<(Pos, Tally)> = Vec::new();
    for (pos, entry) in page {
        let next = Tally::of(entry);
        match tallies.last_mut() {
            Some((start, tally))
                if *start + Pos::from(tally.entries) == *pos && tally.shares_day_with(&next) =>
            {
                tally.absorb(next);
            }
            _ => tallies.push((*pos, next)),
        }
    }
    move |tx| {
        tallies.iter().try_for_each(|(pos, tally)| {
            tx.run("INSERT OR REPLACE INTO spend VALUES (?1, ?2)", (pos, Sealed::new(tally, *pos)?)).map(drop)
        })
    }
}

struct Report {
    by: Grouping,
    period: Range<Micros>,
    rows: BTreeMap<Option<Text>, Stats>,
}

impl Report {
    /// Uses each tally that lies wholly in the range and on one side of the period, and reads the rest.
    fn add_range(&mut self, tx: &Tx, range: Range<Pos>, holder: &Holding) -> Result<()> {
        let mut settled = Vec::new();
        tx.each(
            "SELECT pos, tally FROM spend WHERE pos >= ?1 AND pos < ?2 ORDER BY pos",
            [range.start, range.end],
            |row| {
                let start: Pos = row.get(0)?;
                if let Ok(tally) = row.get::<_, Sealed>(1)?.open::<Tally>(start, "a tally") {
                    let end = start + Pos::from(tally.entries);
                    let is_split = [self.period.start, self.period.end]
                        .iter()
                        .any(|&edge| tally.earliest < edge && edge <= tally.latest);
                    if end <= range.end && !is_split {
                        self.add(tally, holder);
                        settled.push(start..end);
                    }
                }
                Ok(true)
            },
        )?;
        for mut rest in gaps(range, &settled) {
            while !rest.is_empty() {
                chunks::next_page(tx, &mut rest)?
                    .iter()
                    .for_each(|(_, entry)| self.add(Tally::of(entry), holder));
            }
        }
        Ok(())
    }

    fn add(&mut self, tally: Tally, holder: &Holding) {
        for (model, stats) in tally.models.into_iter().filter(|_| self.period.contains(&tally.earliest)) {
            let key = match self.by {
                Grouping::Day => Some(time::day(tally.earliest)),
                Grouping::Model => model,
                Grouping::Cwd => Some(holder.cwd.clone()),
                Grouping::Session => Some(holder.id.clone()),
            };
            *self.rows.entry(key).or_default() += stats;
        }
    }
}
