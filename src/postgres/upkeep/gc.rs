//! Garbage collection: clears away the rows of sessions that no reader sees: deleted ones, and ones left half built.
//!
//! It is safe to repeat, to kill, and to run in two processes at once. Each statement makes sure for itself that nobody
//! needs what it removes, since a failover just before it may have undone the deletion.

use std::collections::BTreeMap;
use std::ops::Range;
use std::time::Instant;

use crate::base::{ErrorKind, Result};
use crate::engine::SessionKey;
use crate::engine::position::{Pos, gaps, whole};
use crate::model::OwnerId;
use crate::postgres::connection::{Batch, Pool, Sql, Statement, sql};
use crate::postgres::tables::logs;

/// The tables whose rows belong to one session alone, apart from its shared ranges.
const OWN_ROWS: [&str; 11] = [
    "deltas",
    "items",
    "labels",
    "settings",
    "transitions",
    "records",
    "events",
    "host_values",
    "waiters",
    "receipts",
    "unreadable",
];

/// How many rows of a table one statement removes, unless the server's `statement_timeout` is too short for that.
const SLICE: i64 = 4096;

const GIVE_UP: &str = "UPDATE @.sessions SET builder = NULL, is_garbage = true WHERE builder IS NOT NULL AND";
const GARBAGE: &str = "SELECT key FROM @.sessions WHERE key = ANY ($1) AND is_garbage";

/// Gives up a session that is being built.
pub(crate) fn abandon(pool: &Pool, builder: OwnerId) -> Result<()> {
    pool.write_briefly(&sql!(GIVE_UP).then(sql!("builder = $1", builder)))?;
    sweep(pool)
}

/// Clears away deleted sessions, and those whose builder has died.
pub(crate) fn sweep(pool: &Pool) -> Result<()> {
    const IS_DEAD: &str =
        "NOT EXISTS (SELECT FROM @.leases l WHERE l.id = builder AND expires > clock_timestamp())";
    // A batch that was on its way while its run was ended.
    const STRAY_DELTAS: &str = "DELETE FROM @.deltas d WHERE NOT EXISTS (SELECT FROM @.records r WHERE r.session = d.session AND owner IS NOT NULL)";
    let mut batch = Batch::default();
    batch.push(sql!(STRAY_DELTAS));
    pool.run(batch.finish(sql!(GIVE_UP).then(sql!(IS_DEAD))))?;
    let rows = pool.rows(sql!("SELECT key FROM @.sessions WHERE is_garbage"))?;
    let garbage = rows.iter().map(|row| row.get(0)).collect::<Result<Vec<SessionKey>>>()?;
    garbage.chunks(100).try_for_each(|keys| collect(pool, keys))
}

fn collect(pool: &Pool, keys: &[SessionKey]) -> Result<()> {
    const LOGS: &str = "SELECT pos >> 32 FROM @.loans WHERE session = ANY ($1) UNION SELECT unnest($1)";
    let logs = pool
        .rows(sql!(LOGS, keys.to_vec()).slow())?
        .iter()
        .map(|row| row.get(0))
        .collect::<Result<Vec<_>>>()?;
    let mut gaps = unneeded(pool, &logs)?;
    in_slices(pool, |size| remove_entries(pool, &mut gaps, size))?;
    in_slices(pool, |size| remove_own_rows(pool, keys, size))?;
    // The shared ranges go only now, since they say which logs are to be cleared.
    let mut batch = Batch::default();
    batch.push(sql!(format!("DELETE FROM @.loans WHERE session IN ({GARBAGE})"), keys.to_vec()));
    pool.run(
        batch
            .finish(sql!("UPDATE @.sessions SET is_garbage = false WHERE key = ANY ($1)", keys.to_vec()))
            .slow(),
    )?;
    remove_empty_logs(pool, Some(&logs))
}

/// Repeats `remove` until it finds fewer rows than it may take.
fn in_slices(pool: &Pool, mut remove: impl FnMut(i64) -> Result<i64>) -> Result<()> {
    let mut size = SLICE;
    loop {
        let start = Instant::now();
        match remove(size) {
            Ok(found) if found < size => return Ok(()),
            Ok(_) => {}
            Err(error) if error.kind() == ErrorKind::Busy && size > 1 && start.elapsed() < pool.timeout => {
                size /= 8;
            }
            Err(error) => return Err(error),
        }
    }
}

