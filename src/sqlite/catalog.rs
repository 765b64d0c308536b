//! The engine's [`Catalog`].

use std::sync::Arc;

use rusqlite::Row;

use super::connection::{Database, Task, Transaction};
use super::draft::SqliteDraft;
use super::session::SqliteSession;
use super::survey::SqliteSurvey;
use super::tables::{Head, SESSION_COLUMNS, SessionRow, metadata_terms, progress, sessions};
use super::upkeep::{deletion, wiping};
use crate::base::{Micros, Result, Text, unless_damaged};
use crate::engine::{
    Cache, Catalog, Consistency, Draft, EngineInfo, EntryMap, Group, ListQuery, ListedSession, OpenedSession,
    Owner, PlanRemoval, Publication, SessionKey, SessionRecord, SessionRef, Step, Survey, WaitPolicy,
};
use crate::model::{Header, Seq, State};

/// The fact that holds the key of the session which the database was created for.
const MAIN_SESSION: &str = "main";

impl Catalog for Database {
    fn info(&self) -> &EngineInfo {
        &self.info
    }

    fn create(&self, header: &Header, now: Micros) -> Result<OpenedSession> {
        self.write(WaitPolicy::Full, |tx| SqliteSession::open(self, tx, create(tx, header, now)?))
    }

    fn begin_draft(&self) -> Result<Box<dyn Draft>> {
        Ok(Box::new(SqliteDraft::begin(self.shared()?)?))
    }

    fn open(&self, id: &Text, wait: WaitPolicy) -> Result<Option<OpenedSession>> {
        self.read(wait, |tx| {
            sessions::require_quick_header(tx, "id", id)?;
            SessionRow::by_id(tx, id)?.map(|row| SqliteSession::open(self, tx, row)).transpose()
        })
    }

    fn key_of(&self, id: &Text) -> Result<Option<SessionKey>> {
        self.read(WaitPolicy::Full, |tx| sessions::key_of(tx, id))
    }

    fn main_session_ids(&self) -> Result<Vec<Text>> {
        const SQL: &str = "SELECT id FROM sessions WHERE id IS NOT NULL AND key = coalesce(?1, key) LIMIT 2";
        self.read(WaitPolicy::Full, |tx| tx.column(SQL, [tx.fact(MAIN_SESSION)?]))
    }

    fn list(&self, query: &ListQuery) -> Result<Vec<ListedSession>> {
        let by_cwd = if query.cwd.is_some() { "cwd = ?1" } else { "?1 IS NULL" };
        let by_id =
            if query.id_prefix.is_some() { "id >= ?2 AND id < ?2 || char(1114111)" } else { "?2 IS NULL" };
        let by_age =
            if query.idle_since.is_some() { "active_at < ?3 AND updated_at < ?3" } else { "?3 IS NULL" };
        let (active, key) = query.below.unwrap_or((Micros::MAX, SessionKey::MAX));
        let (limit, mut found) = (query.limit.unwrap_or(usize::MAX), Vec::new());
        let matches = |listed: &ListedSession| query.admits(&listed.record);
        self.read(WaitPolicy::Full, |tx| {
            let rarest = query.metadata.map(|filter| metadata_terms::rarest(tx, filter)).transpose()?.flatten();
            // A few sessions are fetched and sorted. Many are met soon enough in the order of activity.
            let (table, by_term) = match &rarest {
                None => ("sessions", "?6 IS NULL"),
                Some(rarest) if rarest.is_common => {
                    ("sessions", "EXISTS (SELECT 1 FROM metadata_terms WHERE term = ?6 AND session = +sessions.key)")
                }
                Some(_) => ("sessions NOT INDEXED", "sessions.key IN (SELECT session FROM metadata_terms WHERE term = ?6)"),
            };
            let sql = format!(
                "SELECT {SESSION_COLUMNS}, active_at, updated_at, head FROM {table} CROSS JOIN logs ON logs.key = sessions.key
                 WHERE {by_cwd} AND {by_id} AND {by_age} AND {by_term} AND (active_at, sessions.key) < (?4, ?5)
                 ORDER BY active_at DESC, sessions.key DESC"
            );
            let term = rarest.map(|rarest| rarest.term);
            tx.each(&sql, (query.cwd, query.id_prefix, query.idle_since, active, key, term), |row| {
                if found.len() < limit {
                    found.extend(unless_damaged(listed(row))?.filter(matches));
                }
                Ok(found.len() < limit)
            })
        })?;
        Ok(found)
    }

