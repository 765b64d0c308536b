//! The tallies that outlive a deleted session's entries.

use std::ops::Range;

use super::chunks;
use crate::base::Result;
use crate::engine::SessionKey;
use crate::model::Tally;
use crate::sqlite::connection::Transaction;
use crate::sqlite::encoding::{Checksummed, Pos, whole};

const WHAT: &str = "a deleted session's spend";

/// The spend of consecutive entries of one day, ready to be stored.
pub(crate) struct KeptDay {
    pos: Pos,
    tally: Checksummed,
    parts: Checksummed,
}

impl KeptDay {
    /// Reads the first page of `range`, and shortens it by as much.
    pub fn of_next_page(tx: &Transaction, range: &mut Range<Pos>) -> Result<Vec<Self>> {
        let page: Vec<(Pos, Tally)> =
            chunks::next_page(tx, range)?.iter().map(|(pos, entry)| (*pos, Tally::of(entry))).collect();
        page.chunk_by(|(_, left), (_, right)| left.shares_day_with(right))
            .map(|day| {
                let (pos, mut tally) = day[0].clone();
                day[1..].iter().for_each(|(_, next)| tally.absorb(next.clone()));
                let parts: Vec<&Tally> = day.iter().map(|(_, part)| part).collect();
                Ok(Self {
                    pos,
                    tally: Checksummed::new(&tally, pos)?,
                    parts: Checksummed::compressed(&parts, pos)?,
                })
            })
            .collect()
    }

    pub fn insert(&self, tx: &Transaction) -> Result<()> {
        tx.run("INSERT OR REPLACE INTO kept_spend VALUES (?1, ?2, ?3)", (self.pos, &self.tally, &self.parts))
            .map(drop)
    }
}

/// Gives a log's tallies. A day for which `needs_parts` is true comes entry by entry.
pub(crate) fn each(
    tx: &Transaction,
    log: SessionKey,
    needs_parts: impl Fn(&Tally) -> bool,
    take: &mut dyn FnMut(Tally),
) -> Result<()> {
    const SQL: &str = "SELECT pos, tally, parts FROM kept_spend WHERE pos >= ?1 AND pos < ?2";
    tx.each(SQL, [whole(log).start, whole(log).end], |row| {
        let pos = row.get(0)?;
        let tally = row.get::<_, Checksummed>(1)?.open(pos, WHAT)?;
        if needs_parts(&tally) {
            row.get::<_, Checksummed>(2)?.open::<Vec<Tally>>(pos, WHAT)?.into_iter().for_each(&mut *take);
        } else {
            take(tally);
        }
        Ok(true)
    })
}

pub(crate) fn remove(tx: &Transaction, log: SessionKey) -> Result<()> {
    tx.run("DELETE FROM kept_spend WHERE pos >= ?1 AND pos < ?2", [whole(log).start, whole(log).end])
        .map(drop)
}
