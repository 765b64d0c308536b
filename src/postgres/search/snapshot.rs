//! Lookups in the index. It catches up when asked, so appends never pay for it.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use super::documents;
use super::documents::{Among, Documents};
use crate::base::{ErrorKind, OnProgress, Result, Text};
use crate::engine::position::{Pos, log_of};
use crate::engine::{
    Candidate, Coverage, MAX_UNRANKED, ProfileRow, SearchIndex, SearchScope, SearchSnapshot, SessionKey,
    SessionReader, TakeSightings,
};
use crate::model::{Clause, Entry, Place};
use crate::postgres::connection::{Database, Sql, Statement, sql};
use crate::postgres::snapshot::PostgresReader;
use crate::postgres::tables::{entries, logs, sessions};
use crate::postgres::upkeep::catch_up;

/// How many candidates' entries are fetched at once.
const STRIDE: usize = 64;

impl SearchIndex for Database {
    fn read_index(
        &self,
        scope: &SearchScope,
        on_progress: OnProgress,
        work: &mut dyn FnMut(&mut dyn SearchSnapshot, &dyn SessionReader) -> Result<()>,
    ) -> Result<()> {
        // Ranking compares with the whole store, unless a filter keeps the search to some of it.
        let is_filtered = scope.metadata.is_some();
        let wanted = if is_filtered { Narrowed::to(&*self.pool, scope)? } else { None };
        catch_up::run(
            self,
            &mut Documents::default(),
            wanted.as_ref().map(|wanted| &wanted.logs[..]),
            on_progress,
        )?;
        self.pool.snapshot(|sql| {
            let (narrowed, coverage) = (Narrowed::to(sql, scope)?, Coverage::new(scope));
            work(&mut PostgresSearch { sql, narrowed, is_filtered, coverage }, &PostgresReader(sql))
        })
    }
}

/// The sessions of a scope, and the logs that they have entries in.
struct Narrowed {
    sessions: Vec<SessionKey>,
    logs: Vec<SessionKey>,
}

impl Narrowed {
    /// None for a scope that has every session.
    fn to(sql: &dyn Sql, scope: &SearchScope) -> Result<Option<Self>> {
        let filter = scope.metadata;
        let condition = match (scope.session_id, &scope.cwds) {
            (Some(id), _) => sessions::has_id(id),
            (_, Some(cwds)) => sql!("cwd = ANY ($1)", cwds.iter().map(Text::escaped).collect::<Vec<_>>()),
            _ if filter.is_some() => sql!("true"),
            _ => return Ok(None),
        };
        let sessions = sessions::matching(sql, condition, filter)?;
        Ok(Some(Self { logs: logs::used_by(sql, &sessions)?, sessions }))
    }
}

struct PostgresSearch<'a> {
    sql: &'a dyn Sql,
    narrowed: Option<Narrowed>,
    is_filtered: bool,
    coverage: Coverage<'a>,
}

