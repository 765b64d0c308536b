//! The engine's [`Imports`].

use super::connection::{Database, Row, Sql, Statement, sql};
use super::tables::encoding::key_of;
use super::tables::{sessions, sources};
use crate::base::{Result, Text, json};
use crate::engine::{ImportCursor, Imports, SessionKey, SessionRef, Source, SourceQuery, SourceRecord};
use crate::model::{CompressedUnreadable, Tombstone};

impl Imports for Database {
    fn sources(&self, query: SourceQuery) -> Result<Vec<Source>> {
        const SELECT: &str = "SELECT file, alias, origin, progress, s.key, id
                              FROM @.sources r LEFT JOIN @.sessions s ON s.key = session AND id IS NOT NULL WHERE";
        const BELOW: &str = "left(file, 500) >= left($1, 500) AND left(file, 500) <= left($1, 500) || $2 AND starts_with(file, $1)";
        // Thousands of conversations may share an id, and only a few of them can be compared with a file.
        const BY_ORIGIN: &str = "r.key IN ((SELECT key FROM @.sources WHERE origin = $1 LIMIT 8)
                                 UNION ALL (SELECT key FROM @.sources WHERE opening = $2 AND origin = $1 LIMIT 64)
                                 UNION ALL (SELECT key FROM @.sources WHERE opening IS NULL AND origin = $1 LIMIT 64))";
        let condition = match query {
            SourceQuery::File(file) => sql!("left(file, 500) = left($1, 500) AND file = $1", file),
            SourceQuery::Below(start) => sql!(BELOW, start, "\u{10FFFF}"),
            SourceQuery::Alias(alias) => sql!("alias = $1", sources::storable(alias)),
            SourceQuery::Origin(origin, opening) => {
                sql!(BY_ORIGIN, origin.escaped(), opening.map(u64::cast_signed))
            }
            SourceQuery::Session(session) => sessions::is(session),
        };
        let order = if matches!(query, SourceQuery::Below(_)) {
            "ORDER BY file, origin"
        } else {
            "ORDER BY s.key NULLS FIRST, file, origin"
        };
        self.pool.rows(sql!(SELECT).then(condition).then(sql!(order)))?.iter().map(source).collect()
    }

    fn save_deleted_source(&self, record: &SourceRecord) -> Result<()> {
        self.writer()?.run(sources::save(record, None)?).map(drop)
    }

    fn save_tombstone(&self, origin: &Text, Tombstone(fingerprints): &Tombstone) -> Result<()> {
        const SQL: &str = "INSERT INTO @.tombstones VALUES ($1, $2, $3) ON CONFLICT DO NOTHING";
        let digest = fingerprints.iter().copied().fold(0, json::combine).cast_signed();
        let stored: Vec<i64> = fingerprints.iter().copied().map(u64::cast_signed).collect();
        self.writer()?.run(sql!(SQL, key_of(&[origin.escaped()]), digest, stored)).map(drop)
    }

    fn tombstones(&self, origin: &Text) -> Result<Vec<Tombstone>> {
        let rows = self.pool.rows(sql!(
            "SELECT fingerprints FROM @.tombstones WHERE origin = $1",
            key_of(&[origin.escaped()])
        ))?;
        rows.iter()
            .map(|row| Ok(Tombstone(row.get::<Vec<i64>>(0)?.into_iter().map(i64::cast_unsigned).collect())))
            .collect()
    }

    fn relatives(&self, source: &SourceRecord, parent_alias: Option<&str>) -> Result<Vec<Text>> {
        const SQL: &str = "SELECT id FROM (
                (SELECT 1 AS rank, session FROM @.sources WHERE alias = $3 OR origin = $3 LIMIT 16)
                UNION ALL (SELECT 2, key FROM @.sessions WHERE parent_alias IN ($1, $2, $3) LIMIT 16)
                UNION ALL (SELECT 3, session FROM @.sources WHERE opening = $4 LIMIT 16)
            ) found JOIN @.sessions ON key = session
            WHERE id IS NOT NULL AND (rank < 3 OR coalesce($3, parent_alias) IS NOT NULL)
            GROUP BY key, id ORDER BY min(rank), key LIMIT 4";
        let (alias, parent) = (sources::storable(&source.alias), parent_alias.map(sources::storable));
        let rows = self.pool.rows(sql!(
            SQL,
            alias,
            source.origin.escaped(),
            parent,
            source.opening.map(u64::cast_signed)
        ))?;
        rows.iter().map(|row| row.text(0)).collect()
    }

    fn unreadable(&self, session: &SessionRef) -> Result<Vec<CompressedUnreadable>> {
        let select = sql!("SELECT line, bytes FROM @.unreadable JOIN @.sessions s ON key = session WHERE");
        let rows = self.pool.rows(select.then(sessions::is(session)).then(sql!("ORDER BY line, number")))?;
        rows.iter()
            .map(|row| Ok(CompressedUnreadable { line: row.small(0)?, compressed: row.get(1)? }))
            .collect()
    }
}

fn source(row: &Row) -> Result<Source> {
    let cursor = row.json(3, "a cursor").unwrap_or_else(|_| ImportCursor::damaged());
    let record =
        SourceRecord { file: row.get(0)?, alias: row.get(1)?, origin: row.text(2)?, opening: None, cursor };
    let session = row.get::<Option<SessionKey>>(4)?.zip(row.optional_text(5)?);
    Ok(Source { record, session: session.map(|(key, id)| SessionRef { key, id }) })
}
