//! How far the search index and the tallies have come in each log.

use std::ops::Range;

use rusqlite::Row;

use super::{chunks, rewrites, search_index, tallies};
use crate::base::Result;
use crate::engine::{Cache, SessionKey, Step};
use crate::sqlite::connection::Transaction;
use crate::sqlite::encoding::{Pos, log_of, pos, seq_of};

pub(crate) fn behind(tx: &Transaction, cache: Cache, logs: Option<&[SessionKey]>) -> Result<Vec<Range<Pos>>> {
    let read = |row: &Row| Ok(pos(row.get(0)?, row.get(1)?)..pos(row.get(0)?, row.get(2)?));
    let all = format!("SELECT key, {0}, length FROM logs WHERE {0} < length", cache.column());
    let Some(logs) = logs else { return tx.rows(&all, [], read) };
    let one = format!("{all} AND key = ?1");
    logs.iter().filter_map(|log| tx.row(&one, [log], read).transpose()).collect()
}

/// False, with nothing stored, unless every log is where its step starts and still has the entries that were read.
pub(crate) fn advance(tx: &Transaction, cache: Cache, steps: &[Step]) -> Result<bool> {
    const STORED: &str = "SELECT coalesce(sum(min(pos + count, ?2) - max(pos, ?1)), 0) FROM chunks
                          WHERE pos >= coalesce((SELECT max(pos) FROM chunks WHERE pos <= ?1), ?1)
                            AND pos < ?2 AND pos + count > ?1";
    let is_due = format!("SELECT {} = ?2 AND length >= ?3 FROM logs WHERE key = ?1", cache.column());
    for step @ Step { range, count, .. } in steps {
        if tx.value(&is_due, (log_of(range.start), seq_of(range.start), seq_of(range.end)))? != Some(true)
            || tx.value(STORED, [range.start, range.end])? < Some(*count)
            || (rewrites::count(tx, log_of(range.start))? > 0 && !is_unchanged(tx, step)?)
        {
            return Ok(false);
        }
    }
    let set = format!("UPDATE logs SET {} = ?2 WHERE key = ?1", cache.column());
    for step in steps {
        search_index::add(tx, step)?;
        step.tallies.iter().try_for_each(|group| tallies::add(tx, group))?;
        tx.run(&set, (log_of(step.range.start), seq_of(step.range.end)))?;
    }
    Ok(true)
}

fn is_unchanged(tx: &Transaction, step: &Step) -> Result<bool> {
    let (mut rest, mut stored) = (step.range.clone(), Step::default());
    while !rest.is_empty() {
        stored.note(&chunks::next_page(tx, &mut rest)?);
    }
    Ok(stored.digest == step.digest)
}

pub(crate) fn is_searched(tx: &Transaction, pos: Pos) -> Result<bool> {
    Ok(tx.value("SELECT searched > ?2 FROM logs WHERE key = ?1", (log_of(pos), seq_of(pos)))? == Some(true))
}
