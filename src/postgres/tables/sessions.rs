//! The tables of sessions, their heads and their shared ranges.

use super::encoding::key_of;
use crate::base::{Error, Micros, Result, Text, unless_damaged};
use crate::engine::{EntryMap, SessionKey, SessionRecord, SessionRef, SharedRange};
use crate::model::{Header, MetadataFilter, State};
use crate::postgres::connection::{Batch, Row, Sql, Statement, sql};

/// The columns that [`record`] takes, for a query on `sessions s`.
pub(crate) const RECORD: &str = "s.key, s.header, s.given_name, s.parent_alias, s.is_removed";

/// A session as one write left it.
#[derive(Clone)]
pub(crate) struct Head {
    /// Tells the session from any other that has had its key.
    pub birth: i64,
    pub stamp: Stamp,
    pub state: State,
}

/// Names one write, even among those that the server has lost.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Stamp {
    pub version: i64,
    pub writer: i64,
}

impl Head {
    /// Fails as not found once the session has been deleted or lost.
    pub fn load(sql: &dyn Sql, session: &SessionRef, birth: i64) -> Result<Self> {
        const SQL: &str = "SELECT version, writer, birth, state FROM @.heads WHERE key = $1 AND birth = $2";
        let row = sql.row(sql!(SQL, session.key, birth))?;
        Self::read(&row.ok_or_else(|| Error::session_not_found(&session.id))?, 0)
    }

    pub fn read(row: &Row, first: usize) -> Result<Self> {
        let (stamp, birth) = (Stamp::read(row, first)?, row.get(first + 2)?);
        Ok(Self { birth, stamp, state: row.json(first + 3, "its derived state")? })
    }
}

impl Stamp {
    /// None if the session is not there.
    pub fn load(sql: &dyn Sql, session: &SessionRef) -> Result<Option<Self>> {
        let query =
            sql!("SELECT version, writer FROM @.heads JOIN @.sessions s USING (key) WHERE").then(is(session));
        sql.row(query)?.map(|row| Self::read(&row, 0)).transpose()
    }

    fn read(row: &Row, first: usize) -> Result<Self> {
        Ok(Self { version: row.get(first)?, writer: row.get(first + 1)? })
    }
}

/// A visible session.
pub(crate) struct SessionRow {
    pub record: SessionRecord,
    pub parent_alias: Option<String>,
    pub map: EntryMap,
    /// Its state may be damaged.
    pub head: Result<Head>,
    pub birth: i64,
    pub stamp: Stamp,
    pub count: u32,
    pub updated: Micros,
}

impl SessionRow {
    pub fn by_id(sql: &dyn Sql, id: &Text) -> Result<Option<Self>> {
        Self::load(sql, has_id(id))
    }

    pub fn by_key(sql: &dyn Sql, key: SessionKey) -> Result<Option<Self>> {
        Self::load(sql, sql!("s.key = $1", key))
    }

    pub fn by_reference(sql: &dyn Sql, session: &SessionRef) -> Result<Option<Self>> {
        Self::load(sql, is(session))
    }

    fn load(sql: &dyn Sql, condition: Statement) -> Result<Option<Self>> {
        let query = format!(
            "SELECT {RECORD}, version, writer, birth, state, count, updated,
                    ARRAY(SELECT unnest(ARRAY[seq, length, pos]) FROM (SELECT * FROM @.loans WHERE session = s.key ORDER BY seq) l)
             FROM @.sessions s JOIN @.heads USING (key) WHERE"
        );
        let Some(row) = sql.row(sql!(query).then(condition))? else { return Ok(None) };
        let mut records = [record(&row)?];
        find_parents(sql, &mut records)?;
        let [(record, parent_alias)] = records;
        let mut map = EntryMap::own(record.key);
        for &[seq, length, pos] in row.get::<Vec<i64>>(11)?.as_chunks().0 {
            let range = seq.try_into().ok().zip(length.try_into().ok());
            let (seq, length) =
                range.ok_or_else(|| Error::damaged("the record of what it shares with other sessions"))?;
            map.share(SharedRange { seq, length, pos });
        }
        let (head, stamp, birth) = (Head::read(&row, 5), Stamp::read(&row, 5)?, row.get(7)?);
        Ok(Some(Self {
            record,
            parent_alias,
            map,
            head,
            birth,
            stamp,
            count: row.small(9)?,
            updated: row.get(10)?,
        }))
    }
}

