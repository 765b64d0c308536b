//! The engine's [`Catalog`].

use std::sync::Arc;

use super::commit;
use super::connection::{Database, Row, Sql, Statement, Written, sql};
use super::draft::PostgresDraft;
use super::session::PostgresSession;
use super::survey::PostgresSurvey;
use super::tables::encoding::{bytes_of, hash, key_of};
use super::tables::sessions::{Head, RECORD, SessionRow, Stamp};
use super::tables::{progress, sessions};
use super::upkeep::{deletion, gc};
use crate::base::{Error, Micros, Result, Text, unless_damaged};
use crate::engine::position::int;
use crate::engine::{
    Cache, Catalog, Consistency, Draft, EngineInfo, EntryMap, Group, ListQuery, ListedSession, OpenedSession,
    Owner, PlanRemoval, SessionKey, SessionRecord, SessionRef, Step, Survey, WaitPolicy,
};
use crate::model::{Header, Seq, State};

impl Catalog for Database {
    fn info(&self) -> &EngineInfo {
        &self.info
    }

    fn create(&self, header: &Header, now: Micros) -> Result<OpenedSession> {
        const SQL: &str = "WITH made AS (INSERT INTO @.sessions (id, creator, cwd, created, header, terms, id_key)
                                         VALUES ($1, $2, $3, $4, $5, $6, $10) ON CONFLICT (id_key) DO NOTHING RETURNING key)
                           INSERT INTO @.heads SELECT key, 0, $2, 0, $7, $7 >> 22, $8, $9, NULL, NULL, $2 FROM made RETURNING key";
        const FIND_OWN: &str = "SELECT key FROM @.sessions WHERE id_key = $1 AND creator = $2";
        let (id, creator, state) = (header.id.escaped(), commit::random_name(), State::default());
        let (json, terms) = (header.fields.as_str().as_bytes(), header.terms());
        let insert = sql!(
            SQL,
            id,
            creator,
            header.cwd.escaped(),
            header.created(),
            json,
            terms,
            now,
            hash(&header.cwd),
            bytes_of(&state)?,
            key_of(&[id])
        );
        let row = match self.writer()?.run(insert)?.pop() {
            Some(row) => row,
            None => self
                .pool
                .confirm(sql!(FIND_OWN, key_of(&[id]), creator))?
                .pop()
                .ok_or_else(|| Error::session_exists(&header.id))?,
        };
        let key = row.get(0)?;
        let record = SessionRecord {
            key,
            header: header.clone(),
            imported_parent: None,
            given_name: None,
            is_removed: false,
        };
        let head = Head { birth: creator, stamp: Stamp { version: 0, writer: creator }, state };
        Ok(PostgresSession::at(self, record, EntryMap::own(key), head))
    }

    fn begin_draft(&self) -> Result<Box<dyn Draft>> {
        Ok(Box::new(PostgresDraft::begin(self)?))
    }

    fn open(&self, id: &Text, _: WaitPolicy) -> Result<Option<OpenedSession>> {
        SessionRow::by_id(&*self.pool, id)?.map(|row| PostgresSession::open(self, row)).transpose()
    }

    fn key_of(&self, id: &Text) -> Result<Option<SessionKey>> {
        self.pool
            .row(sql!("SELECT key FROM @.sessions WHERE").then(sessions::has_id(id)))?
            .map(|row| row.get(0))
            .transpose()
    }

    fn main_session_ids(&self) -> Result<Vec<Text>> {
        self.texts(sql!("SELECT id FROM @.sessions WHERE id IS NOT NULL LIMIT 2"))
    }

    fn list(&self, query: &ListQuery) -> Result<Vec<ListedSession>> {
        let (limit, mut below) =
            (query.limit.unwrap_or(usize::MAX), query.below.unwrap_or((Micros::MAX, SessionKey::MAX)));
        let (mut records, mut rest, mut page) = (Vec::new(), Vec::new(), limit);
        while records.len() < limit {
            // Without a limit it is one query, since a session that is written between two would be in neither.
            let select = page_of(query, below, page);
            let rows = self.pool.rows(if query.limit.is_some() { select } else { select.slow() })?;
            for row in &rows {
                below = (row.get(5)?, row.get(0)?);
                let listed = sessions::record(row)
                    .and_then(|record| Ok((record, row.json::<State>(6, "its derived state")?)));
                if let Some((record, state)) = unless_damaged(listed)?
                    && query.admits(&record.0)
                    && records.len() < limit
                {
                    records.push(record);
                    rest.push((state, below.0));
                }
            }
            if rows.len() < page {
                break;
            }
            page = page.saturating_mul(4);
        }
        sessions::find_parents(&*self.pool, &mut records)?;
        let listed =
            |((record, _), (state, updated))| ListedSession { record, state, updated, active: updated };
        Ok(records.into_iter().zip(rest).map(listed).collect())
    }

    fn records(&self, cwd: Option<&Text>) -> Result<Vec<SessionRecord>> {
        Ok(self
            .list(&ListQuery { cwd, ..ListQuery::default() })?
            .into_iter()
            .map(|listed| listed.record)
            .collect())
    }

    fn save_hints(&self, states: &[(SessionRef, State)]) -> Result<()> {
        // The rest of a state is the same for everyone who has seen the same entries, so the version can stay.
        const SQL: &str = "UPDATE @.heads SET state = found.state FROM (
                               SELECT key, known.state FROM unnest($1, $2, $3) AS known (key, start, state) JOIN @.heads h USING (key)
                               WHERE substr(h.state, 1, length(start)) = start FOR NO KEY UPDATE OF h SKIP LOCKED
                           ) found WHERE heads.key = found.key";
        let start =
            |state: &State| format!(r#"{{"count":{},"digest":{},"#, state.count, state.digest).into_bytes();
        let (keys, starts): (Vec<i64>, Vec<Vec<u8>>) =
            states.iter().map(|(session, state)| (session.key, start(state))).unzip();
        let texts = states.iter().map(|(_, state)| bytes_of(state)).collect::<Result<Vec<_>>>()?;
        self.writer_now()?.write_briefly(&sql!(SQL, keys, starts, texts)).map(drop)
    }

    fn directories(&self) -> Result<Vec<Text>> {
        self.texts(sql!("SELECT DISTINCT cwd FROM @.sessions WHERE id IS NOT NULL").slow())
    }

    fn survey(
        &self,
        consistency: Consistency,
        work: &mut dyn FnMut(&dyn Survey) -> Result<()>,
    ) -> Result<()> {
        match consistency {
            Consistency::OneMoment => self.pool.snapshot(|sql| work(&PostgresSurvey(sql))),
            Consistency::Loose => work(&PostgresSurvey(&*self.pool)),
        }
    }

    fn fill(&self, cache: Cache, steps: &[Step], _: bool) -> Result<bool> {
        Ok(matches!(self.writer_now()?.write(&progress::advance(cache, steps)?)?, Written::Done(_)))
    }

    fn delete(&self, session: &SessionRef, tallies: &[Group], plan: PlanRemoval) -> Result<bool> {
        deletion::delete(self, session, tallies, plan)
    }

    fn collect(&self) -> Result<()> {
        gc::sweep(self.writer()?)
    }

    fn forget(&self, keys: &[SessionKey]) -> Result<()> {
        deletion::forget(self.writer()?, keys)
    }

    fn write_together(&self, calls: &mut dyn FnMut()) -> Result<()> {
        calls();
        Ok(())
    }

    /// It changes with every transaction that writes, anywhere on the server.
    fn revision(&self, _: WaitPolicy) -> Result<u64> {
        let row = self
            .pool
            .row(sql!("SELECT hashtextextended(pg_current_snapshot()::text, 0) & 4503599627370495"))?;
        row.map_or(Ok(0), |row| row.get(0).map(i64::cast_unsigned))
    }

    fn entry_counts(&self, keys: &[SessionKey]) -> Result<Vec<Option<Seq>>> {
        const SQL: &str = "SELECT count FROM unnest($1) WITH ORDINALITY AS wanted (key, place) LEFT JOIN @.heads USING (key) ORDER BY place";
        let count = |row: &Row| row.get::<Option<i64>>(0)?.map(|_| row.small(0)).transpose();
        self.pool.rows(sql!(SQL, keys.to_vec()))?.iter().map(count).collect()
    }

    fn new_owner(&self, _: WaitPolicy) -> Result<Arc<dyn Owner>> {
        self.info.require_writable()?;
        Ok(self.leases.reserve())
    }

    fn close(&self) {
        self.leases.release_all();
        self.pool.close();
    }
}

