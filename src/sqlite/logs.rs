//! Who holds the entries of a log.

use std::ops::Range;

use super::catalog;
use super::position::{Key, Pos, gaps, whole};
use super::tx::Tx;
use crate::{Result, Text};

/// Entries that a visible session has.
#[derive(Debug, Clone)]
pub(super) struct Holding {
    pub range: Range<Pos>,
    pub id: Text,
    pub cwd: Text,
}

/// The log's own session first, if it still exists, and then its borrowers from the oldest.
pub(super) fn holdings(tx: &Tx, log: Key) -> Result<Vec<Holding>> {
    const SQL: &str = "SELECT ?2, ?3, key, id, cwd, 0 AS borrows, created_at FROM sessions WHERE key = ?1 AND id IS NOT NULL
                       UNION ALL
                       SELECT pos, pos + length, key, id, cwd, 1, created_at FROM loans JOIN sessions ON key = session
                       WHERE pos >= ?2 AND pos < ?3 AND id IS NOT NULL
                       ORDER BY borrows, created_at, key";
    tx.rows(SQL, [log, whole(log).start, whole(log).end], |row| {
        Ok(Holding { range: row.get(0)?..row.get(1)?, id: row.get(3)?, cwd: row.get(4)? })
    })
}

/// Like [`holdings`], with each entry given to its first holder only.
pub(super) fn first_holdings(tx: &Tx, log: Key) -> Result<Vec<Holding>> {
    let mut firsts: Vec<Holding> = Vec::new();
    for holding in holdings(tx, log)? {
        let free = gaps(holding.range.clone(), firsts.iter().map(|first| &first.range));
        firsts.extend(free.into_iter().map(|range| Holding { range, ..holding.clone() }));
        firsts.sort_by_key(|first| first.range.start);
    }
    Ok(firsts)
}

/// The parts of a log that no session needs, not even one that is still being built.
pub(super) fn unneeded(tx: &Tx, log: Key) -> Result<Vec<Range<Pos>>> {
    const SQL: &str = "SELECT pos, pos + length FROM loans JOIN sessions ON key = session
                       WHERE pos >= ?1 AND pos < ?2 AND (id IS NOT NULL OR builder IS NOT NULL) ORDER BY pos";
    if catalog::is_visible(tx, log)? {
        return Ok(Vec::new());
    }
    let borrowed = tx.rows(SQL, [whole(log).start, whole(log).end], |row| Ok(row.get(0)?..row.get(1)?))?;
    Ok(gaps(whole(log), &borrowed))
}
