//! Brings the search index or the spend tallies up to date. Each has a column in `logs` that says how far it
//! has come in every log.

use std::ops::Range;

use rusqlite::Row;

use crate::base::{OnProgress, ProgressReporter, Result, unless_damaged};
use crate::engine::{SessionKey, WaitPolicy};
use crate::model::Entry;
use crate::sqlite::connection::{Database, Transaction};
use crate::sqlite::encoding::{Pos, int, log_of, pos, seq_of};

pub(crate) struct Index {
    /// The column of `logs` that says how many of a log's entries are in it.
    pub column: &'static str,
    pub next_page: fn(&Transaction, &mut Range<Pos>) -> Result<Page>,
}

type Page = Vec<(Pos, Entry)>;

/// What is left to do in these logs, or with none named in all.
pub(crate) fn behind(tx: &Transaction, column: &str, logs: Option<&[SessionKey]>) -> Result<Vec<Range<Pos>>> {
    let read = |row: &Row| Ok(pos(row.get(0)?, row.get(1)?)..pos(row.get(0)?, row.get(2)?));
    let all = format!("SELECT key, {column}, length FROM logs WHERE {column} < length");
    let Some(logs) = logs else { return tx.rows(&all, [], read) };
    let one = format!("{all} AND key = ?1");
    logs.iter().filter_map(|log| tx.row(&one, [log], read).transpose()).collect()
}

/// `prepare` does the slow work on a page outside any transaction, and returns the write for it.
///
/// A log stays behind if the store is read-only or the log is damaged, and then this returns false.
pub(crate) fn run<W: FnOnce(&Transaction) -> Result<()>>(
    database: &Database,
    Index { column, next_page }: &Index,
    logs: Option<&[SessionKey]>,
    on_progress: OnProgress,
    prepare: impl Fn(&[(Pos, Entry)]) -> W,
) -> Result<bool> {
    if database.info.options.read_only {
        return Ok(false);
    }
    let mut is_complete = true;
    let ranges = database.read(WaitPolicy::Full, |tx| behind(tx, column, logs))?;
    let mut reporter =
        ProgressReporter::new(ranges.iter().map(|range| range.end.abs_diff(range.start)).sum(), on_progress);
    let (read_progress, set_progress) = (
        format!("SELECT {column} FROM logs WHERE key = ?1"),
        format!("UPDATE logs SET {column} = ?2 WHERE key = ?1"),
    );
    for mut range in ranges {
        let log = log_of(range.start);
        while !range.is_empty() {
            let start = range.start;
            let Some(page) = unless_damaged(database.read(WaitPolicy::Full, |tx| next_page(tx, &mut range)))?
            else {
                is_complete = false;
                break;
            };
            let write = prepare(&page);
            range.start = database.write(WaitPolicy::Full, |tx| {
                // Meanwhile another process may have done this page, or deleted some of it.
                let Some(reached) = tx.value(&read_progress, [log])?.map(|seq| pos(log, seq)) else {
                    return Ok(range.end);
                };
                if reached != start {
                    return Ok(reached);
                } else if !is_still_stored(tx, &page)? {
                    return Ok(start);
                }
                write(tx)?;
                tx.run(&set_progress, (log, seq_of(range.start))).map(|_| range.start)
            })?;
            reporter.advance(range.start.abs_diff(start))?;
        }
    }
    Ok(is_complete)
}

fn is_still_stored(tx: &Transaction, page: &[(Pos, Entry)]) -> Result<bool> {
    const SQL: &str = "SELECT sum(min(pos + count, ?2) - max(pos, ?1)) FROM chunks
                       WHERE pos >= coalesce((SELECT max(pos) FROM chunks WHERE pos <= ?1), ?1)
                         AND pos < ?2 AND pos + count > ?1";
    let (Some((first, _)), Some((last, _))) = (page.first(), page.last()) else { return Ok(true) };
    Ok(tx.value::<i64>(SQL, [*first, last + 1])?.is_some_and(|stored| stored >= int(page.len())))
}
