//! The engine's [`Survey`]: the store within one transaction.

use std::ops::Range;

use super::connection::{OwnerLocks, Transaction};
use super::encoding::Pos;
use super::snapshot::SqliteSnapshot;
use super::tables::{
    Head, SessionRow, chunks, copies, holdings, kept_spend, payers, progress, search_index, sessions,
    sources, tallies,
};
use crate::base::{Error, Result};
use crate::engine::{
    Cache, Copies, DeletedSession, EntryMap, Holding, ProfileRow, Provenance, SessionKey, Snapshot, Survey,
    TakeEntry, TakeScores, Which, Within,
};
use crate::model::{Clause, Entry, EntrySpend, Fingerprint, Tally};

pub(crate) struct SqliteSurvey<'t> {
    pub tx: &'t Transaction<'t>,
    pub owners: &'t OwnerLocks,
}

impl Survey for SqliteSurvey<'_> {
    fn holdings(&self, which: Which) -> Result<Vec<Holding>> {
        holdings::find(self.tx, which)
    }

    fn deleted(&self, which: Which) -> Result<Vec<DeletedSession>> {
        payers::find(self.tx, which)
    }

    fn visible(&self, keys: &[SessionKey]) -> Result<Vec<SessionKey>> {
        let keep = |&key| sessions::is_visible(self.tx, key).map(|is| is.then_some(key)).transpose();
        keys.iter().filter_map(keep).collect()
    }

    fn provenance(&self, key: SessionKey) -> Result<Option<Provenance>> {
        const SQL: &str = "SELECT parent_file, coalesce(updated_at, 0) FROM sessions LEFT JOIN logs USING (key) WHERE key = ?1";
        let Some(row) = SessionRow::by_key(self.tx, key)? else { return Ok(None) };
        let (parent_alias, updated) =
            self.tx.row(SQL, [key], |row| Ok((row.get(0)?, row.get(1)?)))?.unwrap_or_default();
        let (map, origin) = (row.entry_map(self.tx), sources::origin_of(self.tx, key)?);
        Ok(Some(Provenance { record: row.record, map, parent_alias, origin, updated }))
    }

    fn session(
        &self,
        key: SessionKey,
        work: &mut dyn FnMut(&mut dyn Snapshot, &EntryMap) -> Result<()>,
    ) -> Result<()> {
        let row = SessionRow::by_key(self.tx, key)?.ok_or_else(|| Error::damaged("its header"))?;
        let (map, head) = (row.entry_map(self.tx)?, Head::load(self.tx, &row.record.reference())?);
        work(&mut SqliteSnapshot::new(self.tx, self.owners, &map, head), &map)
    }

    fn next_page(&self, range: &mut Range<Pos>) -> Result<Vec<(Pos, Entry)>> {
        chunks::next_page(self.tx, range)
    }

    fn each_entry(&self, positions: &[Pos], take: TakeEntry) -> Result<()> {
        for &pos in positions {
            if !take(pos, chunks::entry_at(self.tx, pos))? {
                break;
            }
        }
        Ok(())
    }

    fn copies(&self, logs: &[SessionKey], keys: &[u32]) -> Result<Copies> {
        copies::find(self.tx, logs, keys)
    }

    fn behind(&self, cache: Cache, logs: Option<&[SessionKey]>) -> Result<Vec<Range<Pos>>> {
        progress::behind(self.tx, cache, logs)
    }

    fn matches(&self, clauses: &[Clause], within: Within, limit: usize) -> Result<Vec<Pos>> {
        search_index::matches(self.tx, clauses, within.logs, limit)
    }

    fn ranked(&self, clauses: &[Clause], _: Within, take: TakeScores) -> Result<()> {
        search_index::ranked(self.tx, clauses, take)
    }

    fn profiles(&self, logs: &[SessionKey], with_times: bool) -> Result<Vec<ProfileRow>> {
        search_index::profiles(self.tx, logs, with_times)
    }

    fn tallies(&self, ranges: &[Range<Pos>], are_kept: bool) -> Result<Vec<(Pos, Option<Tally>)>> {
        tallies::within(self.tx, if are_kept { "kept_spend" } else { "spend" }, ranges)
    }

    fn fingerprints(&self, tally: Pos) -> Result<Option<Vec<Fingerprint>>> {
        tallies::fingerprints(self.tx, tally)
    }

    fn kept(&self, range: Range<Pos>) -> Result<Vec<Vec<EntrySpend>>> {
        kept_spend::entries(self.tx, range)
    }
}
