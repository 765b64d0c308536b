//! The record of what has been imported from where.

use rusqlite::{Row, ToSql};

use crate::base::Result;
use crate::engine::{ImportCursor, SessionKey, SessionRef, Source, SourceQuery, SourceRecord};
use crate::sqlite::connection::Transaction;
use crate::sqlite::encoding::Checksummed;

pub(crate) fn find(tx: &Transaction, query: SourceQuery) -> Result<Vec<Source>> {
    let (column, value): (&str, &dyn ToSql) = match &query {
        SourceQuery::File(file) => ("file", file),
        SourceQuery::Alias(alias) => ("alias", alias),
        SourceQuery::Origin(origin) => ("origin", origin),
        SourceQuery::Session(key) => ("session", key),
    };
    let sql = format!(
        "SELECT file, alias, origin, receipt, session, sessions.id
         FROM sources LEFT JOIN sessions ON key = session WHERE {column} = ?1 ORDER BY session"
    );
    tx.rows(&sql, [value], read)
}

fn read(row: &Row) -> Result<Source> {
    let cursor =
        row.get::<_, Checksummed>(3)?.open(0, "a cursor").unwrap_or_else(|_| ImportCursor::damaged());
    let record = SourceRecord { file: row.get(0)?, alias: row.get(1)?, origin: row.get(2)?, cursor };
    let session = row.get::<_, Option<SessionKey>>(4)?.zip(row.get(5)?);
    Ok(Source { record, session: session.map(|(key, id)| SessionRef { key, id }) })
}

pub(crate) fn save(tx: &Transaction, record: &SourceRecord, session: Option<SessionKey>) -> Result<()> {
    let row = (&record.file, &record.origin, &record.alias, session, Checksummed::new(&record.cursor, 0)?);
    tx.run("INSERT OR REPLACE INTO sources VALUES (?1, ?2, ?3, ?4, ?5)", row)?;
    Ok(())
}
