//! Lists of sessions. None reads an entry.
//!
//! A damaged session is left out, so that it hides no other. Opening it, or `check`, tells what is wrong.

use rusqlite::Row;
use serde::{Deserialize, Serialize};

use super::Store;
use super::catalog::{LISTING, Listing};
use super::head::Head;
use super::position::Key;
use super::tx::Tx;
use crate::error::unless_damaged;
use crate::time::{self, Micros};
use crate::{ErrorKind, Metadata, Result, Stats, Text};

/// Which sessions to list.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct ListOptions {
    /// Only those of exactly this directory.
    pub cwd: Option<Text>,
    /// Only those whose id starts with this.
    pub id_prefix: Option<Text>,
    /// At most so many.
    pub limit: Option<u32>,
    /// Only those after the summary that had this cursor.
    pub cursor: Option<String>,
}

/// What a resume picker shows.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Summary {
    /// What the session was created with.
    #[serde(flatten)]
    pub metadata: Metadata,
    /// Its name, or else the title it was imported with.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<Text>,
    /// The first 500 characters of its first user message.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub first_message: Option<Text>,
    /// When it was last written; for an import, the time of its last entry.
    pub updated_at: Text,
    /// How many entries it has.
    pub entry_count: u32,
    /// Its totals.
    pub stats: Stats,
    /// Where the next page starts.
    pub cursor: String,
}

impl Store {
    /// Summaries, newest activity first.
    pub fn list(&self, options: &ListOptions) -> Result<Vec<Summary>> {
        let (active_at, key) = options.cursor.as_deref().map_or(Ok((Micros::MAX, Key::MAX)), parse_cursor)?;
        let cwd = options.cwd.as_ref().filter(|cwd| !cwd.is_empty());
        let by_cwd = if cwd.is_some() { "cwd = ?1" } else { "?1 IS NULL" };
        let by_id =
            if options.id_prefix.is_some() { "id >= ?2 AND id < ?2 || char(1114111)" } else { "?2 IS NULL" };
        let filter = format!("{by_cwd} AND {by_id} AND (active_at, sessions.key) < (?3, ?4)");
        let limit = options.limit.map_or(usize::MAX, |limit| limit as usize);
        let summaries =
            self.read(|tx| self.summaries(tx, &filter, (cwd, &options.id_prefix, active_at, key), limit))?;
        Ok(summaries.into_iter().map(|(_, summary)| summary).collect())
    }

    pub(super) fn summaries_before(&self, cutoff: Micros) -> Result<Vec<(Key, Summary)>> {
        self.read(|tx| self.summaries(tx, "active_at < ?1 AND updated_at < ?1", [cutoff], usize::MAX))
    }

    /// Newest first by creation, as the harness's repo lists.
    pub(super) fn metadata_by_age(&self, cwd: Option<&Text>) -> Result<Vec<(Micros, Metadata)>> {
        let by_cwd = if cwd.is_some() { "cwd = ?1" } else { "?1 IS NULL" };
        let sql = format!("SELECT {LISTING}, created_at FROM sessions WHERE {by_cwd} AND header IS NOT NULL");
        let read = |row: &Row| Ok((row.get(3)?, Listing::read(row)?));
        let mut listings: Vec<(Micros, Listing)> = self
            .read(|tx| tx.rows(&sql, [cwd], |row| unless_damaged(read(row))))?
            .into_iter()
            .flatten()
            .collect();
        listings.sort_by_key(|(created, listing)| std::cmp::Reverse((*created, listing.key)));
        Ok(listings
            .into_iter()
            .map(|(created, listing)| (created, listing.metadata(&self.database)))
            .collect())
    }

    fn summaries(
        &self,
        tx: &Tx,
        filter: &str,
        params: impl rusqlite::Params,
        limit: usize,
    ) -> Result<Vec<(Key, Summary)>> {
        let sql = format!(
            "SELECT {LISTING}, active_at, updated_at, head FROM sessions CROSS JOIN logs ON logs.key = sessions.key
             WHERE {filter} ORDER BY active_at DESC, sessions.key DESC"
        );
        let mut summaries = Vec::new();
        tx.each(&sql, params, |row| {
            if summaries.len() < limit {
                summaries.extend(unless_damaged(self.summary(row))?);
            }
            Ok(summaries.len() < limit)
        })?;
        Ok(summaries)
    }

    fn summary(&self, row: &Row) -> Result<(Key, Summary)> {
        let listing = Listing::read(row)?;
        let state = Head::open(&row.get(5)?, &listing.identity())?.state;
        let summary = Summary {
            metadata: listing.metadata(&self.database),
            name: state.name.or_else(|| listing.header.fields.nonempty_text("title")),
            first_message: state.first_message,
            updated_at: time::iso(row.get(4)?),
            entry_count: state.count,
            stats: state.stats,
            cursor: format!("{}.{}", row.get::<_, Micros>(3)?, listing.key),
        };
        Ok((listing.key, summary))
    }
}

fn parse_cursor(cursor: &str) -> Result<(Micros, Key)> {
    let parts = cursor.split_once('.').and_then(|(time, key)| Some((time.parse().ok()?, key.parse().ok()?)));
    parts.ok_or_else(|| {
        ErrorKind::InvalidArgument
            .because(format!("`cursor` must come from a listed summary, not be \"{cursor}\""))
    })
}
