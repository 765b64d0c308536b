//! Goes through what the search index has in a scope, and gives each entry to its holder there.

use std::collections::BTreeMap;

use super::coverage::{Coverage, SearchScope, TakeSightings};
use super::holders;
use super::store_handle::Store;
use crate::base::{ErrorKind, OnProgress, Result, abort};
use crate::engine::position::{Pos, log_of};
use crate::engine::{Cache, Consistency, Holder, Holding, SessionKey, Survey, Which, Within};
use crate::model::{Clause, Entry};

/// Up to so many logs and matches together, a search with a metadata filter leaves its candidates unranked, because
/// ranking any of them reads all of the store's matches.
const MAX_UNRANKED: usize = 10_000;

/// An entry that may match.
pub(super) struct Candidate<'a> {
    pub place: Pos,
    pub session: SessionKey,
    pub holder: &'a Holder,
    /// Fails as `Corrupt` for a damaged entry.
    pub entry: Result<Entry>,
    /// Higher is better, and above 0. None if it has not been ranked.
    pub score: Option<f64>,
}

/// Returns whether more are wanted.
pub(super) type Offer<'a> = &'a mut dyn FnMut(Candidate) -> Result<bool>;

pub(super) struct Walk<'a> {
    pub survey: &'a dyn Survey,
    pub coverage: Coverage<'a>,
    within: Within<'a>,
    /// Under a filter, the holdings of every log that has not been met yet.
    filtered: Option<BTreeMap<SessionKey, Vec<Holding>>>,
    is_indexed: bool,
}

impl Store {
    /// Brings the index up to date, and runs `work` on one moment of it.
    pub(super) fn walk<T>(
        &self,
        scope: &SearchScope,
        on_progress: OnProgress,
        mut work: impl FnMut(&mut Walk) -> Result<T>,
    ) -> Result<T> {
        let filtered = |survey: &dyn Survey| {
            scope.metadata.map(|filter| holders_in(scope, survey, Which::Matching(filter))).transpose()
        };
        let logs_of = |holders: &BTreeMap<SessionKey, _>| holders.keys().copied().collect::<Vec<_>>();
        let mut run = || {
            let logs = scope
                .metadata
                .map(|_| self.survey(Consistency::Loose, filtered))
                .transpose()?
                .flatten()
                .as_ref()
                .map(logs_of);
            let is_indexed = self.catch_up(Cache::Words, logs.as_deref(), on_progress)?;
            self.survey(Consistency::OneMoment, |survey| {
                let filtered = filtered(survey)?;
                let logs = filtered.as_ref().map(logs_of);
                let within = Within {
                    logs: logs.as_deref(),
                    cwds: scope.cwds.as_deref(),
                    session_id: scope.session_id,
                };
                work(&mut Walk { survey, coverage: Coverage::new(scope), within, filtered, is_indexed })
            })
        };
        run().map_err(|error| self.name_in_error(error))
    }
}

fn holders_in(
    scope: &SearchScope,
    survey: &dyn Survey,
    which: Which,
) -> Result<BTreeMap<SessionKey, Vec<Holding>>> {
    let mut holdings = survey.holdings(which)?;
    holdings.retain(|holding| scope.admits(&holding.holder));
    Ok(holders::grouped(holdings))
}

