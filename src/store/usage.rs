//! Spend reports.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use super::folder::Folder;
use super::ledger::Ledger;
use super::store_handle::Store;
use super::{project, repeats};
use crate::base::dates::{self, Moment};
use crate::base::time::Calendar;
use crate::base::{Micros, OnProgress, Result, Text, time};
use crate::engine::position::log_of;
use crate::engine::{Cache, Consistency, Holder, Which};
use crate::model::{Grouping, ListOptions, Spend, Tally, UsageOptions, UsageRow, versions};

impl Store {
    /// Totals in the order of their keys. An entry that several sessions have counts once, for the one that had it first.
    pub fn usage(&self, options: &UsageOptions, on_progress: OnProgress) -> Result<Vec<UsageRow>> {
        let calendar = Calendar::of(options.time_zone.as_ref())?;
        let period = period_of(options, &calendar)?;
        let mut folder =
            options.cwd.as_ref().map(|cwd| Folder::new(cwd, options.follow_links, options.same_project));
        // By model, the key is none for entries that name no model.
        let mut totals: BTreeMap<Option<Text>, Spend> = BTreeMap::new();
        let mut projects: BTreeMap<Text, Text> = BTreeMap::new();
        let mut add = |holder: &Holder, tally: &Tally| {
            if folder.as_mut().is_some_and(|folder| !folder.is(&holder.cwd)) {
                return;
            }
            for (model, spend) in &tally.models {
                let key = match options.by {
                    Grouping::Day => Some(calendar.format(tally.earliest, "%F")),
                    Grouping::Week => Some(calendar.format(tally.earliest, "%G-W%V")),
                    Grouping::Month => Some(calendar.format(tally.earliest, "%Y-%m")),
                    Grouping::Model => model.clone(),
                    Grouping::Cwd => Some(holder.cwd.clone()),
                    Grouping::Project => {
                        Some(projects.entry(holder.cwd.clone()).or_insert_with_key(project::name_of).clone())
                    }
                    Grouping::Session => versions::session_of(&holder.id)
                        .filter(|_| holder.is_removed)
                        .or(Some(holder.id.clone())),
                };
                *totals.entry(key).or_default() += *spend;
            }
        };
        let metadata = options.metadata.as_ref();
        let which = metadata.map_or(Which::All, Which::Matching);
        // One user's tallies are mostly up to date, and their logs are then looked up only once.
        let mut report = |has_caught_up: bool| {
            self.survey(Consistency::OneMoment, |survey| {
                let holdings = survey.holdings(which)?;
                let logs: BTreeSet<_> = holdings.iter().map(|holding| log_of(holding.range.start)).collect();
                let logs = Vec::from_iter(logs);
                if !has_caught_up && !survey.behind(Cache::Tallies, Some(&logs))?.is_empty() {
                    return Ok(Some(logs));
                }
                each_payment(&Ledger::read(survey, which, holdings)?, &period, &mut add).map(|()| None)
            })
        };
        self.ask(|_| {
            let behind = if metadata.is_some() { report(false)? } else { None };
            if metadata.is_none() || behind.is_some() {
                self.catch_up(Cache::Tallies, behind.as_deref(), on_progress)?;
                report(true)?;
            }
            Ok(())
        })?;
        self.rows_of(totals, options)
    }

    fn rows_of(
        &self,
        mut totals: BTreeMap<Option<Text>, Spend>,
        options: &UsageOptions,
    ) -> Result<Vec<UsageRow>> {
        let mut titles = BTreeMap::new();
        if options.by == Grouping::Session && !totals.is_empty() {
            let UsageOptions { cwd, follow_links, same_project, metadata, .. } = options.clone();
            let sessions = self.list(&ListOptions {
                cwd,
                follow_links,
                same_project,
                metadata,
                ..ListOptions::default()
            })?;
            titles.extend(
                sessions
                    .into_iter()
                    .filter_map(|one| Some((one.metadata.id, one.name.or(one.first_message)?))),
            );
        }
        // What users and tools have said is no model's message.
        totals.entry(None).and_modify(|unnamed| unnamed.stats.message_count = 0);
        let mut rows: Vec<UsageRow> = totals
            .into_iter()
            .filter(|(_, spend)| *spend != Spend::default())
            .map(|(key, Spend { stats, input, output, cache_write, unpriced })| UsageRow {
                title: key.as_ref().and_then(|key| titles.remove(key)),
                key: key.unwrap_or_else(|| "unknown".into()),
                unpriced,
                stats,
                input,
                output,
                cache_read: stats.cached_tokens,
                cache_write,
            })
            .collect();
        rows.sort_by(|left, right| left.key.cmp(&right.key));
        Ok(rows)
    }
}

fn period_of(options: &UsageOptions, calendar: &Calendar) -> Result<Range<Micros>> {
    let day = |option, day: Option<&Text>| {
        day.map(|day| Moment::parse(option, day, calendar, time::now())).transpose()
    };
    let starts = [options.since.map(Moment::from_millis), day("first_day", options.first_day.as_ref())?];
    let ends = [options.until.map(Moment::from_millis), day("last_day", options.last_day.as_ref())?];
    dates::period(
        starts.iter().flatten().max_by_key(|since| since.start),
        ends.iter().flatten().min_by_key(|until| until.end()),
    )
}

/// Gives tallies that cover what was paid in `period`, once.
fn each_payment(spend: &Ledger, period: &Range<Micros>, take: &mut dyn FnMut(&Holder, &Tally)) -> Result<()> {
    let items = &spend.items;
    let is_in_period = |tally: &Tally| tally.earliest < period.end && tally.latest >= period.start;
    let wanted: Vec<usize> = (0..items.len()).filter(|&item| is_in_period(&items[item].tally)).collect();
    let repeats = repeats::find(spend, wanted.clone())?;
    for index in wanted {
        let (item, is_repeat) = (&items[index], repeats.get(&index).map_or(&[][..], Vec::as_slice));
        if is_repeat.is_empty() && !item.tally.is_split_by(period) && !item.tally.has_negative_price() {
            take(&item.holder, &item.tally);
        } else if is_repeat.is_empty() || is_repeat.contains(&false) {
            let entries = spend
                .entries(index)
                .map_err(|error| error.within(|| format!("session {}", item.holder.id)))?;
            for (at, entry) in entries.into_iter().enumerate() {
                if is_in_period(&entry.tally) && is_repeat.get(at) != Some(&true) {
                    take(&item.holder, &entry.tally.without_negative_price());
                }
            }
        }
    }
    Ok(())
}
