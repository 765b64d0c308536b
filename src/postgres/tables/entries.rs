//! The table of entries.

use std::borrow::Cow;
use std::collections::HashMap;
use std::ops::Range;

use super::encoding::hash;
use crate::base::{Error, ErrorKind, Result, Text, abort};
use crate::engine::position::{Pos, checksum, log_of, pos, seq_of};
use crate::engine::{EntryMap, SessionKey};
use crate::model::{Entry, Node, Seq};
use crate::postgres::connection::{Row, Sql, Statement, sql};

/// How many entries are asked for at once.
pub(crate) const PAGE_LENGTH: Seq = 512;
/// A page ends once it has this much.
pub(crate) const PAGE_BYTES: usize = 4 << 20;

/// Among many, a large entry comes without its text and is fetched by itself, so that memory stays bounded.
const COLUMNS: &str = "pos, sum, CASE WHEN octet_length(data) <= 131072 THEN data END";

/// Entries on their way into the table, by column.
#[derive(Default)]
pub(crate) struct NewEntries<'a> {
    pub id_hashes: Vec<i64>,
    pub kinds: Vec<i64>,
    pub sums: Vec<i64>,
    pub texts: Vec<Cow<'a, [u8]>>,
}

impl<'a> NewEntries<'a> {
    pub fn of(entries: impl Iterator<Item = (Pos, &'a Entry)>) -> Self {
        let mut new = Self::default();
        for (pos, entry) in entries {
            let text = entry.stored();
            new.id_hashes.push(id_hash(log_of(pos), entry.id()));
            new.kinds.push(hash(entry.kind()));
            new.sums.push(checksum(pos, &text));
            new.texts.push(text);
        }
        new
    }
}

fn id_hash(log: SessionKey, id: &Text) -> i64 {
    pos(log, seq_of(hash(id)))
}

/// What an entry of a session would have in the index, if it had this id.
pub(crate) fn id_hashes(map: &EntryMap, id: &Text) -> Vec<i64> {
    map.logs.iter().map(|&log| id_hash(log, id)).collect()
}

pub(crate) fn damaged(pos: Pos) -> Error {
    Error::damaged(format_args!("entry number {}", u64::from(seq_of(pos)) + 1))
}

/// Takes a row that starts with [`COLUMNS`].
pub(crate) fn read(sql: &dyn Sql, row: &Row) -> Result<Entry> {
    let pos = row.get(0)?;
    let Some(text) = row.get::<Option<&[u8]>>(2)? else { return at(sql, pos) };
    let text = str::from_utf8(text).ok().filter(|_| row.get(1) == Ok(checksum(pos, text)));
    text.and_then(Entry::of_stored).ok_or_else(|| damaged(pos))
}

pub(crate) fn at(sql: &dyn Sql, pos: Pos) -> Result<Entry> {
    let row = sql.row(sql!("SELECT pos, sum, data FROM @.entries WHERE pos = $1", pos))?;
    read(sql, &row.ok_or_else(|| damaged(pos))?)
}

pub(crate) type Rows = HashMap<Pos, Row>;

pub(crate) fn by_position(rows: Vec<Row>) -> Result<Rows> {
    rows.into_iter().map(|row| Ok((row.get(0)?, row))).collect()
}

pub(crate) fn fetch(sql: &dyn Sql, positions: Vec<Pos>) -> Result<Rows> {
    by_position(sql.rows(sql!(format!("SELECT {COLUMNS} FROM @.entries WHERE pos = ANY ($1)"), positions))?)
}

fn positions(map: &EntryMap, seqs: Range<Seq>) -> Vec<Pos> {
    map.ranges(seqs).flat_map(|range| range.positions()).collect()
}

/// The last of `seqs`, and those before it as far as a compaction, where most walks end.
pub(crate) fn fetch_back(sql: &dyn Sql, map: &EntryMap, seqs: Range<Seq>) -> Result<Rows> {
    by_position(sql.rows(query_back(map, seqs))?)
}

/// The query of [`fetch_back`]. There must be some `seqs`.
pub(crate) fn query_back(map: &EntryMap, seqs: Range<Seq>) -> Statement<'static> {
    let (last, compaction) = (map.range_at(seqs.end - 1), hash(&"compaction".into()));
    let first = last.pos + 1 - Pos::from(seqs.end - seqs.start);
    let (among, statement) = if map.ranges(seqs.clone()).count() == 1 {
        ("pos BETWEEN $3 AND $1", sql!("", last.pos, compaction, first))
    } else {
        ("pos = ANY ($3) AND pos <= $1", sql!("", last.pos, compaction, positions(map, seqs)))
    };
    statement.saying(format!(
        "SELECT {COLUMNS} FROM @.entries WHERE {among}
         AND pos >= coalesce((SELECT pos FROM @.entries WHERE {among} AND kind = $2 ORDER BY pos DESC LIMIT 1), 0)"
    ))
}

