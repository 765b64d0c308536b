//! Clears away the rows of sessions that no reader sees: deleted ones, and ones left half built.

use std::ops::Range;
use std::sync::Arc;

use super::chunks::{ANY_KIND, Block, Chunk, FAST_LEVEL};
use super::database::{Database, Pace};
use super::layout::Layout;
use super::logs;
use super::position::{Key, Pos, whole};
use super::tx::Tx;
use crate::Result;
use crate::error::unless_damaged;
use crate::presence::{Presence, Token};

/// Counts the deletions whose bytes may still lie in free space.
pub(super) const UNSCRUBBED: &str = "unscrubbed";

/// Each removes a few rows of the session `?1`, whose positions run from `?2` to `?3`.
const OWN_ROWS: [&str; 8] = [
    "DELETE FROM labels WHERE session = ?1 AND target IN (SELECT target FROM labels WHERE session = ?1 LIMIT 256)",
    "DELETE FROM marks WHERE pos IN (SELECT pos FROM marks WHERE pos >= ?2 AND pos < ?3 LIMIT 256)",
    "DELETE FROM unreadable WHERE rowid IN (SELECT rowid FROM unreadable WHERE session = ?1 LIMIT 16)",
    "DELETE FROM transitions WHERE pos IN (SELECT pos FROM transitions WHERE pos >= ?2 AND pos < ?3 LIMIT 64)",
    "DELETE FROM records WHERE (session, kind, id, scope) IN (SELECT session, kind, id, scope FROM records WHERE session = ?1 LIMIT 64)",
    "DELETE FROM turn_events WHERE pos IN (SELECT pos FROM turn_events WHERE pos >= ?2 AND pos < ?3 LIMIT 64)",
    "DELETE FROM event_counters WHERE session = ?1",
    "DELETE FROM host_state WHERE session = ?1",
];

/// Each removes a few rows about the entries from `?2` to `?3`.
const ENTRY_ROWS: [&str; 3] = [
    "DELETE FROM chunks WHERE pos IN (SELECT pos FROM chunks WHERE pos >= ?2 AND pos < ?3 LIMIT 8)",
    "DELETE FROM search WHERE rowid IN (SELECT id FROM search_docsize WHERE id >= ?2 AND id < ?3 LIMIT 128)",
    "DELETE FROM spend WHERE pos IN (SELECT pos FROM spend WHERE pos >= ?2 AND pos < ?3 LIMIT 256)",
];

const LOG_ROWS: [&str; 2] = [
    "DELETE FROM entry_ids WHERE log = ?1 AND hash IN (SELECT hash FROM entry_ids WHERE log = ?1 LIMIT 1024)",
    "DELETE FROM logs WHERE key = ?1",
];

/// The loans go last, since they say which logs are to be cleared.
const LOANS: &str =
    "DELETE FROM loans WHERE session = ?1 AND seq IN (SELECT seq FROM loans WHERE session = ?1 LIMIT 256)";

/// A statement to repeat until it removes nothing.
struct Removal {
    sql: &'static str,
    key: Key,
    range: Range<Pos>,
}

impl Removal {
    fn all(statements: &[&'static str], key: Key, range: Range<Pos>) -> impl Iterator<Item = Self> {
        statements.iter().map(move |sql| Self { sql, key, range: range.clone() })
    }

    /// True once nothing is left to remove.
    fn step(&self, tx: &Tx) -> Result<bool> {
        let removed = if self.sql.contains("?3") {
            tx.run(self.sql, [self.key, self.range.start, self.range.end])
        } else {
            tx.run(self.sql, [self.key])
        };
        Ok(removed? == 0)
    }
}

/// Gives up a session that is being built.
pub(super) fn abandon(database: &Arc<Database>, pace: Pace, key: Key) -> Result<()> {
    let give_up = |tx: &Tx| tx.run("UPDATE sessions SET builder = NULL WHERE key = ?1 AND id IS NULL", [key]);
    if database.write(pace, give_up)? > 0 { reap(database, pace, key) } else { Ok(()) }
}

/// Clears away deleted sessions, and those whose builder has died.
pub(super) fn sweep(database: &Arc<Database>, pace: Pace) -> Result<()> {
    let hidden = |tx: &Tx| {
        tx.rows("SELECT key, builder FROM sessions WHERE id IS NULL", [], |row| {
            Ok((row.get(0)?, row.get(1)?))
        })
    };
    let hidden: Vec<(Key, Option<Token>)> = database.read(pace, hidden)?;
    for (key, builder) in hidden {
        if !builder.is_some_and(|token| Presence::is_alive(database.file(), token)) {
            abandon(database, pace, key)?;
            if let Some(token) = builder {
                Presence::forget(database.file(), token);
            }
        }
    }
    Ok(())
}

/// Safe to repeat, to kill, and to run in two processes at once: what no session needs, none ever will.
pub(super) fn reap(database: &Arc<Database>, pace: Pace, key: Key) -> Result<()> {
    let mut removals: Vec<_> = Removal::all(&OWN_ROWS, key, whole(key)).collect();
    let mut edges = Vec::new();
    database.read(pace, |tx| {
        for log in Layout::load(tx, key)?.logs {
            for gap in logs::unneeded(tx, log)? {
                removals.extend(Removal::all(&ENTRY_ROWS, log, gap.clone()));
                if gap == whole(log) {
                    removals.extend(Removal::all(&LOG_ROWS, log, gap));
                } else {
                    edges.extend([gap.start, gap.end]);
                }
            }
        }
        Ok(())
    })?;
    removals.extend(Removal::all(&[LOANS], key, whole(key)));
    let mut removals = removals.iter().peekable();
    database.write_in_steps(pace, |tx| {
        if let Some(edge) = edges.pop() {
            split_block(tx, edge)?;
        } else if let Some(removal) = removals.peek() {
            if removal.step(tx)? {
                removals.next();
            }
        } else {
            tx.run("DELETE FROM sessions WHERE key = ?1", [key])?;
            tx.set_fact(UNSCRUBBED, tx.fact(UNSCRUBBED)?.unwrap_or_default().wrapping_add(1))?;
            return Ok(false);
        }
        Ok(true)
    })
}

/// Makes a chunk start at `edge`, so that the entries on one side can go and those on the other stay.
fn split_block(tx: &Tx, edge: Pos) -> Result<()> {
    let chunk = unless_damaged(Chunk::holding(tx, edge, ANY_KIND))?.flatten();
    let Some(chunk) = chunk.filter(|chunk| chunk.frame.pos < edge) else { return Ok(()) };
    tx.run("DELETE FROM chunks WHERE pos = ?1", [chunk.frame.pos])?;
    for part in [chunk.frame.pos..edge, edge..chunk.frame.range().end] {
        let mut blocks = Vec::new();
        for pos in part {
            Block::gather(&mut blocks, pos, &chunk.entry(pos)?);
        }
        blocks.into_iter().try_for_each(|block| block.pack(FAST_LEVEL)?.insert(tx))?;
    }
    Ok(())
}
