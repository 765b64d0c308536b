//! *Packing* replaces the rows of consecutive entries, which are stored one to a row, with compressed blocks.

use super::effort::Effort;
use super::journal_packing;
use crate::base::{Result, compression, time};
use crate::engine::{SessionKey, WaitPolicy};
use crate::model::Seq;
use crate::sqlite::connection::{Database, Transaction};
use crate::sqlite::encoding::{pos, seq_of};
use crate::sqlite::tables::{Block, chunks, rewrites};

const LIVE_THRESHOLD: i64 = 4 << 20;
const IDLE_THRESHOLD: i64 = 16 << 10;
const THOROUGH_LEVEL: i32 = 9;

pub(crate) fn is_due(tx: &Transaction, log: SessionKey) -> Result<bool> {
    Ok(tx
        .value("SELECT loose_bytes > ?2 FROM logs WHERE key = ?1", (log, LIVE_THRESHOLD))?
        .unwrap_or_default())
}

pub(crate) fn idle_logs(database: &Database) -> Result<Vec<SessionKey>> {
    const SQL: &str = "SELECT key FROM logs WHERE loose_bytes > ?1 AND updated_at < ?2 LIMIT 100";
    database.read(WaitPolicy::Brief, |tx| tx.column(SQL, (IDLE_THRESHOLD, time::now() - time::DAY)))
}

/// Compresses outside any transaction, and then swaps the rows in a short one.
pub(crate) fn pack(database: &Database, log: SessionKey, effort: Effort) -> Result<()> {
    let wait = effort.wait();
    let level = if effort == Effort::Thorough { THOROUGH_LEVEL } else { compression::FAST_LEVEL };
    let loose = |tx: &Transaction| {
        let sql = "SELECT loose_from, length FROM logs WHERE key = ?1";
        tx.row(sql, [log], |row| Ok(pos(log, row.get::<_, Seq>(0)?)..pos(log, row.get::<_, Seq>(1)?)))
    };
    if effort == Effort::Live && !database.read(wait, |tx| is_due(tx, log))? {
        return Ok(());
    }
    let mut range = database.read(wait, loose)?.unwrap_or_default();
    while !range.is_empty() {
        let mut blocks = Vec::new();
        let (page, seen) =
            database.read(wait, |tx| Ok((chunks::next_page(tx, &mut range)?, rewrites::count(tx, log)?)))?;
        for (pos, entry) in page {
            Block::gather(&mut blocks, pos, &entry);
        }
        let is_last_page = range.is_empty();
        if (effort == Effort::Live || !is_last_page) && blocks.len() > 1 {
            range.start = blocks.pop().map_or(range.start, |unfilled| unfilled.header.pos);
        }
        let blocks = blocks.into_iter().map(|block| block.pack(level)).collect::<Result<Vec<_>>>()?;
        let is_current = database.write(wait, |tx| {
            if rewrites::count(tx, log)? != seen {
                return Ok(false);
            }
            blocks.iter().try_for_each(|block| swap(tx, log, block))?;
            tx.run(
                "UPDATE logs SET loose_from = max(loose_from, ?2) WHERE key = ?1",
                (log, seq_of(range.start)),
            )
            .map(|_| true)
        })?;
        if is_last_page || !is_current {
            break;
        }
    }
    journal_packing::pack(database, log, effort)
}

/// Does nothing if another process has packed or deleted any of the rows meanwhile.
fn swap(tx: &Transaction, log: SessionKey, block: &Block) -> Result<()> {
    let (range, header) = (block.header.range(), block.header);
    let loose = tx.value(
        "SELECT count(*) FROM chunks WHERE pos >= ?1 AND pos < ?2 AND NOT packed",
        [range.start, range.end],
    )?;
    if loose == Some(header.count) {
        tx.run("DELETE FROM chunks WHERE pos >= ?1 AND pos < ?2", [range.start, range.end])?;
        block.insert(tx)?;
        let bytes = header.size - (header.count - 1);
        tx.run("UPDATE logs SET loose_bytes = max(0, loose_bytes - ?2) WHERE key = ?1", (log, bytes))?;
    }
    Ok(())
}
