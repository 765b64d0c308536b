//! Brings a cache up to date with the logs. Its column in `logs` says how far it has come in each.

use std::ops::Range;

use super::position::{Pos, int, log_of, pos, seq_of};
use super::tx::Tx;
use super::{Store, chunks};
use crate::error::unless_damaged;
use crate::progress::Meter;
use crate::{Entry, OnProgress, Result};

pub(super) fn behind(tx: &Tx, column: &str) -> Result<Vec<Range<Pos>>> {
    tx.rows(&format!("SELECT key, {column}, length FROM logs WHERE {column} < length"), [], |row| {
        Ok(pos(row.get(0)?, row.get(1)?)..pos(row.get(0)?, row.get(2)?))
    })
}

impl Store {
    /// `prepare` does the slow work on a page outside any transaction, and returns the write for it.
    ///
    /// False if some log is still behind, because the store is read-only or the log is damaged.
    pub(super) fn catch_up<W: FnOnce(&Tx) -> Result<()>>(
        &self,
        column: &str,
        on_progress: OnProgress,
        prepare: impl Fn(&[(Pos, Entry)]) -> W,
    ) -> Result<bool> {
        if self.database.options.read_only {
            return Ok(false);
        }
        let mut is_complete = true;
        let ranges = self.read(|tx| behind(tx, column))?;
        let mut meter =
            Meter::new(ranges.iter().map(|range| range.end.abs_diff(range.start)).sum(), on_progress);
        let (read_mark, set_mark) = (
            format!("SELECT {column} FROM logs WHERE key = ?1"),
            format!("UPDATE logs SET {column} = ?2 WHERE key = ?1"),
        );
        for mut range in ranges {
            let log = log_of(range.start);
            while !range.is_empty() {
                let start = range.start;
                let Some(page) = unless_damaged(self.read(|tx| chunks::next_page(tx, &mut range)))? else {
                    is_complete = false;
                    break;
                };
                let write = prepare(&page);
                range.start = self.write(|tx| {
                    // Meanwhile another process may have done this page, or deleted some of it.
                    let Some(mark) = tx.value(&read_mark, [log])?.map(|seq| pos(log, seq)) else {
                        return Ok(range.end);
                    };
                    if mark != start {
                        return Ok(mark);
                    } else if !is_still_stored(tx, &page)? {
                        return Ok(start);
                    }
                    write(tx)?;
                    tx.run(&set_mark, (log, seq_of(range.start))).map(|_| range.start)
                })?;
                meter.advance(range.start.abs_diff(start))?;
            }
        }
        Ok(is_complete)
    }
}

fn is_still_stored(tx: &Tx, page: &[(Pos, Entry)]) -> Result<bool> {
    const SQL: &str = "SELECT sum(min(pos + count, ?2) - max(pos, ?1)) FROM chunks
                       WHERE pos >= coalesce((SELECT max(pos) FROM chunks WHERE pos <= ?1), ?1)
                         AND pos < ?2 AND pos + count > ?1";
    let (Some((first, _)), Some((last, _))) = (page.first(), page.last()) else { return Ok(true) };
    Ok(tx.value::<i64>(SQL, [*first, last + 1])?.is_some_and(|stored| stored >= int(page.len())))
}
