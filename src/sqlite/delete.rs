//! Deleting: one short transaction hides a session, and many more clear it away.

use std::ops::Range;
use std::sync::Arc;

use super::chunks::{ANY_KIND, Block, Chunk, FAST_LEVEL};
use super::database::{Database, Pace};
use super::layout::Layout;
use super::position::{Key, Pos, whole};
use super::tx::Tx;
use super::{Store, Summary, catalog, logs, maintenance};
use crate::presence::{Presence, Token};
use crate::{ErrorKind, Result, Text, time};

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

impl Store {
    /// Deletes a session, whole or not at all, and leaves its forks whole. False if there was none.
    pub fn delete(&self, id: &Text) -> Result<bool> {
        let key =
            self.write(|tx| catalog::key_of(tx, id)?.map(|key| hide(tx, key).map(|()| key)).transpose())?;
        self.clear_away(key);
        Ok(key.is_some())
    }

    /// Deletes the sessions last written before `cutoff`, in milliseconds since 1970, and returns them.
    pub fn prune(&self, cutoff: i64, dry_run: bool) -> Result<Vec<Summary>> {
        let cutoff = time::from_millis(cutoff);
        let stale = self.summaries_before(cutoff)?;
        let (mut pruned, mut keys) = (Vec::new(), Vec::new());
        for (key, summary) in stale {
            // The session may have been written to since it was listed.
            let hide_if_stale = |tx: &Tx| {
                let sql = "SELECT updated_at < ?2 FROM logs WHERE key = ?1 AND head IS NOT NULL";
                if tx.value(sql, [key, cutoff])? == Some(true) {
                    hide(tx, key).map(|()| true)
                } else {
                    Ok(false)
                }
            };
            if dry_run || self.write(hide_if_stale)? {
                pruned.push(summary);
                keys.extend((!dry_run).then_some(key));
            }
        }
        self.clear_away(keys);
        Ok(pruned)
    }

    /// The sessions are deleted already, so whatever fails here is left to a later sweep.
    fn clear_away(&self, keys: impl IntoIterator<Item = Key>) {
        if keys.into_iter().filter(|&key| reap(&self.database, Pace::Patient, key).is_ok()).count() > 0 {
            _ = maintenance::return_space(&self.database, Pace::Patient, 0);
        }
    }
}

fn hide(tx: &Tx, key: Key) -> Result<()> {
    tx.run("UPDATE sessions SET id = NULL, cwd = NULL, active_at = NULL, parent_file = NULL, header = NULL WHERE key = ?1", [key])?;
    tx.run("UPDATE logs SET head = NULL WHERE key = ?1", [key])?;
    tx.run("UPDATE sources SET session = NULL WHERE session = ?1", [key]).map(drop)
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
            builder.inspect(|&token| Presence::forget(database.file(), token));
        }
    }
    Ok(())
}

/// Safe to repeat, to kill, and to run in two processes at once: what no session needs, none ever will.
fn reap(database: &Arc<Database>, pace: Pace, key: Key) -> Result<()> {
    let mut work: Vec<(&str, Key, Range<Pos>)> = OWN_ROWS.iter().map(|sql| (*sql, key, whole(key))).collect();
    let mut gaps = Vec::new();
    database.read(pace, |tx| {
        for log in Layout::load(tx, key)?.logs {
            for gap in logs::unneeded(tx, log)? {
                work.extend(ENTRY_ROWS.iter().map(|sql| (*sql, log, gap.clone())));
                work.extend(
                    LOG_ROWS.iter().filter(|_| gap == whole(log)).map(|sql| (*sql, log, gap.clone())),
                );
                gaps.extend((gap != whole(log)).then_some(gap));
            }
        }
        Ok(())
    })?;
    work.push(("DELETE FROM loans WHERE session = ?1 AND seq IN (SELECT seq FROM loans WHERE session = ?1 LIMIT 256)", key, 0..0));
    let (mut edges, mut work) = (gaps.iter().flat_map(|gap| [gap.start, gap.end]), work.iter().peekable());
    database.write_in_steps(pace, |tx| {
        if let Some(edge) = edges.next() {
            split_block(tx, edge)?;
        } else if let Some((sql, key, range)) = work.peek() {
            let params = [*key, range.start, range.end];
            if tx.run(sql, rusqlite::params_from_iter(&params[..if sql.contains("?3") { 3 } else { 1 }]))?
                == 0
            {
                work.next();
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
    let chunk = match Chunk::holding(tx, edge, ANY_KIND) {
        Ok(Some(chunk)) if chunk.frame.pos < edge => chunk,
        Err(error) if error.kind() != ErrorKind::Corrupt => return Err(error),
        _ => return Ok(()),
    };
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
