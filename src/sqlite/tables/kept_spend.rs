//! The tallies that outlive a deleted session's entries.

use std::ops::Range;

use crate::base::Result;
use crate::engine::{Group, KEPT_SPEND, SessionKey};
use crate::model::{EntrySpend, Tally};
use crate::sqlite::connection::Transaction;
use crate::sqlite::encoding::{Checksummed, Pos, whole};

/// A tally, ready to be stored.
pub(crate) struct KeptTally {
    pub pos: Pos,
    tally: Checksummed,
    parts: Checksummed,
}

impl KeptTally {
    pub fn of(Group { pos, entries }: &Group) -> Result<Self> {
        let tally = Checksummed::new(&Tally::sum(entries), *pos)?;
        Ok(Self { pos: *pos, tally, parts: Checksummed::compressed(entries, *pos)? })
    }

    pub fn insert(&self, tx: &Transaction) -> Result<()> {
        tx.run("INSERT OR REPLACE INTO kept_spend VALUES (?1, ?2, ?3)", (self.pos, &self.tally, &self.parts))
            .map(drop)
    }
}

/// Fails if a tally or its entries are damaged.
pub(crate) fn entries(tx: &Transaction, range: Range<Pos>) -> Result<Vec<Vec<EntrySpend>>> {
    const SQL: &str = "SELECT pos, tally, parts FROM kept_spend WHERE pos >= ?1 AND pos < ?2 ORDER BY pos";
    tx.rows(SQL, [range.start, range.end], |row| {
        row.get::<_, Checksummed>(1)?.open::<Tally>(row.get(0)?, KEPT_SPEND)?;
        row.get::<_, Checksummed>(2)?.open(row.get(0)?, KEPT_SPEND)
    })
}

pub(crate) fn remove(tx: &Transaction, log: SessionKey) -> Result<()> {
    tx.run("DELETE FROM kept_spend WHERE pos >= ?1 AND pos < ?2", [whole(log).start, whole(log).end])
        .map(drop)
}