impl PostgresSearch<'_> {
    fn logs(&self) -> Option<&[SessionKey]> {
        self.narrowed.as_ref().map(|narrowed| &narrowed.logs[..])
    }

    fn among(&self) -> Among<'_> {
        self.logs().map_or(Among::All, if self.is_filtered { Among::LogsAlone } else { Among::Logs })
    }

    /// Finds out who holds the entries in the logs of these positions.
    fn meet(&mut self, positions: impl Iterator<Item = Pos>) -> Result<()> {
        const PROFILES: &str = "SELECT pos, profiles, CASE WHEN $2 THEN times ELSE '' END FROM @.profiles WHERE log = ANY ($1) ORDER BY pos";
        let unknown: BTreeSet<SessionKey> =
            positions.map(log_of).filter(|&log| !self.coverage.knows(log)).collect();
        if unknown.is_empty() {
            return Ok(());
        }
        let (unknown, scope) = (Vec::from_iter(unknown), self.coverage.scope);
        let mut profiles: BTreeMap<SessionKey, Vec<ProfileRow>> = BTreeMap::new();
        for row in self.sql.rows(sql!(PROFILES, unknown.clone(), scope.period.is_some()))? {
            profiles.entry(log_of(row.get(0)?)).or_default().push((row.get(0)?, row.get(1)?, row.get(2)?));
        }
        let holders = self.narrowed.as_ref().map(|narrowed| &narrowed.sessions[..]);
        let admitted: Option<BTreeSet<&SessionKey>> = holders.map(BTreeSet::from_iter);
        for (key, mut log) in logs::load(self.sql, Some(&unknown), holders)? {
            log.holdings.retain(|held| {
                scope.admits(&held.holder)
                    && admitted.as_ref().is_none_or(|admitted| admitted.contains(&held.session))
            });
            if self.is_filtered {
                log.holdings.sort_by_key(|held| held.session != key);
            }
            self.coverage.add(key, log.holdings, profiles.remove(&key).unwrap_or_default());
        }
        Ok(())
    }

    fn candidate(&self, pos: Pos, entry: Result<Entry>, score: Option<f64>) -> Option<Candidate<'_>> {
        let holding = self.coverage.holder_of(pos)?;
        Some(Candidate { place: pos, session: holding.session, holder: &holding.holder, entry, score })
    }

    fn offer_range(
        &self,
        mut range: Range<Pos>,
        offer: &mut dyn FnMut(Candidate) -> Result<()>,
    ) -> Result<()> {
        while !range.is_empty() {
            match entries::next_of_log(self.sql, &mut range) {
                Ok(page) => page
                    .into_iter()
                    .filter_map(|(pos, entry)| self.candidate(pos, Ok(entry), None))
                    .try_for_each(&mut *offer)?,
                Err(error) if error.kind() == ErrorKind::Corrupt => {
                    self.candidate(range.start, Err(error), None).map_or(Ok(()), &mut *offer)?;
                    range.start += 1;
                }
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }
}

impl SearchSnapshot for PostgresSearch<'_> {
    fn candidates(
        &mut self,
        clauses: &[Clause],
        offer: &mut dyn FnMut(Candidate) -> Result<bool>,
    ) -> Result<()> {
        let few =
            self.is_filtered.then(|| documents::matches(self.sql, clauses, self.among())).transpose()?;
        let found: Vec<(Pos, Option<f64>)> =
            match few.filter(|few| few.len() + self.logs().map_or(0, <[_]>::len) <= MAX_UNRANKED) {
                Some(few) => few.into_iter().rev().map(|pos| (pos, None)).collect(),
                None => documents::ranked(self.sql, clauses, self.among())?
                    .into_iter()
                    .map(|(pos, score)| (pos, Some(score)))
                    .collect(),
            };
        for some in found.chunks(STRIDE) {
            self.meet(some.iter().map(|(pos, _)| *pos))?;
            let held: Vec<_> =
                some.iter().filter(|(pos, _)| self.coverage.holder_of(*pos).is_some()).collect();
            let rows = entries::fetch(self.sql, held.iter().map(|(pos, _)| *pos).collect())?;
            for &(pos, score) in held {
                let entry = rows
                    .get(&pos)
                    .map_or_else(|| Err(entries::damaged(pos)), |row| entries::read(self.sql, row));
                if !self.candidate(pos, entry, score).map_or(Ok(true), &mut *offer)? && score.is_some() {
                    return Ok(());
                }
            }
        }
        Ok(())
    }

    fn sightings(&mut self, clauses: &[Clause], take: TakeSightings) -> Result<()> {
        let matches = documents::matches(self.sql, clauses, self.among())?;
        self.meet(matches.iter().copied())?;
        self.coverage.sort_out(&matches, take);
        Ok(())
    }

    fn unindexed(&mut self, offer: &mut dyn FnMut(Candidate) -> Result<()>) -> Result<()> {
        let behind = catch_up::behind::<Documents>(self.sql, self.logs())?;
        self.meet(behind.iter().map(|range| range.start))?;
        behind.into_iter().try_for_each(|range| self.offer_range(range, offer))
    }

    fn words_of(&self, session: SessionKey) -> f64 {
        self.coverage.words_of(session)
    }

    fn entry(&self, place: Place) -> Result<Entry> {
        entries::at(self.sql, place)
    }
}
