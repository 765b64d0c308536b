//! The index of the entries that repeat others.

use crate::base::Result;
use crate::engine::{Copies, SessionKey};
use crate::model::redaction::copies;
use crate::model::{Entry, Seq};
use crate::sqlite::connection::Transaction;
use crate::sqlite::encoding::{Pos, log_of, pos, seq_of};

pub(crate) fn add(tx: &Transaction, pos: Pos, entry: &Entry) -> Result<()> {
    copies::keys(entry).into_iter().try_for_each(|key| insert(tx, log_of(pos), (key, seq_of(pos))))
}

pub(crate) fn insert(tx: &Transaction, log: SessionKey, (key, seq): (u32, Seq)) -> Result<()> {
    tx.run("INSERT OR IGNORE INTO copies VALUES (?1, ?2, ?3)", (log, key, seq)).map(drop)
}

pub(crate) fn find(tx: &Transaction, logs: &[SessionKey], keys: &[u32]) -> Result<Copies> {
    let mut found = Copies::default();
    for &log in logs {
        for key in keys {
            let seqs = tx.column("SELECT seq FROM copies WHERE log = ?1 AND hash = ?2", (log, key))?;
            found.indexed.extend(seqs.into_iter().map(|seq| pos(log, seq)));
        }
        let from = tx.value("SELECT copies_from FROM logs WHERE key = ?1 AND copies_from > 0", [log])?;
        found.unindexed.extend(from.map(|from| pos(log, 0)..pos(log, from)));
    }
    Ok(found)
}
