//! Lookups in the index. It catches up when asked, so appends never pay for it.

use std::ops::Range;

use super::scope;
use super::scope::Logs;
use crate::base::{ErrorKind, OnProgress, Result, abort};
use crate::engine::{
    Candidate, Coverage, MAX_UNRANKED, SearchIndex, SearchScope, SearchSnapshot, SessionKey, SessionReader,
    TakeSightings, WaitPolicy,
};
use crate::model::{Clause, Entry, Place, Tokenizer};
use crate::sqlite::connection::{Database, Task, Transaction, schema};
use crate::sqlite::encoding::{Pos, log_of, whole};
use crate::sqlite::snapshot::SqliteReader;
use crate::sqlite::tables::{chunks, holdings, search_index};
use crate::sqlite::upkeep::catch_up;
use crate::sqlite::upkeep::catch_up::Index;

const WORDS: Index = Index { column: "searched", next_page: chunks::next_page };

const BY_SCORE: &str =
    "SELECT rowid, -bm25(search) AS score FROM search WHERE search MATCH ?1 ORDER BY score DESC, rowid DESC";

/// In rising order, since FTS5 seeks several times as slowly in falling order.
const IN_RANGE: &str = "SELECT rowid FROM search WHERE search MATCH ?1 AND rowid >= ?2 AND rowid < ?3";

impl SearchIndex for Database {
    fn read_index(
        &self,
        scope: &SearchScope,
        on_progress: OnProgress,
        work: &mut dyn FnMut(&mut dyn SearchSnapshot, &dyn SessionReader) -> Result<()>,
    ) -> Result<()> {
        let logs = scope
            .metadata
            .map(|_| self.read(WaitPolicy::Full, |tx| scope::filtered_logs(tx, scope)))
            .transpose()?;
        let logs: Option<Vec<SessionKey>> = logs.flatten().map(|logs| logs.into_keys().collect());
        let (mut tokenizer, mut has_grown) = (Tokenizer::default(), false);
        let is_complete = catch_up::run(self, &WORDS, logs.as_deref(), on_progress, |page| {
            has_grown = true;
            search_index::prepare(&mut tokenizer, page)
        })?;
        if has_grown {
            self.request(Task::MergeIndex);
        }
        self.read(WaitPolicy::Full, |tx| {
            // A store that is opened read-only keeps the index of its format, which lacks stems or marks.
            let has_index = schema::is_current(schema::version(tx)?);
            let (coverage, filtered) = (Coverage::new(scope), scope::filtered_logs(tx, scope)?);
            let reader = SqliteReader { tx, owners: &self.owners };
            work(&mut SqliteSearch { tx, coverage, filtered, has_index, is_complete }, &reader)
        })
    }
}

struct SqliteSearch<'a> {
    tx: &'a Transaction<'a>,
    coverage: Coverage<'a>,
    filtered: Option<Logs>,
    has_index: bool,
    is_complete: bool,
}

