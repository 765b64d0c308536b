//! The pieces of the responses that are streaming.

use crate::base::Result;
use crate::engine::{DeltaBatch, SessionKey};
use crate::model::Delta;
use crate::sqlite::connection::Transaction;
use crate::sqlite::encoding::{Checksummed, Pos, pos, seq_of, whole};

pub(crate) fn add(tx: &Transaction, batch: &DeltaBatch) -> Result<()> {
    (pos(batch.key, batch.first)..whole(batch.key).end).zip(&batch.deltas).try_for_each(|(pos, delta)| {
        tx.run("INSERT OR REPLACE INTO deltas VALUES (?1, ?2)", (pos, Checksummed::new(delta, pos)?))
            .map(drop)
    })
}

pub(crate) fn from(tx: &Transaction, session: SessionKey, first: u32) -> Result<Vec<(u32, Delta)>> {
    const SQL: &str = "SELECT pos, delta FROM deltas WHERE pos >= ?1 AND pos < ?2 ORDER BY pos";
    tx.rows(SQL, [pos(session, first), whole(session).end], |row| {
        let pos: Pos = row.get(0)?;
        Ok((seq_of(pos), row.get::<_, Checksummed>(1)?.open(pos, "the response that is streaming")?))
    })
}

pub(crate) fn clear(tx: &Transaction, session: SessionKey) -> Result<()> {
    tx.run("DELETE FROM deltas WHERE pos >= ?1 AND pos < ?2", [whole(session).start, whole(session).end])
        .map(drop)
}