impl Walk<'_> {
    /// Offers the indexed entries that have every clause: either with a score, best first, until no more are wanted,
    /// or all of them with none.
    pub fn candidates(&mut self, clauses: &[Clause], offer: Offer) -> Result<()> {
        let (survey, within) = (self.survey, self.within);
        if let Some(room) = within.logs.and_then(|logs| MAX_UNRANKED.checked_sub(logs.len())) {
            let few = survey.matches(clauses, within, room + 1)?;
            if few.len() <= room {
                let unranked = few.into_iter().rev().map(|pos| (pos, None)).collect();
                return self.offer_some(unranked, &mut |candidate| offer(candidate).map(|_| true)).map(drop);
            }
        }
        survey.ranked(clauses, within, &mut |some| {
            self.offer_some(some.iter().map(|&(pos, score)| (pos, Some(score))).collect(), offer)
        })
    }

    fn offer_some(&mut self, mut some: Vec<(Pos, Option<f64>)>, offer: Offer) -> Result<bool> {
        self.meet(some.iter().map(|(pos, _)| *pos))?;
        some.retain(|(pos, _)| self.coverage.holder_of(*pos).is_some());
        let (positions, scores): (Vec<Pos>, Vec<Option<f64>>) = some.into_iter().unzip();
        let (mut scores, mut wants_more) = (scores.into_iter(), true);
        self.survey.each_entry(&positions, &mut |pos, entry| {
            wants_more = self.offer_one(pos, entry, scores.next().flatten(), offer)?;
            Ok(wants_more)
        })?;
        Ok(wants_more)
    }

    fn offer_one(&self, place: Pos, entry: Result<Entry>, score: Option<f64>, offer: Offer) -> Result<bool> {
        let Some(Holding { session, holder, .. }) = self.coverage.holder_of(place) else { return Ok(true) };
        offer(Candidate { place, session: *session, holder, entry, score })
    }

    /// Gives every indexed entry that has every clause, several of a session at a time, without reading any.
    pub fn sightings(&mut self, clauses: &[Clause], take: TakeSightings) -> Result<()> {
        let logs = self.within.logs.filter(|logs| logs.len() <= MAX_UNRANKED);
        let matches = self.survey.matches(clauses, Within { logs, ..self.within }, usize::MAX)?;
        self.meet(matches.iter().copied())?;
        self.coverage.sort_out(&matches, take);
        Ok(())
    }

    /// Offers all the entries that the index lacks, because the store cannot be written or they follow damage.
    pub fn unindexed(&mut self, offer: Offer) -> Result<()> {
        let behind =
            if self.is_indexed { Vec::new() } else { self.survey.behind(Cache::Words, self.within.logs)? };
        self.meet(behind.iter().map(|range| range.start))?;
        for mut rest in behind.into_iter().filter(|range| self.coverage.has_holder_in(log_of(range.start))) {
            while !rest.is_empty() {
                match self.survey.next_page(&mut rest) {
                    Ok(page) => page
                        .into_iter()
                        .try_for_each(|(pos, entry)| self.offer_one(pos, Ok(entry), None, offer).map(drop))?,
                    Err(error) if error.kind() == ErrorKind::Corrupt => {
                        self.offer_one(rest.start, Err(error), None, offer)?;
                        rest.start += 1;
                    }
                    Err(error) => return Err(error),
                }
            }
        }
        Ok(())
    }

    /// Finds out who holds the entries in the logs of these positions.
    fn meet(&mut self, positions: impl Iterator<Item = Pos>) -> Result<()> {
        abort::check()?;
        let mut logs: Vec<SessionKey> = positions.map(log_of).collect();
        logs.dedup();
        logs.retain(|&log| !self.coverage.knows(log));
        if logs.is_empty() {
            return Ok(());
        }
        logs.sort_unstable();
        logs.dedup();
        let mut holders = match &mut self.filtered {
            Some(all) => logs.iter().filter_map(|log| all.remove_entry(log)).collect(),
            None => holders_in(self.coverage.scope, self.survey, Which::Logs(&logs))?,
        };
        let held: Vec<SessionKey> = holders.keys().copied().collect();
        let mut profiles =
            self.survey.profiles(&held, self.coverage.scope.period.is_some())?.into_iter().peekable();
        for log in logs {
            let own = std::iter::from_fn(|| profiles.next_if(|(pos, ..)| log_of(*pos) <= log));
            self.coverage.add(log, holders.remove(&log).unwrap_or_default(), own.collect());
        }
        Ok(())
    }
}
