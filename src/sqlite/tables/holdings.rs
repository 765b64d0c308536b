//! Which sessions have the entries of a log: the one that stored them, and the forks that share them.

use std::ops::Range;

use super::sessions::SessionRow;
use super::{metadata_terms, sessions};
use crate::base::{Result, abort, unless_damaged};
use crate::engine::{EntryMap, Holder, Holding, SessionKey, Which};
use crate::model::MetadataFilter;
use crate::sqlite::connection::Transaction;
use crate::sqlite::encoding::{Pos, gaps, pos, whole};

const IS_IMPORTED: &str = "EXISTS (SELECT 1 FROM sources WHERE sources.session = sessions.key)";

pub(crate) fn find(tx: &Transaction, which: Which) -> Result<Vec<Holding>> {
    let sql = format!(
        "SELECT key << 32, (key << 32) + length, key, id, cwd, header, created_at, {IS_IMPORTED}
         FROM sessions CROSS JOIN logs USING (key) WHERE key BETWEEN ?1 AND ?2 AND +id IS NOT NULL
         UNION ALL SELECT pos, pos + length, key, id, cwd, header, created_at, {IS_IMPORTED}
         FROM loans CROSS JOIN sessions ON key = session WHERE pos >= ?1 << 32 AND pos <= ?2 << 32 | 0xFFFFFFFF AND id IS NOT NULL"
    );
    let logs = match which {
        Which::All => vec![[0, i32::MAX.into()]],
        Which::Logs(logs) => logs.iter().map(|&log| [log, log]).collect(),
        Which::Matching(filter) => return of_matching(tx, filter),
    };
    let mut found = Vec::new();
    for bounds in logs {
        tx.each(&sql, bounds, |row| {
            let session = row.get(2)?;
            let is_removed = row.get(5).is_ok_and(|header| sessions::is_removed(session, &header));
            let holder = Holder { id: row.get(3)?, cwd: row.get(4)?, is_removed };
            found.push(Holding {
                range: row.get(0)?..row.get(1)?,
                session,
                holder,
                created: row.get(6)?,
                is_imported: row.get(7)?,
            });
            Ok(true)
        })?;
    }
    Ok(found)
}

fn of_matching(tx: &Transaction, filter: &MetadataFilter) -> Result<Vec<Holding>> {
    let (has_term, term) = metadata_terms::condition(tx, filter, "sessions.key")?;
    let sql = format!(
        "SELECT key, header, NULL, length, created_at, {IS_IMPORTED}, EXISTS (SELECT 1 FROM loans WHERE session = sessions.key)
         FROM sessions NOT INDEXED CROSS JOIN logs USING (key) WHERE {has_term} AND id IS NOT NULL"
    );
    let mut found = Vec::new();
    tx.each(&sql, [term], |row| {
        let record = unless_damaged(SessionRow::read(row))?.map(|row| row.record);
        if let Some(record) = record.filter(|record| record.header.matches(filter)) {
            let (session, range) = (record.key, pos(record.key, 0)..pos(record.key, row.get(3)?));
            let own = Holding {
                range,
                session,
                holder: record.into(),
                created: row.get(4)?,
                is_imported: row.get(5)?,
            };
            let shared = if row.get(6)? { EntryMap::load(tx, session)?.shared } else { Vec::new() };
            found.extend(shared.iter().map(|shared| Holding { range: shared.positions(), ..own.clone() }));
            found.push(own);
        }
        abort::check().map(|()| true)
    })?;
    Ok(found)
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