/// The entry with this id among a session's first `count`.
pub(crate) fn find(sql: &dyn Sql, map: &EntryMap, count: Seq, id: &Text) -> Result<Option<Node>> {
    let query = format!("SELECT {COLUMNS} FROM @.entries WHERE id_hash = ANY ($1)");
    for row in sql.rows(sql!(query, id_hashes(map, id)))? {
        if let Some(seq) = map.seq_at(row.get(0)?).filter(|&seq| seq < count) {
            let entry = read(sql, &row)?;
            if entry.id() == id {
                return Ok(Some((seq, entry)));
            }
        }
    }
    Ok(None)
}

/// The first page of a session's `range`, or its entries of one type. Shortens `range` by as much.
pub(crate) fn next_page(
    sql: &dyn Sql,
    map: &EntryMap,
    range: &mut Range<Seq>,
    kind: Option<&Text>,
) -> Result<Vec<Entry>> {
    let wanted = positions(map, range.start..range.end.min(range.start.saturating_add(PAGE_LENGTH)));
    let rows = match kind {
        None => fetch(sql, wanted.clone())?,
        Some(kind) => {
            let query = format!("SELECT {COLUMNS} FROM @.entries WHERE pos = ANY ($1) AND kind = $2");
            by_position(sql.rows(sql!(query, wanted.clone(), hash(kind)))?)?
        }
    };
    let (mut page, mut bytes, mut taken) = (Vec::new(), 0, 0);
    for pos in wanted {
        let entry = match rows.get(&pos) {
            _ if bytes >= PAGE_BYTES => break,
            None if kind.is_none() => return Err(damaged(pos)),
            row => row.map(|row| read(sql, row)).transpose()?,
        };
        bytes += entry.as_ref().map_or(0, |entry| entry.as_json().len());
        page.extend(entry.filter(|entry| kind.is_none_or(|kind| entry.kind() == kind)));
        taken += 1;
    }
    range.start += taken;
    Ok(page)
}

/// The first page of what a log holds in `range`, passing over holes. Shortens `range` by as much.
///
/// A page ends before damage, so a failure is always about the entry that `range` then starts with.
pub(crate) fn next_of_log(sql: &dyn Sql, range: &mut Range<Pos>) -> Result<Vec<(Pos, Entry)>> {
    abort::check()?;
    let query = format!(
        "SELECT {COLUMNS} FROM @.entries WHERE pos >= $1 AND pos < $2 ORDER BY pos LIMIT {PAGE_LENGTH}"
    );
    let rows = sql.rows(sql!(query, range.start, range.end))?;
    let (mut page, mut bytes) = (Vec::new(), 0);
    for row in &rows {
        range.start = row.get(0)?;
        if bytes >= PAGE_BYTES {
            return Ok(page);
        }
        let entry = match read(sql, row) {
            Err(error) if error.kind() == ErrorKind::Corrupt && !page.is_empty() => return Ok(page),
            entry => entry?,
        };
        bytes += entry.as_json().len();
        page.push((range.start, entry));
    }
    range.start = if rows.len() < PAGE_LENGTH as usize { range.end } else { range.start + 1 };
    Ok(page)
}
