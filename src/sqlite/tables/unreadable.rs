//! The bytes of imported files that gave no entry.

use crate::base::Result;
use crate::engine::{SessionKey, SessionRef};
use crate::model::CompressedUnreadable;
use crate::sqlite::connection::Transaction;

pub(crate) fn load(tx: &Transaction, session: &SessionRef) -> Result<Vec<CompressedUnreadable>> {
    const SQL: &str = "SELECT line, bytes FROM unreadable JOIN sessions ON key = session
                       WHERE session = ?1 AND id = ?2 ORDER BY line, unreadable.rowid";
    tx.rows(SQL, (session.key, &session.id), |row| {
        Ok(CompressedUnreadable { line: row.get(0)?, compressed: row.get(1)? })
    })
}

pub(crate) fn insert(tx: &Transaction, session: SessionKey, pieces: &[CompressedUnreadable]) -> Result<()> {
    for piece in pieces {
        tx.run("INSERT INTO unreadable VALUES (?1, ?2, ?3)", (session, piece.line, &piece.compressed))?;
    }
    Ok(())
}

/// Leaves out the pieces that another copy of the file has brought.
pub(crate) fn insert_new(
    tx: &Transaction,
    session: SessionKey,
    pieces: &[CompressedUnreadable],
) -> Result<()> {
    const SQL: &str = "INSERT INTO unreadable SELECT ?1, ?2, ?3
                       WHERE NOT EXISTS (SELECT 1 FROM unreadable WHERE session = ?1 AND line = ?2 AND bytes = ?3)";
    for piece in pieces {
        tx.run(SQL, (session, piece.line, &piece.compressed))?;
    }
    Ok(())
}

pub(crate) fn remove_line(tx: &Transaction, session: SessionKey, line: u32) -> Result<()> {
    tx.run("DELETE FROM unreadable WHERE session = ?1 AND line = ?2", (session, line))?;
    Ok(())
}
