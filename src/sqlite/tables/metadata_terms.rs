//! The index of sessions' metadata. It holds hashes, so whatever it finds is confirmed against the metadata itself.

use crate::base::Result;
use crate::engine::SessionKey;
use crate::model::{MetadataFilter, Term};
use crate::sqlite::connection::Transaction;

/// Beyond so many sessions, a term is not counted further.
const COMMON_FROM: u32 = 2000;

/// The term of a filter that the fewest sessions have.
pub(crate) struct RarestTerm {
    pub term: Term,
    pub is_common: bool,
}

/// None if the index cannot help: the filter asks only for absent keys.
pub(crate) fn rarest(tx: &Transaction, filter: &MetadataFilter) -> Result<Option<RarestTerm>> {
    const SQL: &str = "SELECT count(*) FROM (SELECT 1 FROM metadata_terms WHERE term = ?1 LIMIT ?2)";
    let (mut rarest, mut fewest) = (None, COMMON_FROM);
    for term in filter.terms() {
        let count = tx.value(SQL, (term, fewest))?.unwrap_or(fewest);
        if rarest.is_none() || count < fewest {
            (rarest, fewest) = (Some(term), count);
        }
    }
    Ok(rarest.map(|term| RarestTerm { term, is_common: fewest == COMMON_FROM }))
}

/// A condition that the session in `column` has the term `?1`, and the value to bind to that.
pub(crate) fn condition(
    tx: &Transaction,
    filter: &MetadataFilter,
    column: &str,
) -> Result<(String, Option<Term>)> {
    Ok(match rarest(tx, filter)? {
        Some(rarest) => {
            (format!("{column} IN (SELECT session FROM metadata_terms WHERE term = ?1)"), Some(rarest.term))
        }
        None => ("?1 IS NULL".to_owned(), None),
    })
}

pub(crate) fn replace(tx: &Transaction, session: SessionKey, terms: &[Term]) -> Result<()> {
    tx.run("DELETE FROM metadata_terms WHERE session = ?1", [session])?;
    add(tx, session, terms)
}

pub(crate) fn add(tx: &Transaction, session: SessionKey, terms: &[Term]) -> Result<()> {
    terms.iter().try_for_each(|&term| {
        tx.run("INSERT OR IGNORE INTO metadata_terms VALUES (?1, ?2)", [term, session]).map(drop)
    })
}

/// Whether the session is found by each of its terms.
pub(crate) fn is_complete(tx: &Transaction, session: SessionKey, terms: &[Term]) -> Result<bool> {
    const SQL: &str = "SELECT 1 FROM metadata_terms WHERE term = ?1 AND session = ?2";
    for &term in terms {
        if tx.value::<bool>(SQL, [term, session])?.is_none() {
            return Ok(false);
        }
    }
    Ok(true)
}
