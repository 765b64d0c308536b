//! The index of the entries that repeat others.

use crate::base::Result;
use crate::engine::position::{Pos, log_of, pos};
use crate::engine::{Copies, SessionKey};
use crate::model::Entry;
use crate::model::redaction::copies;
use crate::postgres::connection::{Batch, Sql, Statement, sql};

pub(crate) fn add<'e>(batch: &mut Batch, entries: impl Iterator<Item = (Pos, &'e Entry)>) {
    let (hashes, positions): (Vec<i64>, Vec<Pos>) = entries
        .flat_map(|(at, entry)| copies::keys(entry).into_iter().map(move |key| (pos(log_of(at), key), at)))
        .unzip();
    if !hashes.is_empty() {
        batch.push(sql!(
            "INSERT INTO @.copies SELECT * FROM unnest($1, $2) ON CONFLICT DO NOTHING",
            hashes,
            positions
        ));
    }
}

pub(crate) fn find(sql: &dyn Sql, logs: &[SessionKey], keys: &[u32]) -> Result<Copies> {
    const SQL: &str = "SELECT pos, NULL FROM @.copies WHERE hash = ANY ($1)
        UNION ALL SELECT key << 32, copies_from FROM @.sessions WHERE key = ANY ($2) AND copies_from > 0";
    let hashes: Vec<i64> = logs.iter().flat_map(|&log| keys.iter().map(move |&key| pos(log, key))).collect();
    let mut found = Copies::default();
    for row in sql.rows(sql!(SQL, hashes, logs.to_vec()))? {
        match (row.get(0)?, row.get::<Option<i64>>(1)?) {
            (pos, None) => found.indexed.push(pos),
            (start, Some(length)) => found.unindexed.push(start..start + length),
        }
    }
    Ok(found)
}
