//! The engine's [`Survey`], in a transaction or on the pool.

use std::ops::Range;

use super::connection::Sql;
use super::known::Known;
use super::snapshot::PostgresSnapshot;
use super::tables::sessions::SessionRow;
use super::tables::{copies, documents, entries, logs, progress, sources, tallies};
use crate::base::{Error, Result};
use crate::engine::position::Pos;
use crate::engine::{
    Cache, Copies, DeletedSession, EntryMap, Holding, ProfileRow, Provenance, SessionKey, Snapshot, Survey,
    TakeEntry, TakeScores, Which, Within,
};
use crate::model::{Clause, Entry, EntrySpend, Fingerprint, Tally};

/// How many entries are fetched at once.
const STRIDE: usize = 64;

pub(crate) struct PostgresSurvey<'a>(pub &'a dyn Sql);

impl Survey for PostgresSurvey<'_> {
    fn holdings(&self, which: Which) -> Result<Vec<Holding>> {
        logs::holdings(self.0, which)
    }

    fn deleted(&self, which: Which) -> Result<Vec<DeletedSession>> {
        logs::deleted(self.0, which)
    }

    fn visible(&self, sessions: &[SessionKey]) -> Result<Vec<SessionKey>> {
        logs::visible(self.0, sessions)
    }

    fn provenance(&self, key: SessionKey) -> Result<Option<Provenance>> {
        let Some(SessionRow { record, map, parent_alias, updated, .. }) = SessionRow::by_key(self.0, key)?
        else {
            return Ok(None);
        };
        Ok(Some(Provenance {
            record,
            map: Ok(map),
            parent_alias,
            origin: sources::origin_of(self.0, key)?,
            updated,
        }))
    }

    fn session(
        &self,
        key: SessionKey,
        work: &mut dyn FnMut(&mut dyn Snapshot, &EntryMap) -> Result<()>,
    ) -> Result<()> {
        let row = SessionRow::by_key(self.0, key)?.ok_or_else(|| Error::damaged("its header"))?;
        work(&mut PostgresSnapshot::new(self.0, &row.map, &row.head?.state, Known::default()), &row.map)
    }

    fn next_page(&self, range: &mut Range<Pos>) -> Result<Vec<(Pos, Entry)>> {
        entries::next_of_log(self.0, range)
    }

    fn each_entry(&self, positions: &[Pos], take: TakeEntry) -> Result<()> {
        for some in positions.chunks(STRIDE) {
            let rows = entries::fetch(self.0, some.to_vec())?;
            for &pos in some {
                if !take(
                    pos,
                    rows.get(&pos)
                        .map_or_else(|| Err(entries::damaged(pos)), |row| entries::read(self.0, row)),
                )? {
                    return Ok(());
                }
            }
        }
        Ok(())
    }

    fn copies(&self, logs: &[SessionKey], keys: &[u32]) -> Result<Copies> {
        copies::find(self.0, logs, keys)
    }

    fn behind(&self, cache: Cache, logs: Option<&[SessionKey]>) -> Result<Vec<Range<Pos>>> {
        progress::behind(self.0, cache, logs)
    }

    fn matches(&self, clauses: &[Clause], within: Within, limit: usize) -> Result<Vec<Pos>> {
        documents::matches(self.0, clauses, within, limit)
    }

    fn ranked(&self, clauses: &[Clause], within: Within, take: TakeScores) -> Result<()> {
        for some in documents::ranked(self.0, clauses, within)?.chunks(STRIDE) {
            if !take(some)? {
                break;
            }
        }
        Ok(())
    }

    fn profiles(&self, logs: &[SessionKey], with_times: bool) -> Result<Vec<ProfileRow>> {
        documents::profiles(self.0, logs, with_times)
    }

    fn tallies(&self, ranges: &[Range<Pos>], are_kept: bool) -> Result<Vec<(Pos, Option<Tally>)>> {
        tallies::within(self.0, if are_kept { "kept_spend" } else { "tallies" }, ranges)
    }

    fn fingerprints(&self, tally: Pos) -> Result<Option<Vec<Fingerprint>>> {
        tallies::fingerprints(self.0, tally)
    }

    fn kept(&self, range: Range<Pos>) -> Result<Vec<Vec<EntrySpend>>> {
        tallies::kept(self.0, range)
    }
}