    fn records(&self, cwd: Option<&Text>) -> Result<Vec<SessionRecord>> {
        let by_cwd = if cwd.is_some() { "cwd = ?1" } else { "?1 IS NULL" };
        let sql = format!("SELECT {SESSION_COLUMNS} FROM sessions WHERE {by_cwd} AND header IS NOT NULL");
        let rows = self
            .read(WaitPolicy::Full, |tx| tx.rows(&sql, [cwd], |row| unless_damaged(SessionRow::read(row))))?;
        Ok(rows.into_iter().flatten().map(|row| row.record).filter(|record| !record.is_removed).collect())
    }

    fn save_hints(&self, states: &[(SessionRef, State)]) -> Result<()> {
        self.write(WaitPolicy::Brief, |tx| {
            states.iter().try_for_each(|(session, state)| Head::save_hints(tx, session, state))
        })
    }

    fn directories(&self) -> Result<Vec<Text>> {
        // It leaps through the index, so the time does not depend on how many sessions each has.
        const SQL: &str = "WITH RECURSIVE found(name) AS (
                               SELECT min(cwd) FROM sessions
                               UNION ALL SELECT (SELECT min(cwd) FROM sessions WHERE cwd > name) FROM found WHERE name IS NOT NULL)
                           SELECT name FROM found WHERE name IS NOT NULL";
        self.read(WaitPolicy::Full, |tx| tx.column(SQL, []))
    }

    fn survey(&self, _: Consistency, work: &mut dyn FnMut(&dyn Survey) -> Result<()>) -> Result<()> {
        self.read(WaitPolicy::Full, |tx| work(&SqliteSurvey { tx, owners: &self.owners }))
    }

    fn fill(&self, cache: Cache, steps: &[Step], is_last: bool) -> Result<bool> {
        let is_stored = self.write(WaitPolicy::Full, |tx| progress::advance(tx, cache, steps))?;
        if is_last && cache == Cache::Words {
            self.request(Task::MergeIndex);
        }
        Ok(is_stored)
    }

    fn delete(&self, session: &SessionRef, tallies: &[Group], plan: PlanRemoval) -> Result<bool> {
        deletion::delete(self, session, tallies, plan)
    }

    fn collect(&self) -> Result<()> {
        wiping::wipe(self)
    }

    fn forget(&self, keys: &[SessionKey]) -> Result<()> {
        deletion::forget(self, keys)
    }

    fn write_together(&self, calls: &mut dyn FnMut()) -> Result<()> {
        self.write_group(calls)
    }

    fn revision(&self, wait: WaitPolicy) -> Result<u64> {
        Self::revision(self, wait)
    }

    fn entry_counts(&self, keys: &[SessionKey]) -> Result<Vec<Option<Seq>>> {
        const SQL: &str = "SELECT length FROM logs WHERE key = ?1 AND head IS NOT NULL";
        self.read(WaitPolicy::Full, |tx| keys.iter().map(|key| tx.value(SQL, [key])).collect())
    }

    fn new_owner(&self, wait: WaitPolicy) -> Result<Arc<dyn Owner>> {
        self.info.require_writable()?;
        self.require_quick_files(wait)?;
        Ok(self.owners.acquire()?)
    }

    fn close(&self) {
        self.shut_down();
    }
}

impl Database {
    pub(crate) fn create_main_session(&self, header: &Header, now: Micros) -> Result<()> {
        self.write(WaitPolicy::Full, |tx| tx.set_fact(MAIN_SESSION, create(tx, header, now)?.record.key))
    }
}

fn create(tx: &Transaction, header: &Header, now: Micros) -> Result<SessionRow> {
    let publication = Publication::new(header.clone(), now);
    let row = sessions::publish(tx, &EntryMap::own(sessions::reserve(tx, None)?), &publication)?;
    Head::reset(tx, &row.record.reference(), State::default(), now)?;
    Ok(row)
}

fn listed(row: &Row) -> Result<ListedSession> {
    let record = SessionRow::read(row)?.record;
    let state = Head::decode(&row.get(5)?, &record.reference())?.state;
    Ok(ListedSession { record, state, updated: row.get(4)?, active: row.get(3)? })
}
