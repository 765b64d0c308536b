//! The engine's [`SpendIndex`]. Its tallies catch up when asked, so appends never pay for them.

use std::ops::Range;

use super::connection::{Database, Transaction};
use super::encoding::{Checksummed, Pos, gaps};
use super::tables::{Charge, SpendSource, charges, chunks, kept_spend, sessions};
use super::upkeep::{catch_up, deletion};
use crate::base::{Micros, OnProgress, Result, abort};
use crate::engine::{Holder, SessionKey, SpendIndex, WaitPolicy};
use crate::model::{Entry, MetadataFilter, Tally};

impl SpendIndex for Database {
    fn tallies(
        &self,
        period: &Range<Micros>,
        metadata: Option<&MetadataFilter>,
        on_progress: OnProgress,
        take: &mut dyn FnMut(&Holder, Tally),
    ) -> Result<()> {
        let logs_of = |filter| -> Result<Vec<SessionKey>> {
            let sessions = self.read(WaitPolicy::Full, |tx| sessions::matching(tx, filter))?;
            Ok(sessions.into_iter().map(|(key, _)| key).collect())
        };
        catch_up::run(
            self,
            "tallied",
            metadata.map(logs_of).transpose()?.as_deref(),
            on_progress,
            tally_page,
        )?;
        self.read(WaitPolicy::Full, |tx| {
            for Charge { holder, source } in
                metadata.map_or_else(|| charges::all(tx), |filter| charges::of(tx, filter))?
            {
                abort::check()?;
                let take = &mut |tally| take(&holder, tally);
                match source {
                    SpendSource::Entries(range) => tallies_in(tx, range, period, take),
                    SpendSource::Kept(log) => {
                        kept_spend::each(tx, log, |tally| tally.is_split_by(period), take)
                    }
                }
                .map_err(|error| error.within(|| format!("session {}", holder.id)))?;
            }
            Ok(())
        })
    }

    fn forget_payers(&self, metadata: &MetadataFilter, idle_since: Option<Micros>) -> Result<()> {
        deletion::forget_payers(self, metadata, idle_since)
    }
}

/// Uses each stored tally that lies wholly in the range and on one side of the period, and reads the other entries.
fn tallies_in(
    tx: &Transaction,
    range: Range<Pos>,
    period: &Range<Micros>,
    take: &mut dyn FnMut(Tally),
) -> Result<()> {
    const SQL: &str = "SELECT pos, tally FROM spend WHERE pos >= ?1 AND pos < ?2 ORDER BY pos";
    let mut covered = Vec::new();
    tx.each(SQL, [range.start, range.end], |row| {
        let start: Pos = row.get(0)?;
        if let Ok(tally) = row.get::<_, Checksummed>(1)?.open::<Tally>(start, "a tally") {
            let end = start + Pos::from(tally.entries);
            if end <= range.end && !tally.is_split_by(period) {
                take(tally);
                covered.push(start..end);
            }
        }
        Ok(true)
    })?;
    for mut rest in gaps(range, &covered) {
        while !rest.is_empty() {
            for (_, entry) in chunks::next_page(tx, &mut rest)? {
                take(Tally::of(&entry));
            }
        }
    }
    Ok(())
}

/// Tallies a page of entries, and returns the write that stores the tallies.
fn tally_page(page: &[(Pos, Entry)]) -> impl FnOnce(&Transaction) -> Result<()> + use<> {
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
            tx.run("INSERT OR REPLACE INTO spend VALUES (?1, ?2)", (pos, Checksummed::new(tally, *pos)?))
                .map(drop)
        })
    }
}
