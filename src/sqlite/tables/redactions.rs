//! What is remembered of redactions.

use std::collections::BTreeMap;

use crate::base::{Result, Text};
use crate::model::Redaction;
use crate::sqlite::connection::Transaction;
use crate::sqlite::encoding::Checksummed;

pub(crate) fn save(tx: &Transaction, id: &Text, redaction: &Redaction) -> Result<()> {
    let number = redaction.number()?;
    tx.run(
        "INSERT OR IGNORE INTO redactions VALUES (?1, ?2, ?3)",
        (id, number, Checksummed::new(redaction, number)?),
    )
    .map(drop)
}

pub(crate) fn load(tx: &Transaction, ids: &[Text]) -> Result<Vec<Redaction>> {
    let mut stored = BTreeMap::<i64, Checksummed>::new();
    for id in ids {
        let sql = "SELECT number, redaction FROM redactions WHERE id = ?1";
        stored.extend(tx.rows(sql, [id], |row| Ok((row.get::<_, i64>(0)?, row.get::<_, Checksummed>(1)?)))?);
    }
    Ok(stored.into_iter().filter_map(|(number, stored)| stored.open(number, "a redaction").ok()).collect())
}
