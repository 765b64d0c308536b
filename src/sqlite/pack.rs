//! Compresses loose entries into blocks. No answer changes.

use std::sync::Arc;

use super::chunks::{self, Block, FAST_LEVEL};
use super::database::{Database, Pace};
use super::position::{Key, pos, seq_of};
use super::tx::Tx;
use crate::entry::Seq;
use crate::{Result, time};

const LIVE_THRESHOLD: i64 = 4 << 20;
const IDLE_THRESHOLD: i64 = 16 << 10;
const THOROUGH_LEVEL: i32 = 9;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Effort {
    /// In the background, and only full blocks, since more entries are coming.
    Live,
    /// In the background.
    Idle,
    /// Because the user asked.
    Thorough,
}

pub(super) fn is_due(tx: &Tx, log: Key) -> Result<bool> {
    Ok(tx
        .value("SELECT loose_bytes > ?2 FROM logs WHERE key = ?1", (log, LIVE_THRESHOLD))?
        .unwrap_or_default())
}

pub(super) fn idle_logs(database: &Database) -> Result<Vec<Key>> {
    const SQL: &str = "SELECT key FROM logs WHERE loose_bytes > ?1 AND updated_at < ?2 LIMIT 100";
    database.read(Pace::Brief, |tx| tx.column(SQL, (IDLE_THRESHOLD, time::now() - time::DAY)))
}

/// Compresses outside any transaction, and then swaps the rows in a short one.
pub(super) fn pack(database: &Arc<Database>, log: Key, effort: Effort) -> Result<()> {
    let (pace, level) =
        if effort == Effort::Thorough { (Pace::Patient, THOROUGH_LEVEL) } else { (Pace::Brief, FAST_LEVEL) };
    let loose = |tx: &Tx| {
        let sql = "SELECT loose_from, length FROM logs WHERE key = ?1";
        tx.row(sql, [log], |row| Ok(pos(log, row.get::<_, Seq>(0)?)..pos(log, row.get::<_, Seq>(1)?)))
    };
    if effort == Effort::Live && !database.read(pace, |tx| is_due(tx, log))? {
        return Ok(());
    }
    let mut range = database.read(pace, loose)?.unwrap_or_default();
    while !range.is_empty() {
        let mut blocks = Vec::new();
        for (pos, entry) in database.read(pace, |tx| chunks::next_page(tx, &mut range))? {
            Block::gather(&mut blocks, pos, &entry);
        }
        let is_last_page = range.is_empty();
        if (effort == Effort::Live || !is_last_page) && blocks.len() > 1 {
            range.start = blocks.pop().map_or(range.start, |unfilled| unfilled.frame.pos);
        }
        let blocks = blocks.into_iter().map(|block| block.pack(level)).collect::<Result<Vec<_>>>()?;
        database.write(pace, |tx| {
            blocks.iter().try_for_each(|block| swap(tx, log, block))?;
            tx.run(
                "UPDATE logs SET loose_from = max(loose_from, ?2) WHERE key = ?1",
                (log, seq_of(range.start)),
            )
        })?;
        if is_last_page {
            break;
        }
    }
    Ok(())
}

/// Does nothing if another process has packed or deleted any of the rows meanwhile.
fn swap(tx: &Tx, log: Key, block: &Block) -> Result<()> {
    let (range, frame) = (block.frame.range(), block.frame);
    let loose = tx.value(
        "SELECT count(*) FROM chunks WHERE pos >= ?1 AND pos < ?2 AND NOT packed",
        [range.start, range.end],
    )?;
    if loose == Some(frame.count) {
        tx.run("DELETE FROM chunks WHERE pos >= ?1 AND pos < ?2", [range.start, range.end])?;
        block.insert(tx)?;
        let bytes = frame.size - (frame.count - 1);
        tx.run("UPDATE logs SET loose_bytes = max(0, loose_bytes - ?2) WHERE key = ?1", (log, bytes))?;
    }
    Ok(())
}