/// A record that lacks its `imported_parent`, and the alias by which to find that.
pub(crate) type PartialRecord = (SessionRecord, Option<String>);

pub(crate) fn record(row: &Row) -> Result<PartialRecord> {
    let header = String::from_utf8(row.get(1)?).ok().and_then(|json| Header::parse(json).ok());
    let header = header.ok_or_else(|| Error::damaged("a session's header"))?;
    let (given_name, is_removed) = (row.optional_text(2)?, row.get(4)?);
    Ok((
        SessionRecord { key: row.get(0)?, header, imported_parent: None, given_name, is_removed },
        row.get(3)?,
    ))
}

/// A query of its own, since few sessions need it and all would pay for planning it.
pub(crate) fn find_parents(sql: &dyn Sql, records: &mut [PartialRecord]) -> Result<()> {
    const SQL: &str = "SELECT (SELECT p.id FROM @.sources JOIN @.sessions p ON p.key = session
                               WHERE (alias = name OR origin = name) AND p.id IS NOT NULL ORDER BY p.key LIMIT 1)
                       FROM unnest($1) WITH ORDINALITY AS wanted (name, place) ORDER BY place";
    let aliases: Vec<String> = records.iter().filter_map(|(_, alias)| alias.clone()).collect();
    if !aliases.is_empty() {
        let forks = records.iter_mut().filter(|(_, alias)| alias.is_some());
        for ((record, _), row) in forks.zip(sql.rows(sql!(SQL, aliases))?) {
            record.imported_parent = row.optional_text(0)?;
        }
    }
    Ok(())
}

pub(crate) fn add_shared(batch: &mut Batch, session: SessionKey, shared: &[SharedRange]) {
    const SQL: &str = "INSERT INTO @.loans SELECT $1, * FROM unnest($2, $3, $4)
        ON CONFLICT (session, seq) DO UPDATE SET length = excluded.length, pos = excluded.pos";
    let (seqs, lengths, positions): (Vec<i64>, Vec<i64>, Vec<i64>) =
        shared.iter().map(|range| (i64::from(range.seq), i64::from(range.length), range.pos)).collect();
    batch.push(sql!(SQL, session, seqs, lengths, positions));
}

pub(crate) fn replace_shared(batch: &mut Batch, map: &EntryMap) {
    let seqs: Vec<i64> = map.shared.iter().map(|range| range.seq.into()).collect();
    batch.push(sql!("DELETE FROM @.loans WHERE session = $1 AND seq <> ALL ($2)", map.key, seqs));
    add_shared(batch, map.key, &map.shared);
}

/// A condition on `sessions`.
pub(crate) fn has_id(id: &Text) -> Statement<'_> {
    sql!("id_key = $1 AND id = $2", key_of(&[id.escaped()]), id.escaped())
}

/// A condition on `sessions s`.
pub(crate) fn is(session: &SessionRef) -> Statement<'_> {
    sql!("s.key = $1 AND s.id = $2", session.key, session.id.escaped())
}

/// A condition on `sessions` that every match of the filter meets.
pub(crate) fn may_match(filter: Option<&MetadataFilter>) -> Statement<'static> {
    let terms: Vec<i64> = filter.into_iter().flat_map(MetadataFilter::terms).collect();
    if terms.is_empty() { sql!("true") } else { sql!("terms @> $1", terms) }
}

/// The visible sessions that match. Damaged ones are left out.
pub(crate) fn matching(sql: &dyn Sql, filter: &MetadataFilter) -> Result<Vec<SessionKey>> {
    let query = sql!(format!("SELECT {RECORD} FROM @.sessions s WHERE id IS NOT NULL AND"));
    let mut keys = Vec::new();
    for row in sql.rows(query.then(may_match(Some(filter))).slow())? {
        let found = unless_damaged(record(&row))?.map(|(record, _)| record);
        keys.extend(found.filter(|record| record.header.matches(filter)).map(|record| record.key));
    }
    Ok(keys)
}
