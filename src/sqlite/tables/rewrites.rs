//! How often redactions have changed a log or its journal. Work that reads in one transaction and writes in the next compares it.

use crate::base::Result;
use crate::engine::SessionKey;
use crate::sqlite::connection::Transaction;

pub(crate) fn count(tx: &Transaction, log: SessionKey) -> Result<i64> {
    Ok(tx.value("SELECT rewrites FROM logs WHERE key = ?1", [log])?.unwrap_or_default())
}

pub(crate) fn note(tx: &Transaction, log: SessionKey) -> Result<()> {
    tx.run("UPDATE logs SET rewrites = rewrites + 1 WHERE key = ?1", [log]).map(drop)
}
