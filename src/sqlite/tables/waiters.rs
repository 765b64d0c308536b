//! The queue of runs that wait to take a session.

use crate::base::Result;
use crate::engine::SessionKey;
use crate::model::OwnerId;
use crate::sqlite::connection::Transaction;

pub(crate) fn list(tx: &Transaction, session: SessionKey, last: OwnerId) -> Result<Vec<OwnerId>> {
    let mut owners = Vec::new();
    tx.each("SELECT owner FROM waiters WHERE session = ?1 ORDER BY ticket", [session], |row| {
        owners.push(row.get(0)?);
        Ok(owners.last() != Some(&last))
    })?;
    Ok(owners)
}

pub(crate) fn join(tx: &Transaction, session: SessionKey, owner: OwnerId) -> Result<()> {
    const SQL: &str =
        "INSERT INTO waiters SELECT ?1, coalesce(max(ticket), 0) + 1, ?2 FROM waiters WHERE session = ?1";
    tx.run(SQL, [session, owner])?;
    Ok(())
}

pub(crate) fn leave(tx: &Transaction, session: SessionKey, owner: OwnerId) -> Result<()> {
    tx.run("DELETE FROM waiters WHERE session = ?1 AND owner = ?2", [session, owner])?;
    Ok(())
}
