//! The record of what has been imported from where.

use rusqlite::{Row, ToSql};

use crate::base::{Result, Text};
use crate::engine::{ImportCursor, SessionKey, SessionRef, Source, SourceQuery, SourceRecord};
use crate::sqlite::connection::Transaction;
use crate::sqlite::encoding::Checksummed;

pub(crate) fn find(tx: &Transaction, query: SourceQuery) -> Result<Vec<Source>> {
    // Thousands of conversations may share an id, and only a few of them can be compared with a file.
    const BY_ORIGIN: &str = "origin = ?1 AND file IN (
        SELECT * FROM (SELECT file FROM sources WHERE origin = ?1 LIMIT 8)
        UNION ALL SELECT * FROM (SELECT file FROM sources WHERE opening IS ?2 AND origin = ?1 LIMIT 64)
        UNION ALL SELECT * FROM (SELECT file FROM sources WHERE opening IS NULL AND origin = ?1 LIMIT 64))";
    // Without the `+`, SQLite goes through the whole table in the order of its index on `session`.
    let order = if matches!(query, SourceQuery::Below(_)) { "file" } else { "+session" };
    let select = |condition: &str, values: &[&dyn ToSql]| {
        let sql = format!(
            "SELECT file, alias, origin, receipt, session, sessions.id
             FROM sources LEFT JOIN sessions ON key = session WHERE {condition} ORDER BY {order}"
        );
        tx.rows(&sql, values, read)
    };
    match query {
        SourceQuery::File(file) => select("file = ?1", &[&file]),
        SourceQuery::Below(start) => select("file >= ?1 AND file < ?1 || char(1114111)", &[&start]),
        SourceQuery::Alias(alias) => select("alias = ?1", &[&alias]),
        SourceQuery::Origin(origin, opening) => select(BY_ORIGIN, &[origin, &opening.map(u64::cast_signed)]),
        SourceQuery::Session(SessionRef { key, id }) => {
            select("session = ?1 AND sessions.id = ?2", &[key, id])
        }
    }
}

/// A session's id in the files that it was imported from. None if there are none.
pub(crate) fn origin_of(tx: &Transaction, session: SessionKey) -> Result<Option<Text>> {
    tx.value("SELECT origin FROM sources WHERE session = ?1 LIMIT 1", [session])
}

pub(crate) fn relatives(tx: &Transaction, source: &SourceRecord, parent: Option<&str>) -> Result<Vec<Text>> {
    const SQL: &str = "SELECT id FROM sources JOIN sessions ON key = session WHERE alias = ?3 OR origin = ?3
                       UNION ALL SELECT id FROM sessions WHERE parent_file IN (?1, ?2, ?3)
                       UNION ALL SELECT id FROM (SELECT session FROM sources WHERE opening = ?4 LIMIT 16)
                                 CROSS JOIN sessions ON key = session WHERE coalesce(?3, parent_file) IS NOT NULL
                       LIMIT 16";
    let mut ids = Vec::new();
    for id in tx.column(SQL, (&source.alias, &source.origin, parent, source.opening.map(u64::cast_signed)))? {
        if ids.len() < 4 && !ids.contains(&id) {
            ids.push(id);
        }
    }
    Ok(ids)
}

fn read(row: &Row) -> Result<Source> {
    let cursor =
        row.get::<_, Checksummed>(3)?.open(0, "a cursor").unwrap_or_else(|_| ImportCursor::damaged());
    let record =
        SourceRecord { file: row.get(0)?, alias: row.get(1)?, origin: row.get(2)?, opening: None, cursor };
    let session = row.get::<_, Option<SessionKey>>(4)?.zip(row.get(5)?);
    Ok(Source { record, session: session.map(|(key, id)| SessionRef { key, id }) })
}

pub(crate) fn save(tx: &Transaction, record: &SourceRecord, session: Option<SessionKey>) -> Result<()> {
    const SQL: &str = "INSERT INTO sources VALUES (?1, ?2, ?3, ?4, ?5, ?6) ON CONFLICT DO UPDATE
                       SET alias = ?3, session = ?4, receipt = ?5, opening = coalesce(?6, opening)";
    let (cursor, opening) = (Checksummed::new(&record.cursor, 0)?, record.opening.map(u64::cast_signed));
    let row = (&record.file, &record.origin, &record.alias, session, cursor, opening);
    tx.run(SQL, row).map(drop)
}

pub(crate) fn forget(tx: &Transaction, session: SessionKey) -> Result<()> {
    tx.run("DELETE FROM sources WHERE session = ?1", [session]).map(drop)
}
