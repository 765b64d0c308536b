//! What the imported sessions that were deleted contained.

use crate::base::{Result, Text, json};
use crate::model::Tombstone;
use crate::sqlite::connection::Transaction;
use crate::sqlite::encoding::{Fingerprints, seed};

pub(crate) fn save(tx: &Transaction, origin: &Text, Tombstone(fingerprints): &Tombstone) -> Result<()> {
    let digest = fingerprints.iter().copied().fold(0, json::combine).cast_signed();
    let stored = Fingerprints::new(fingerprints.iter().copied(), seed(0, origin));
    tx.run("INSERT OR REPLACE INTO tombstones VALUES (?1, ?2, ?3)", (origin, digest, stored))?;
    Ok(())
}

/// Damaged ones are left out.
pub(crate) fn load(tx: &Transaction, origin: &Text) -> Result<Vec<Tombstone>> {
    let stored: Vec<Fingerprints> =
        tx.column("SELECT fingerprints FROM tombstones WHERE origin = ?1", [origin])?;
    Ok(stored.iter().filter_map(|stored| stored.open(seed(0, origin))).map(Tombstone).collect())
}
