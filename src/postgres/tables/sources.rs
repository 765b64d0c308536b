//! What has been imported from where, and the bytes of those files that gave no entry.

use std::collections::HashMap;

use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::encoding::{bytes_of, key_of};
use crate::base::{Result, Text};
use crate::engine::{SessionKey, SourceRecord};
use crate::model::CompressedUnreadable;
use crate::postgres::connection::{Batch, Sql, Statement, sql};

pub(crate) fn save(record: &SourceRecord, session: Option<SessionKey>) -> Result<Statement<'_>> {
    const SQL: &str = "INSERT INTO @.sources AS old VALUES ($1, $2, $3, $4, $5, $6, $7)
                       ON CONFLICT (key) DO UPDATE SET alias = $4, opening = coalesce($5, old.opening), session = $6, progress = $7";
    let (file, origin) = (record.file.as_str(), record.origin.escaped());
    let (opening, cursor) = (record.opening.map(u64::cast_signed), bytes_of(&record.cursor)?);
    Ok(sql!(SQL, key_of(&[origin, file]), file, origin, storable(&record.alias), opening, session, cursor))
}

/// An alias may come from a file's header, and so hold a NUL, which `text` cannot.
pub(crate) fn storable(alias: &str) -> String {
    alias.replace('\0', "\u{FFFD}")
}

/// A session's id in the files that it was imported from. None if there are none.
pub(crate) fn origin_of(sql: &dyn Sql, session: SessionKey) -> Result<Option<Text>> {
    sql.row(sql!("SELECT origin FROM @.sources WHERE session = $1 LIMIT 1", session))?
        .map(|row| row.text(0))
        .transpose()
}

/// Adds the pieces that the session lacks. What else it has of `reread_line` goes.
pub(crate) fn keep_unreadable<'a>(
    batch: &mut Batch<'a>,
    session: SessionKey,
    pieces: &'a [CompressedUnreadable],
    reread_line: Option<u32>,
) {
    const INSERT: &str = "INSERT INTO @.unreadable (session, line, digest, bytes) SELECT $1, * FROM unnest($2, $3, $4) ON CONFLICT DO NOTHING";
    const REMOVE: &str = "DELETE FROM @.unreadable WHERE session = $1 AND line = $2 AND digest <> ALL ($3)";
    let mut repeats: HashMap<(u32, &[u8]), u64> = HashMap::new();
    let (lines, digests, bytes): (Vec<i64>, Vec<i64>, Vec<&[u8]>) = pieces
        .iter()
        .map(|CompressedUnreadable { line, compressed }| {
            let before = *repeats.entry((*line, compressed)).and_modify(|count| *count += 1).or_default();
            (i64::from(*line), xxh3_64_with_seed(compressed, before).cast_signed(), compressed.as_slice())
        })
        .collect();
    if let Some(line) = reread_line {
        batch.push(sql!(REMOVE, session, i64::from(line), digests.clone()));
    }
    if !pieces.is_empty() {
        batch.push(sql!(INSERT, session, lines, digests, bytes));
    }
}