impl Database {
    fn texts(&self, query: Statement) -> Result<Vec<Text>> {
        self.pool.rows(query)?.iter().map(|row| row.text(0)).collect()
    }
}

/// The server plans each query for its values, so a condition that is not asked for costs nothing.
fn page_of<'a>(query: &ListQuery<'a>, (updated, key): (Micros, SessionKey), length: usize) -> Statement<'a> {
    let select = format!(
        "SELECT {RECORD}, updated, state FROM @.heads h JOIN @.sessions s USING (key)
         WHERE period <= $1 >> 22 AND (updated, h.key) < ($1, $2) AND ($3 IS NULL OR cwd = $3 AND cwd_hash = $4)
           AND ($5 IS NULL OR left(id, 100) BETWEEN left($5, 100) AND left($5, 100) || $6 AND starts_with(id, $5))
           AND ($7 IS NULL OR period <= $7 >> 22 AND updated < $7) AND"
    );
    let (cwd, prefix) = (query.cwd.map(Text::escaped), query.id_prefix.map(Text::escaped));
    sql!(select, updated, key, cwd, query.cwd.map(hash), prefix, "\u{10FFFF}", query.idle_since)
        .then(sessions::may_match(query.metadata))
        .then(sql!("ORDER BY period DESC, updated DESC, h.key DESC LIMIT $1", int(length)))
}
