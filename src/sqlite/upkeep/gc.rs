//! Garbage collection: clears away the rows of sessions that no reader sees: deleted ones, and ones left half built.

use std::collections::{BTreeSet, VecDeque};
use std::ops::Range;

use crate::base::{Result, unless_damaged};
use crate::engine::{SessionKey, WaitPolicy};
use crate::model::{OwnerId, Tokenizer};
use crate::sqlite::connection::{Database, Transaction};
use crate::sqlite::encoding::{Pos, whole};
use crate::sqlite::tables::{ANY_KIND, Chunk, chunks, holdings, search_erasure, sessions};

/// Each removes a few rows of the session `?1`, whose positions run from `?2` to `?3`.
const OWN_ROWS: [&str; 13] = [
    "DELETE FROM items WHERE (session, bucket, number) IN (SELECT session, bucket, number FROM items WHERE session = ?1 LIMIT 256)",
    "DELETE FROM latest_deltas WHERE session = ?1",
    "DELETE FROM deltas WHERE pos IN (SELECT pos FROM deltas WHERE pos >= ?2 AND pos < ?3 LIMIT 1024)",
    "DELETE FROM labels WHERE session = ?1 AND target IN (SELECT target FROM labels WHERE session = ?1 LIMIT 256)",
    "DELETE FROM marks WHERE pos IN (SELECT pos FROM marks WHERE pos >= ?2 AND pos < ?3 LIMIT 256)",
    "DELETE FROM unreadable WHERE rowid IN (SELECT rowid FROM unreadable WHERE session = ?1 LIMIT 16)",
    "DELETE FROM transitions WHERE pos IN (SELECT pos FROM transitions WHERE pos >= ?2 AND pos < ?3 LIMIT 64)",
    "DELETE FROM journal_blocks WHERE pos IN (SELECT pos FROM journal_blocks WHERE pos >= ?2 AND pos < ?3 LIMIT 8)",
    "DELETE FROM records WHERE (session, kind, id, scope) IN (SELECT session, kind, id, scope FROM records WHERE session = ?1 LIMIT 64)",
    "DELETE FROM turn_events WHERE pos IN (SELECT pos FROM turn_events WHERE pos >= ?2 AND pos < ?3 LIMIT 64)",
    "DELETE FROM event_counters WHERE session = ?1",
    "DELETE FROM host_state WHERE session = ?1",
    "DELETE FROM waiters WHERE session = ?1",
];

const ENTRIES: &str =
    "DELETE FROM chunks WHERE pos IN (SELECT pos FROM chunks WHERE pos >= ?2 AND pos < ?3 LIMIT 8)";

/// Each removes a few rows about the entries from `?2` to `?3`.
const ENTRY_ROWS: [&str; 2] = [
    ENTRIES,
    "DELETE FROM spend WHERE pos IN (SELECT pos FROM spend WHERE pos >= ?2 AND pos < ?3 LIMIT 256)",
];

const LOG_ROWS: [&str; 6] = [
    "DELETE FROM copies WHERE log = ?1 AND hash IN (SELECT hash FROM copies WHERE log = ?1 LIMIT 1024)",
    "DELETE FROM search_profiles WHERE pos IN (SELECT pos FROM search_profiles WHERE pos >= ?2 AND pos < ?3 LIMIT 64)",
    "DELETE FROM payers WHERE session = ?1 AND NOT is_kept",
    "DELETE FROM metadata_terms WHERE session = ?1 AND NOT EXISTS (SELECT 1 FROM payers WHERE session = ?1)",
    "DELETE FROM entry_ids WHERE log = ?1 AND hash IN (SELECT hash FROM entry_ids WHERE log = ?1 LIMIT 1024)",
    "DELETE FROM logs WHERE key = ?1",
];

/// A statement to repeat until it removes nothing.
struct Removal {
    sql: &'static str,
    key: SessionKey,
    range: Range<Pos>,
}

