//! Whose a deleted session was, for as long as its spend still counts.

use super::{kept_spend, metadata_terms};
use crate::base::Result;
use crate::engine::{DeletedSession, KEPT_SPEND, SessionKey, Which};
use crate::model::MetadataFilter;
use crate::sqlite::connection::Transaction;
use crate::sqlite::encoding::{Checksummed, pos};

pub(crate) fn find(tx: &Transaction, which: Which) -> Result<Vec<DeletedSession>> {
    let keys = match which {
        Which::All => tx.column("SELECT session FROM payers ORDER BY session", [])?,
        Which::Logs(keys) => keys.to_vec(),
        Which::Matching(filter) => candidates(tx, filter)?,
    };
    let found = keys.into_iter().filter_map(|key| load(tx, key).transpose()).collect::<Result<Vec<_>>>()?;
    Ok(found.into_iter().filter(|deleted| which.admits(deleted)).collect())
}

pub(crate) fn load(tx: &Transaction, key: SessionKey) -> Result<Option<DeletedSession>> {
    tx.row("SELECT is_kept, payer FROM payers WHERE session = ?1", [key], |row| {
        let (keeps_spend, stored): (bool, Option<Checksummed>) = (row.get(0)?, row.get(1)?);
        let payer = stored.map(|stored| stored.open(pos(key, keeps_spend.into()), KEPT_SPEND));
        Ok(DeletedSession { key, keeps_spend, payer: payer.transpose()? })
    })
}

pub(crate) fn save(
    tx: &Transaction,
    DeletedSession { key, payer, keeps_spend }: &DeletedSession,
) -> Result<()> {
    let stored = payer.as_ref().map(|payer| Checksummed::new(payer, pos(*key, (*keeps_spend).into())));
    tx.run("INSERT OR REPLACE INTO payers VALUES (?1, ?2, ?3)", (key, keeps_spend, stored.transpose()?))?;
    metadata_terms::replace(tx, *key, &payer.as_ref().map(|payer| payer.metadata.terms()).unwrap_or_default())
}

/// The logs whose payer may match.
pub(crate) fn candidates(tx: &Transaction, filter: &MetadataFilter) -> Result<Vec<SessionKey>> {
    let (has_term, term) = metadata_terms::condition(tx, filter, "session")?;
    tx.column(
        &format!("SELECT session FROM payers WHERE {has_term} AND payer IS NOT NULL ORDER BY session"),
        [term],
    )
}

/// Leaves only a mark that nobody pays for the log, and that only while there is a log.
pub(crate) fn forget(tx: &Transaction, key: SessionKey) -> Result<()> {
    if tx.run("UPDATE payers SET is_kept = 0, payer = NULL WHERE session = ?1", [key])? > 0 {
        metadata_terms::replace(tx, key, &[])?;
    }
    tx.run(
        "DELETE FROM payers WHERE session = ?1 AND NOT EXISTS (SELECT 1 FROM logs WHERE key = ?1)",
        [key],
    )?;
    kept_spend::remove(tx, key)
}

pub(crate) fn reindex(tx: &Transaction, key: SessionKey) -> Result<()> {
    load(tx, key)?.map_or(Ok(()), |deleted| save(tx, &deleted))
}
