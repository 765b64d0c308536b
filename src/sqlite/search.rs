//! The engine's [`SearchIndex`], on FTS5. The index catches up when asked, so appends never pay for it.

use std::collections::{HashMap, hash_map};
use std::ops::Range;

use super::connection::{Database, Transaction};
use super::encoding::{Pos, log_of, whole};
use super::tables::{EntryMap, Holding, chunks, holdings, role_word, search_index, sessions};
use super::upkeep::catch_up;
use super::upkeep::catch_up::Index;
use crate::base::{ErrorKind, OnProgress, Result, Text, abort};
use crate::engine::{Candidate, Holder, SearchIndex, SessionKey, WaitPolicy};
use crate::model::{Query, SearchOptions};

const WORDS: Index = Index { column: "searched", next_page: chunks::next_page };

/// How many logs and matches a search with a metadata filter goes through one by one.
const MAX_UNRANKED: usize = 10_000;

const BY_SCORE: &str =
    "SELECT rowid, -bm25(search) AS score FROM search WHERE search MATCH ?1 ORDER BY score DESC, rowid DESC";

impl SearchIndex for Database {
    fn candidates(
        &self,
        query: &Query,
        options: &SearchOptions,
        cwds: Option<&[Text]>,
        on_progress: OnProgress,
        offer: &mut dyn FnMut(Candidate) -> Result<bool>,
    ) -> Result<()> {
        let holders_in = |tx: &Transaction| Holders::new(tx, options, cwds);
        let logs = self.read(WaitPolicy::Full, holders_in)?.logs();
        let is_complete =
            catch_up::run(self, &WORDS, logs.as_deref(), on_progress, search_index::index_page)?;
        self.read(WaitPolicy::Full, |tx| {
            let (mut holders, expression) = (holders_in(tx)?, expression(query, options));
            let logs = holders.logs();
            let mut offer_at = |pos, score| match holders.of(tx, pos)? {
                Some(holder) => offer(Candidate { holder, entry: chunks::entry_at(tx, pos), score }),
                None => Ok(true),
            };
            match logs.as_ref().map(|logs| matches_within(tx, &expression, logs)).transpose()?.flatten() {
                Some(matches) => {
                    matches.into_iter().rev().try_for_each(|pos| offer_at(pos, None).map(drop))?;
                }
                None => tx.each(BY_SCORE, [expression], |row| offer_at(row.get(0)?, Some(row.get(1)?)))?,
            }
            if !is_complete {
                for range in catch_up::behind(tx, WORDS.column, logs.as_deref())? {
                    offer_unindexed(tx, range, &mut holders, offer)?;
                }
            }
            Ok(())
        })
    }
}

/// The matches in a few logs, unranked, because FTS5 reads all of the store's matches to rank any. None if there
/// are so many that this would be the quicker way after all.
fn matches_within(tx: &Transaction, expression: &str, logs: &[SessionKey]) -> Result<Option<Vec<Pos>>> {
    // In rising order, since FTS5 seeks several times as slowly in falling order.
    const SQL: &str = "SELECT rowid FROM search WHERE search MATCH ?1 AND rowid >= ?2 AND rowid < ?3";
    let mut matches = Vec::new();
    let is_few = |matches: &[Pos]| logs.len() + matches.len() <= MAX_UNRANKED;
    for &log in logs {
        if !is_few(&matches) {
            break;
        }
        abort::check()?;
        tx.each(SQL, (expression, whole(log).start, whole(log).end), |row| {
            matches.push(row.get(0)?);
            Ok(is_few(&matches))
        })?;
    }
    Ok(is_few(&matches).then_some(matches))
}

/// Words hold no quotes, so nothing the user typed can become query syntax.
fn expression(query: &Query, options: &SearchOptions) -> String {
    let phrases = query
        .index_phrases()
        .into_iter()
        .map(|phrase| phrase.join(" "))
        .chain(options.role.as_ref().map(role_word));
    phrases.map(|phrase| format!("\"{phrase}\"")).collect::<Vec<_>>().join(" ")
}

fn offer_unindexed(
    tx: &Transaction,
    mut range: Range<Pos>,
    holders: &mut Holders,
    offer: &mut dyn FnMut(Candidate) -> Result<bool>,
) -> Result<()> {
    while !range.is_empty() {
        let page = match chunks::next_page(tx, &mut range) {
            Ok(page) => page.into_iter().map(|(pos, entry)| (pos, Ok(entry))).collect(),
            Err(error) if error.kind() == ErrorKind::Corrupt => {
                range.start += 1;
                vec![(range.start - 1, Err(error))]
            }
            Err(error) => return Err(error),
        };
        for (pos, entry) in page {
            if let Some(holder) = holders.of(tx, pos)? {
                offer(Candidate { holder, entry, score: None })?;
            }
        }
    }
    Ok(())
}

/// Finds the first session that has an entry and passes the filters.
struct Holders<'a> {
    options: &'a SearchOptions,
    cwds: Option<&'a [Text]>,
    by_log: HashMap<SessionKey, Vec<Holding>>,
    /// Whether `by_log` has every log already, as it does with a metadata filter.
    is_complete: bool,
}

impl<'a> Holders<'a> {
    fn new(tx: &Transaction, options: &'a SearchOptions, cwds: Option<&'a [Text]>) -> Result<Self> {
        let mut by_log: HashMap<SessionKey, Vec<Holding>> = HashMap::new();
        let Some(filter) = options.metadata.as_ref().filter(|filter| !filter.is_empty()) else {
            return Ok(Self { options, cwds, by_log, is_complete: false });
        };
        for (session, holder) in sessions::matching(tx, filter)? {
            if !passes(options, cwds, &holder) {
                continue;
            }
            let holding = |range| Holding { range, session, holder: holder.clone() };
            by_log.entry(session).or_default().insert(0, holding(whole(session)));
            for shared in EntryMap::load(tx, session)?.shared {
                by_log.entry(log_of(shared.pos)).or_default().push(holding(shared.positions()));
            }
        }
        Ok(Self { options, cwds, by_log, is_complete: true })
    }

    /// The only logs that can have a hit, oldest first. None if any can.
    fn logs(&self) -> Option<Vec<SessionKey>> {
        let mut logs: Vec<SessionKey> = self.by_log.keys().copied().collect();
        logs.sort_unstable();
        self.is_complete.then_some(logs)
    }

    fn of(&mut self, tx: &Transaction, pos: Pos) -> Result<Option<&Holder>> {
        let passing = match self.by_log.entry(log_of(pos)) {
            hash_map::Entry::Occupied(known) => known.into_mut(),
            hash_map::Entry::Vacant(_) if self.is_complete => return Ok(None),
            hash_map::Entry::Vacant(unknown) => {
                let all = holdings::of_log(tx, log_of(pos))?.into_iter();
                unknown
                    .insert(all.filter(|holding| passes(self.options, self.cwds, &holding.holder)).collect())
            }
        };
        Ok(passing.iter().find(|holding| holding.range.contains(&pos)).map(|holding| &holding.holder))
    }
}

fn passes(options: &SearchOptions, cwds: Option<&[Text]>, holder: &Holder) -> bool {
    cwds.is_none_or(|cwds| cwds.contains(&holder.cwd))
        && options.session_id.as_ref().is_none_or(|id| *id == holder.id)
}
