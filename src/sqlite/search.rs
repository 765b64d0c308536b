//! The engine's [`SearchIndex`], on FTS5. The index catches up when asked, so appends never pay for it.

use std::collections::{HashMap, hash_map};
use std::ops::Range;

use super::connection::{Database, Transaction};
use super::encoding::{Pos, log_of};
use super::tables::{Holding, chunks, holdings, role_word, search_index};
use super::upkeep::catch_up;
use crate::base::{ErrorKind, OnProgress, Result};
use crate::engine::{Candidate, Holder, SearchIndex, SessionKey, WaitPolicy};
use crate::model::{Query, SearchOptions};

/// The column of `logs` that says how many of a log's entries are in the index.
const PROGRESS_COLUMN: &str = "searched";

const BY_SCORE: &str =
    "SELECT rowid, -bm25(search) AS score FROM search WHERE search MATCH ?1 ORDER BY score DESC, rowid DESC";

impl SearchIndex for Database {
    fn candidates(
        &self,
        query: &Query,
        options: &SearchOptions,
        on_progress: OnProgress,
        offer: &mut dyn FnMut(Candidate) -> Result<bool>,
    ) -> Result<()> {
        let is_complete = catch_up::run(self, PROGRESS_COLUMN, on_progress, search_index::index_page)?;
        self.read(WaitPolicy::Full, |tx| {
            let mut holders = Holders { tx, options, by_log: HashMap::new() };
            tx.each(BY_SCORE, [expression(query, options)], |row| {
                let pos = row.get(0)?;
                let Some(holder) = holders.of(pos)? else { return Ok(true) };
                offer(Candidate { holder, entry: chunks::entry_at(tx, pos), score: Some(row.get(1)?) })
            })?;
            if !is_complete {
                for range in catch_up::behind(tx, PROGRESS_COLUMN)? {
                    offer_unindexed(range, &mut holders, offer)?;
                }
            }
            Ok(())
        })
    }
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
    mut range: Range<Pos>,
    holders: &mut Holders,
    offer: &mut dyn FnMut(Candidate) -> Result<bool>,
) -> Result<()> {
    while !range.is_empty() {
        let page = match chunks::next_page(holders.tx, &mut range) {
            Ok(page) => page.into_iter().map(|(pos, entry)| (pos, Ok(entry))).collect(),
            Err(error) if error.kind() == ErrorKind::Corrupt => {
                range.start += 1;
                vec![(range.start - 1, Err(error))]
            }
            Err(error) => return Err(error),
        };
        for (pos, entry) in page {
            if let Some(holder) = holders.of(pos)? {
                offer(Candidate { holder, entry, score: None })?;
            }
        }
    }
    Ok(())
}

/// Finds the first session that has an entry and passes the filters.
struct Holders<'a> {
    tx: &'a Transaction<'a>,
    options: &'a SearchOptions,
    by_log: HashMap<SessionKey, Vec<Holding>>,
}

impl Holders<'_> {
    fn of(&mut self, pos: Pos) -> Result<Option<&Holder>> {
        let SearchOptions { cwd, session_id, .. } = self.options;
        let passes = |Holding { holder, .. }: &Holding| {
            cwd.as_ref().is_none_or(|cwd| *cwd == holder.cwd)
                && session_id.as_ref().is_none_or(|id| *id == holder.id)
        };
        let passing = match self.by_log.entry(log_of(pos)) {
            hash_map::Entry::Occupied(known) => known.into_mut(),
            hash_map::Entry::Vacant(unknown) => {
                unknown.insert(holdings::of_log(self.tx, log_of(pos))?.into_iter().filter(passes).collect())
            }
        };
        Ok(passing.iter().find(|holding| holding.range.contains(&pos)).map(|holding| &holding.holder))
    }
}
