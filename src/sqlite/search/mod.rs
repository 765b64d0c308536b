//! Full-text search. The index catches up when asked, so appends never pay for it.

mod index;

use std::collections::{HashMap, hash_map};
use std::ops::Range;

use serde::{Deserialize, Serialize};

pub(super) use index::{discard_index, merge_index};

use self::index::{index_page, role_word};
use super::chunks::{self, ANY_KIND, Chunk};
use super::logs::{self, Holding};
use super::position::{Key, Pos, log_of};
use super::tx::Tx;
use super::{Store, catalog, catch_up};
use crate::error::unless_damaged;
use crate::search::{Document, Query};
use crate::{Entry, OnProgress, Result, Text};

const DEFAULT_LIMIT: u32 = 20;

const BY_RANK: &str =
    "SELECT rowid, -bm25(search) AS score FROM search WHERE search MATCH ?1 ORDER BY score DESC, rowid DESC";

/// Where to search.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct SearchOptions {
    /// Only in sessions of exactly this directory.
    pub cwd: Option<Text>,
    /// Only in this session.
    pub session_id: Option<Text>,
    /// Only in messages of this role, or other entries of this type.
    pub role: Option<Text>,
    /// At most so many hits; 20 by default.
    pub limit: Option<u32>,
}

/// An entry that matches.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Hit {
    /// Of the sessions that share the entry and pass the filters, the one that had it first.
    pub session_id: Text,
    /// That session's directory.
    pub cwd: Text,
    /// The entry.
    pub entry_id: Text,
    /// A message's role, or else the entry's type.
    pub role: Text,
    /// The entry's `timestamp`.
    pub timestamp: Text,
    /// The text around the first match, on one line.
    pub snippet: String,
    /// Higher is better. Comparable only within one search.
    pub score: f64,
}

impl Store {
    /// Finds the entries that hold every word and "quoted phrase" of `text`, best first.
    pub fn search(&self, text: &str, options: &SearchOptions, on_progress: OnProgress) -> Result<Vec<Hit>> {
        if let Some(id) = &options.session_id {
            self.read(|tx| catalog::key_of(tx, id))?.ok_or_else(|| catalog::not_found(id))?;
        }
        let query = Query::parse(text);
        if query.phrases.is_empty() {
            return Ok(Vec::new());
        }
        let is_indexed = self.catch_up("searched", on_progress, index_page)?;
        let limit = options.limit.unwrap_or(DEFAULT_LIMIT) as usize;
        let mut hits = self.read(|tx| {
            let mut finder = Finder { tx, query: &query, options, holdings: HashMap::new() };
            let mut hits = finder.in_index(limit)?;
            for range in if is_indexed { Vec::new() } else { catch_up::behind(tx, "searched")? } {
                finder.by_reading(range, limit, &mut hits)?;
            }
            Ok(hits)
        })?;
        hits.truncate(limit);
        Ok(hits)
    }
}

struct Finder<'a> {
    tx: &'a Tx<'a>,
    query: &'a Query,
    options: &'a SearchOptions,
    /// Those that pass the filters.
    holdings: HashMap<Key, Vec<Holding>>,
}

impl Finder<'_> {
    fn in_index(&mut self, limit: usize) -> Result<Vec<Hit>> {
        // Words hold no quotes, so nothing the user typed can become query syntax.
        let phrases = self
            .query
            .phrases
            .iter()
            .map(|phrase| phrase.join(" "))
            .chain(self.options.role.as_ref().map(role_word));
        let expression = phrases.map(|phrase| format!("\"{phrase}\"")).collect::<Vec<_>>().join(" ");
        let (tx, mut hits) = (self.tx, Vec::new());
        tx.each(BY_RANK, [expression], |row| {
            let (pos, score) = (row.get(0)?, row.get(1)?);
            if let Some(holder) = self.holder(pos)?
                && let Some(entry) = self.past_damage(pos, entry_at(tx, pos))?
            {
                hits.extend(self.hit(holder, &entry).map(|hit| Hit { score, ..hit }));
            }
            Ok(hits.len() < limit)
        })?;
        Ok(hits)
    }

    /// For entries that the index lacks.
    fn by_reading(&mut self, mut range: Range<Pos>, limit: usize, hits: &mut Vec<Hit>) -> Result<()> {
        while !range.is_empty() {
            let page = chunks::next_page(self.tx, &mut range);
            let Some(page) = self.past_damage(range.start, page)? else {
                range.start += 1;
                continue;
            };
            for (pos, entry) in page {
                hits.extend(self.holder(pos)?.and_then(|holder| self.hit(holder, &entry)));
            }
            hits.sort_by(|left, right| right.score.total_cmp(&left.score));
            hits.truncate(limit);
        }
        Ok(())
    }

    /// Damage at `pos` fails only a search that names a session which has that entry.
    fn past_damage<T>(&mut self, pos: Pos, read: Result<T>) -> Result<Option<T>> {
        match &self.options.session_id {
            Some(id) if read.is_err() && self.holder(pos)?.is_some() => {
                read.map(Some).map_err(|error| error.within(|| format!("session {id}")))
            }
            _ => unless_damaged(read),
        }
    }

    fn holder(&mut self, pos: Pos) -> Result<Option<Holding>> {
        let SearchOptions { cwd, session_id, .. } = self.options;
        let passes = |holding: &Holding| {
            cwd.as_ref().is_none_or(|cwd| *cwd == holding.cwd)
                && session_id.as_ref().is_none_or(|id| *id == holding.id)
        };
        let holdings = match self.holdings.entry(log_of(pos)) {
            hash_map::Entry::Occupied(known) => known.into_mut(),
            hash_map::Entry::Vacant(unknown) => {
                unknown.insert(logs::holdings(self.tx, log_of(pos))?.into_iter().filter(passes).collect())
            }
        };
        Ok(holdings.iter().find(|holding| holding.range.contains(&pos)).cloned())
    }

    fn hit(&self, holder: Holding, entry: &Entry) -> Option<Hit> {
        let Document { role, text } = Document::of(entry)
            .filter(|found| self.options.role.as_ref().is_none_or(|role| *role == found.role))?;
        let found = self.query.find_in(&text)?;
        Some(Hit {
            session_id: holder.id,
            cwd: holder.cwd,
            entry_id: entry.id().clone(),
            role,
            timestamp: entry.fields().text("timestamp")?,
            snippet: found.snippet,
            score: found.density,
        })
    }
}

fn entry_at(tx: &Tx, pos: Pos) -> Result<Entry> {
    Chunk::holding(tx, pos, ANY_KIND)?.ok_or_else(|| chunks::damaged(pos))?.entry(pos)
}
