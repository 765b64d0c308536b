//! The table `spend`: a cache of what the entries of each log cost.

use std::ops::Range;

use crate::base::Result;
use crate::engine::Group;
use crate::model::{Fingerprint, Tally};
use crate::sqlite::connection::Transaction;
use crate::sqlite::encoding::{Checksummed, Fingerprints, Pos};

pub(crate) fn add(tx: &Transaction, Group { pos, entries }: &Group) -> Result<()> {
    let fingerprints = Fingerprints::new(entries.iter().map(|entry| entry.fingerprint), *pos);
    let tally = Checksummed::new(&Tally::sum(entries), *pos)?;
    tx.run("INSERT OR REPLACE INTO spend VALUES (?1, ?2, ?3)", (pos, tally, fingerprints)).map(drop)
}

/// Removes the tally that has this entry. Reports then read its entries.
pub(crate) fn remove_at(tx: &Transaction, pos: Pos) -> Result<()> {
    const SQL: &str =
        "DELETE FROM spend WHERE pos = (SELECT max(pos) FROM spend WHERE pos BETWEEN ?1 >> 32 << 32 AND ?1)";
    tx.run(SQL, [pos]).map(drop)
}

/// Of this table or of `kept_spend`.
pub(crate) fn within(
    tx: &Transaction,
    table: &str,
    ranges: &[Range<Pos>],
) -> Result<Vec<(Pos, Option<Tally>)>> {
    let (sql, mut found) =
        (format!("SELECT pos, tally FROM {table} WHERE pos >= ?1 AND pos < ?2"), Vec::new());
    for range in ranges {
        tx.each(&sql, [range.start, range.end], |row| {
            let pos = row.get(0)?;
            found.push((pos, row.get::<_, Checksummed>(1)?.open(pos, "a tally").ok()));
            Ok(true)
        })?;
    }
    Ok(found)
}

/// None if they are damaged.
pub(crate) fn fingerprints(tx: &Transaction, pos: Pos) -> Result<Option<Vec<Fingerprint>>> {
    let stored: Option<Fingerprints> = tx.value("SELECT fingerprints FROM spend WHERE pos = ?1", [pos])?;
    Ok(stored.and_then(|stored| stored.open(pos)))
}
