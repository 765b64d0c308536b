//! Where a visible session came from.

use super::heads::Head;
use super::sessions::SessionRow;
use super::{chunks, sources};
use crate::base::{Result, unless_damaged};
use crate::engine::SessionKey;
use crate::model::Lineage;
use crate::sqlite::connection::Transaction;

/// None for a session that is deleted, damaged or empty.
pub(crate) fn of_session(tx: &Transaction, key: SessionKey) -> Result<Option<Lineage>> {
    let read = || {
        let Some(row) = SessionRow::by_key(tx, key)? else { return Ok(None) };
        let (header, state) = (&row.record.header, Head::load(tx, &row.record.reference())?.state);
        let first = chunks::entry_at(tx, row.entry_map(tx)?.range_at(0).pos)?;
        let origin = sources::origin_of(tx, key)?;
        Ok(Some(Lineage::new(header, origin.as_ref().unwrap_or(&header.id), first.id(), &state)))
    };
    Ok(unless_damaged(read())?.flatten())
}
