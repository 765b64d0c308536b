//! Which sessions have the entries of a log: the one that stored them, and the forks that share them.

use std::ops::Range;

use super::sessions;
use crate::base::Result;
use crate::engine::{Holder, Holding, SessionKey, firsts};
use crate::sqlite::connection::Transaction;
use crate::sqlite::encoding::{Pos, gaps, pos, whole};

/// The log's own session first, if it still exists, and then those that share from it, oldest first. An older
/// session that was imported goes before even the log's own, which is then a fork whose file came in first.
pub(crate) fn of_log(tx: &Transaction, log: SessionKey) -> Result<Vec<Holding>> {
    const SQL: &str = "SELECT ?2, ?3, key, id, cwd, 1 AS rank, created_at, header FROM sessions WHERE key = ?1 AND id IS NOT NULL
                       UNION ALL
                       SELECT pos, pos + length, key, id, cwd,
                              iif(created_at < (SELECT created_at FROM sessions WHERE key = ?1)
                                  AND EXISTS (SELECT 1 FROM sources WHERE sources.session = loans.session), 0, 2),
                              created_at, header
                       FROM loans JOIN sessions ON key = session WHERE pos >= ?2 AND pos < ?3 AND id IS NOT NULL
                       ORDER BY rank, created_at, key";
    tx.rows(SQL, [log, whole(log).start, whole(log).end], |row| {
        let session = row.get(2)?;
        let is_removed = row.get(7).is_ok_and(|header| sessions::is_removed(session, &header));
        Ok(Holding {
            range: row.get(0)?..row.get(1)?,
            session,
            holder: Holder { id: row.get(3)?, cwd: row.get(4)?, is_removed },
        })
    })
}

/// Like [`of_log`], with each entry given to its first holder only.
pub(crate) fn firsts_of_log(tx: &Transaction, log: SessionKey) -> Result<Vec<Holding>> {
    of_log(tx, log).map(firsts)
}

/// Whether any session, even one that is being built, shares entries of a log.
pub(crate) fn is_shared(tx: &Transaction, log: SessionKey) -> Result<bool> {
    const SQL: &str = "SELECT 1 FROM loans WHERE pos >= ?1 AND pos < ?2";
    Ok(tx.value::<bool>(SQL, [whole(log).start, whole(log).end])?.is_some())
}

/// The positions of all that a log has stored.
pub(crate) fn extent(tx: &Transaction, log: SessionKey) -> Result<Range<Pos>> {
    let length = tx.value("SELECT length FROM logs WHERE key = ?1", [log])?;
    Ok(pos(log, 0)..pos(log, length.unwrap_or_default()))
}

/// The parts of a log that no session needs, not even one that is still being built.
pub(crate) fn unneeded(tx: &Transaction, log: SessionKey) -> Result<Vec<Range<Pos>>> {
    const SQL: &str = "SELECT pos, pos + length FROM loans JOIN sessions ON key = session
                       WHERE pos >= ?1 AND pos < ?2 AND (id IS NOT NULL OR builder IS NOT NULL) ORDER BY pos";
    if sessions::is_visible(tx, log)? {
        return Ok(Vec::new());
    }
    let shared = tx.rows(SQL, [whole(log).start, whole(log).end], |row| Ok(row.get(0)?..row.get(1)?))?;
    Ok(gaps(whole(log), &shared))
}