/// Shortens the gaps by what it has removed.
fn remove_entries(pool: &Pool, gaps: &mut [Range<Pos>], size: i64) -> Result<i64> {
    const SQL: &str = "WITH found AS (
            SELECT place, e.pos FROM unnest($1, $2) WITH ORDINALITY AS gap (low, high, place),
                LATERAL (SELECT pos FROM @.entries WHERE pos >= low AND pos < high
                         AND EXISTS (SELECT FROM @.sessions WHERE key = low >> 32 AND id IS NULL AND builder IS NULL)
                         AND NOT EXISTS (SELECT FROM @.loans l JOIN @.heads ON key = session
                                         WHERE l.pos >> 32 = low >> 32 AND l.pos < high AND l.pos + length > low)
                         ORDER BY pos LIMIT $3) e LIMIT $3
        ), gone AS (DELETE FROM @.entries WHERE pos = ANY (ARRAY(SELECT pos FROM found)))
        SELECT place - 1, max(pos), count(*) FROM found GROUP BY place";
    let (starts, ends): (Vec<Pos>, Vec<Pos>) = gaps.iter().map(|gap| (gap.start, gap.end)).unzip();
    let mut found = 0;
    for row in pool.run(sql!(SQL, starts, ends, size).slow())? {
        if let Some(gap) = gaps.get_mut(row.small(0)? as usize) {
            gap.start = row.get::<Pos>(1)? + 1;
        }
        found += row.get::<i64>(2)?;
    }
    Ok(found)
}

/// Returns the most that it found in any table.
fn remove_own_rows(pool: &Pool, keys: &[SessionKey], size: i64) -> Result<i64> {
    let mut batch = Batch::default();
    batch.push_as("garbage", sql!(GARBAGE, keys.to_vec()));
    for table in OWN_ROWS {
        let found = format!("SELECT ctid FROM @.{table} WHERE session = ANY (ARRAY(TABLE garbage)) LIMIT $1");
        batch.push_as(table, sql!(found, size));
        batch.push(sql!(format!("DELETE FROM @.{table} WHERE ctid = ANY (ARRAY(TABLE {table}))")));
    }
    let counts = OWN_ROWS.map(|table| format!("(SELECT count(*) FROM {table})")).join(", ");
    let most = pool.run(batch.finish(sql!(format!("SELECT greatest({counts})"))).slow())?;
    most.first().map_or(Ok(0), |row| row.get(0))
}

/// The parts of deleted sessions' logs that no visible session shares. One query sees all of that at one moment.
fn unneeded(pool: &Pool, logs: &[SessionKey]) -> Result<Vec<Range<Pos>>> {
    const SQL: &str = "SELECT key, pos, pos + length FROM @.sessions s
                       LEFT JOIN @.loans ON pos >> 32 = key AND EXISTS (SELECT FROM @.heads h WHERE h.key = session)
                       WHERE key = ANY ($1) AND id IS NULL AND builder IS NULL GROUP BY 1, 2, 3 ORDER BY 2";
    let mut shared: BTreeMap<SessionKey, Vec<Range<Pos>>> = BTreeMap::new();
    for row in pool.rows(sql!(SQL, logs.to_vec()).slow())? {
        let range = row.get::<Option<Pos>>(1)?.zip(row.get(2)?).map(|(start, end)| start..end);
        shared.entry(row.get(0)?).or_default().extend(range);
    }
    Ok(shared.iter().flat_map(|(&log, shared)| gaps(whole(log), shared)).collect())
}

/// For the deleted sessions, among these or all, that have no entries left: removes what served those, and their own row unless it has spend.
pub(crate) fn remove_empty_logs(pool: &Pool, keys: Option<&[SessionKey]>) -> Result<()> {
    const EMPTY: &str =
        "SELECT key, keeps_spend FROM @.sessions WHERE id IS NULL AND builder IS NULL AND NOT is_garbage
        AND NOT EXISTS (SELECT FROM @.entries WHERE pos >= key << 32 AND pos < (key + 1) << 32) AND";
    const COPIES: &str = "DELETE FROM @.copies WHERE ctid = ANY (ARRAY(SELECT found.ctid FROM empty,
        LATERAL (SELECT ctid FROM @.copies WHERE hash >= key << 32 AND hash < (key + 1) << 32 OFFSET 0) found))";
    let mut batch = Batch::default();
    batch.push_as("empty", sql!(EMPTY).then(logs::among("key", keys)));
    batch.push(sql!(COPIES));
    batch.push(sql!(
        "DELETE FROM @.profiles WHERE log = ANY (ARRAY(SELECT key FROM empty WHERE keeps_spend))"
    ));
    batch.push(sql!("UPDATE @.sessions SET document_count = 0, tokens = 0 WHERE key = ANY (ARRAY(SELECT key FROM empty WHERE keeps_spend)) AND document_count > 0"));
    let sessions = sql!(
        "DELETE FROM @.sessions WHERE key = ANY (ARRAY(SELECT key FROM empty)) AND NOT keeps_spend AND NOT is_garbage"
    );
    pool.run(batch.finish(sessions).slow()).map(drop)
}