impl SqliteSearch<'_> {
    fn filtered_logs(&self) -> Option<Vec<SessionKey>> {
        self.filtered.as_ref().map(|logs| logs.keys().copied().collect())
    }

    fn meet(&mut self, log: SessionKey) -> Result<()> {
        if self.coverage.knows(log) {
            return Ok(());
        }
        let scope = self.coverage.scope;
        let mut holdings = match &self.filtered {
            Some(logs) => logs.get(&log).cloned().unwrap_or_default(),
            None => holdings::of_log(self.tx, log)?,
        };
        holdings.retain(|holding| scope.admits(&holding.holder));
        let profiles = (self.has_index && !holdings.is_empty())
            .then(|| search_index::profiles(self.tx, log, scope.period.is_some()));
        self.coverage.add(log, holdings, profiles.transpose()?.unwrap_or_default());
        Ok(())
    }

    /// The matches in a filter's few logs, unranked, because FTS5 reads all of the store's matches to rank any.
    /// None if there are so many that this would be the quicker way after all.
    fn few_matches(&self, expression: &str) -> Result<Option<Vec<Pos>>> {
        let Some(logs) = self.filtered_logs() else { return Ok(None) };
        let mut matches = Vec::new();
        let is_few = |matches: &[Pos]| logs.len() + matches.len() <= MAX_UNRANKED;
        for &log in &logs {
            if !is_few(&matches) {
                break;
            }
            abort::check()?;
            self.tx.each(IN_RANGE, (expression, whole(log).start, whole(log).end), |row| {
                matches.push(row.get(0)?);
                Ok(is_few(&matches))
            })?;
        }
        Ok(is_few(&matches).then_some(matches))
    }

    fn candidate(
        &mut self,
        pos: Pos,
        read: impl FnOnce() -> Result<Entry>,
        score: Option<f64>,
    ) -> Result<Option<Candidate<'_>>> {
        self.meet(log_of(pos))?;
        Ok(self.coverage.holder_of(pos).map(|holding| Candidate {
            place: pos,
            session: holding.session,
            holder: &holding.holder,
            entry: read(),
            score,
        }))
    }

    fn offer_range(
        &mut self,
        mut range: Range<Pos>,
        offer: &mut dyn FnMut(Candidate) -> Result<()>,
    ) -> Result<()> {
        while !range.is_empty() {
            let page = match chunks::next_page(self.tx, &mut range) {
                Ok(page) => page.into_iter().map(|(pos, entry)| (pos, Ok(entry))).collect(),
                Err(error) if error.kind() == ErrorKind::Corrupt => {
                    range.start += 1;
                    vec![(range.start - 1, Err(error))]
                }
                Err(error) => return Err(error),
            };
            for (pos, entry) in page {
                self.candidate(pos, || entry, None)?.map_or(Ok(()), &mut *offer)?;
            }
        }
        Ok(())
    }
}

impl SearchSnapshot for SqliteSearch<'_> {
    fn candidates(
        &mut self,
        clauses: &[Clause],
        offer: &mut dyn FnMut(Candidate) -> Result<bool>,
    ) -> Result<()> {
        if !self.has_index {
            return Ok(());
        }
        let (tx, expression) = (self.tx, search_index::expression(clauses));
        let few = self.few_matches(&expression)?;
        let mut offer_at = |pos, score| {
            self.candidate(pos, || chunks::entry_at(tx, pos), score)?.map_or(Ok(true), &mut *offer)
        };
        match few {
            Some(matches) => matches.into_iter().rev().try_for_each(|pos| offer_at(pos, None).map(drop)),
            None => tx.each(BY_SCORE, [expression], |row| offer_at(row.get(0)?, Some(row.get(1)?))),
        }
    }

    fn sightings(&mut self, clauses: &[Clause], take: TakeSightings) -> Result<()> {
        if !self.has_index {
            return Ok(());
        }
        let expression = search_index::expression(clauses);
        let mut matches: Vec<Pos> = Vec::new();
        if let Some(logs) = self.filtered_logs().filter(|logs| logs.len() <= MAX_UNRANKED) {
            for range in logs.into_iter().map(whole) {
                abort::check()?;
                matches.extend(self.tx.column::<Pos>(IN_RANGE, (&expression, range.start, range.end))?);
            }
        } else {
            matches = self.tx.column("SELECT rowid FROM search WHERE search MATCH ?1", [expression])?;
        }
        for of_log in matches.chunk_by(|&left, &right| log_of(left) == log_of(right)) {
            self.meet(log_of(of_log[0]))?;
            self.coverage.sort_out(of_log, take);
        }
        Ok(())
    }

    fn unindexed(&mut self, offer: &mut dyn FnMut(Candidate) -> Result<()>) -> Result<()> {
        if self.is_complete {
            return Ok(());
        }
        let indexed = if self.has_index { WORDS.column } else { "0" };
        for range in catch_up::behind(self.tx, indexed, self.filtered_logs().as_deref())? {
            self.offer_range(range, offer)?;
        }
        Ok(())
    }

    fn words_of(&self, session: SessionKey) -> f64 {
        self.coverage.words_of(session)
    }

    fn entry(&self, place: Place) -> Result<Entry> {
        chunks::entry_at(self.tx, place)
    }
}
