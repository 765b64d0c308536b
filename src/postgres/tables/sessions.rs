//! The tables of sessions, their heads and their shared ranges.

use super::encoding::key_of;
use crate::base::{Error, Micros, Result, Text, unless_damaged};
use crate::engine::{EntryMap, SessionKey, SessionRecord, SessionRef, SharedRange};
use crate::model::{Header, MetadataFilter, State};
use crate::postgres::connection::{Row, Sql, Statement, sql};

/// The columns that [`record`] takes, for a query on `sessions s`.
pub(crate) const RECORD: &str = "s.key, s.header, s.given_name, s.parent_alias, s.is_removed";

/// A session as one write left it.
#[derive(Clone)]
pub(crate) struct Head {
    pub version: i64,
    pub writer: i64,
    pub state: State,
}

impl Head {
    /// Fails as not found once the session has been deleted.
    pub fn load(sql: &dyn Sql, session: &SessionRef) -> Result<Self> {
        let row = sql.row(sql!("SELECT version, writer, state FROM @.heads WHERE key = $1", session.key))?;
        Self::read(&row.ok_or_else(|| Error::session_not_found(&session.id))?, 0)
    }

    fn read(row: &Row, first: usize) -> Result<Self> {
        Ok(Self {
            version: row.get(first)?,
            writer: row.get(first + 1)?,
            state: row.json(first + 2, "its derived state")?,
        })
    }
}

/// A visible session.
pub(crate) struct SessionRow {
    pub record: SessionRecord,
    pub parent_alias: Option<String>,
    pub map: EntryMap,
    /// Its state may be damaged.
    pub head: Result<Head>,
    pub version: i64,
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

    fn load(sql: &dyn Sql, condition: Statement) -> Result<Option<Self>> {
        let query = format!(
            "SELECT {RECORD}, version, writer, state, count, updated,
                    ARRAY(SELECT unnest(ARRAY[seq, length, pos]) FROM (SELECT * FROM @.loans WHERE session = s.key ORDER BY seq) l)
             FROM @.sessions s JOIN @.heads USING (key) WHERE"
        );
        let Some(row) = sql.row(sql!(query).then(condition))? else { return Ok(None) };
        let mut records = [record(&row)?];
        find_parents(sql, &mut records)?;
        let [(record, parent_alias)] = records;
        let mut map = EntryMap::own(record.key);
        for &[seq, length, pos] in row.get::<Vec<i64>>(10)?.as_chunks().0 {
            let range = seq.try_into().ok().zip(length.try_into().ok());
            let (seq, length) =
                range.ok_or_else(|| Error::damaged("the record of what it shares with other sessions"))?;
            map.share(SharedRange { seq, length, pos });
        }
        let (head, version, count, updated) = (Head::read(&row, 5), row.get(5)?, row.small(8)?, row.get(9)?);
        Ok(Some(Self { record, parent_alias, map, head, version, count, updated }))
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

/// A condition on `sessions`.
pub(crate) fn has_id(id: &Text) -> Statement<'_> {
    sql!("id_key = $1 AND id = $2", key_of(&[id.escaped()]), id.escaped())
}

/// A condition on `sessions` that every match of the filter meets.
pub(crate) fn may_match(filter: Option<&MetadataFilter>) -> Statement<'static> {
    let terms: Vec<i64> = filter.into_iter().flat_map(MetadataFilter::terms).collect();
    if terms.is_empty() { sql!("true") } else { sql!("terms @> $1", terms) }
}

/// The visible sessions that meet a condition and match the filter. Damaged ones are left out.
pub(crate) fn matching(
    sql: &dyn Sql,
    condition: Statement,
    filter: Option<&MetadataFilter>,
) -> Result<Vec<SessionKey>> {
    let query = sql!(format!("SELECT {RECORD} FROM @.sessions s WHERE id IS NOT NULL AND"));
    let mut keys = Vec::new();
    for row in sql.rows(query.then(may_match(filter)).then(sql!("AND")).then(condition).slow())? {
        let matches = |(record, _): &PartialRecord| {
            filter.is_none_or(|filter| filter.matches(record.header.host_metadata()))
        };
        keys.extend(unless_damaged(record(&row))?.filter(matches).map(|(record, _)| record.key));
    }
    Ok(keys)
}