impl Removal {
    fn all(statements: &[&'static str], key: SessionKey, range: Range<Pos>) -> impl Iterator<Item = Self> {
        statements.iter().map(move |sql| Self { sql, key, range: range.clone() })
    }

    /// True once nothing is left to remove.
    fn step(&self, tx: &Transaction, tokenizer: &mut Tokenizer) -> Result<bool> {
        // A restore may have undone the deletion meanwhile.
        let removed = if sessions::is_visible(tx, self.key)? {
            Ok(0)
        } else if self.sql == ENTRIES && search_erasure::erase_some(tx, &self.range, tokenizer)? {
            // The index has to be told an entry's words, so no entry goes before them.
            Ok(1)
        } else if self.sql.contains("?3") {
            tx.run(self.sql, [self.key, self.range.start, self.range.end])
        } else {
            tx.run(self.sql, [self.key])
        };
        Ok(removed? == 0)
    }
}

/// Gives up a session that is being built.
pub(crate) fn abandon(database: &Database, wait: WaitPolicy, key: SessionKey) -> Result<()> {
    if give_up(database, wait, key)? { collect(database, wait, &[key]) } else { Ok(()) }
}

/// False if the session has been published or cleared away.
fn give_up(database: &Database, wait: WaitPolicy, key: SessionKey) -> Result<bool> {
    const SQL: &str = "UPDATE sessions SET builder = NULL WHERE key = ?1 AND id IS NULL";
    Ok(database.write(wait, |tx| tx.run(SQL, [key]))? > 0)
}

/// Clears away deleted sessions, and those whose builder has died.
pub(crate) fn sweep(database: &Database, wait: WaitPolicy) -> Result<()> {
    let hidden = |tx: &Transaction| {
        tx.rows("SELECT key, builder FROM sessions WHERE id IS NULL", [], |row| {
            Ok((row.get(0)?, row.get(1)?))
        })
    };
    let hidden: Vec<(SessionKey, Option<OwnerId>)> = database.read(wait, hidden)?;
    let mut garbage = Vec::new();
    for (key, builder) in hidden {
        match builder {
            None => garbage.push(key),
            Some(owner) if database.owners.is_alive(owner) => {}
            Some(owner) => {
                garbage.extend(give_up(database, wait, key)?.then_some(key));
                database.owners.remove_file(owner);
            }
        }
    }
    collect(database, wait, &garbage)
}

/// Removes the rows of hidden sessions, and the entries that no other session shares. A log is looked at once,
/// however many of them share from it.
///
/// Safe to repeat, to kill, and to run in two processes at once: what no session needs, none ever will.
fn collect(database: &Database, wait: WaitPolicy, keys: &[SessionKey]) -> Result<()> {
    const SHARED_LOGS: &str = "SELECT pos >> 32 FROM loans WHERE session = ?1";
    if keys.is_empty() {
        return Ok(());
    }
    let (mut logs, mut edges, mut removals) = (BTreeSet::new(), Vec::new(), Vec::new());
    for &key in keys {
        logs.extend(
            database.read(wait, |tx| tx.column::<SessionKey>(SHARED_LOGS, [key]))?.into_iter().chain([key]),
        );
        removals.extend(Removal::all(&OWN_ROWS, key, whole(key)));
    }
    for log in logs {
        for gap in database.read(wait, |tx| holdings::unneeded(tx, log))? {
            removals.extend(Removal::all(&ENTRY_ROWS, log, gap.clone()));
            if gap == whole(log) {
                removals.extend(Removal::all(&LOG_ROWS, log, gap));
            } else {
                edges.extend([gap.start, gap.end]);
            }
        }
    }
    let (mut removals, mut tokenizer) = (removals.iter().peekable(), Tokenizer::default());
    database.write_in_steps(wait, |tx| {
        if let Some(edge) = edges.pop() {
            split_block(tx, edge)?;
        } else if let Some(removal) = removals.peek()
            && removal.step(tx, &mut tokenizer)?
        {
            removals.next();
        }
        Ok(removals.peek().is_some())
    })?;
    keys.chunks(64).try_for_each(|keys| remove_sessions(database, wait, keys))
}

/// The shared ranges go last, since they say which logs are to be cleared. The sessions take turns, because
/// related forks' ranges are neighbours in the index, and a transaction then changes few pages of it.
fn remove_sessions(database: &Database, wait: WaitPolicy, keys: &[SessionKey]) -> Result<()> {
    const SHARED_RANGES: &str = "DELETE FROM loans WHERE session = ?1
                                 AND seq <= (SELECT max(seq) FROM (SELECT seq FROM loans WHERE session = ?1 ORDER BY seq LIMIT 64))";
    let mut turns: VecDeque<SessionKey> = keys.iter().copied().collect();
    database.write_in_steps(wait, |tx| {
        let Some(key) = turns.pop_front() else { return Ok(false) };
        if sessions::is_visible(tx, key)? {
            return Ok(true);
        } else if tx.run(SHARED_RANGES, [key])? > 0 {
            turns.push_back(key);
        } else {
            tx.run("DELETE FROM sessions WHERE key = ?1", [key])?;
        }
        Ok(true)
    })
}

/// Makes a chunk start at `edge`, so that the entries on one side can go and those on the other stay.
fn split_block(tx: &Transaction, edge: Pos) -> Result<()> {
    let chunk = unless_damaged(Chunk::holding(tx, edge, ANY_KIND))?.flatten();
    let Some(chunk) = chunk.filter(|chunk| chunk.header.pos < edge) else { return Ok(()) };
    tx.run("DELETE FROM chunks WHERE pos = ?1", [chunk.header.pos])?;
    [chunk.header.pos..edge, edge..chunk.header.range().end]
        .into_iter()
        .try_for_each(|part| chunks::insert_packed(tx, &chunk.entries(part)?))
}
