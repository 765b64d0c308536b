//! The full-text index, and the profiles of the entries in it.

use crate::base::Result;
use crate::engine::{IndexedPage, ProfileRow, SessionKey};
use crate::model::{Clause, Entry, Lookup, Tokenizer};
use crate::sqlite::connection::Transaction;
use crate::sqlite::encoding::{Pos, whole};

/// Splits a page of entries into tokens, and returns the write that indexes them.
pub(crate) fn prepare(
    tokenizer: &mut Tokenizer,
    page: &[(Pos, Entry)],
) -> impl FnOnce(&Transaction) -> Result<()> + use<> {
    let IndexedPage { documents, profiles } = IndexedPage::of(tokenizer, page);
    move |tx| {
        for document in documents {
            tx.run("INSERT INTO search (rowid, words) VALUES (?1, ?2)", document)?;
        }
        profiles.into_iter().try_for_each(|row| {
            tx.run("INSERT OR REPLACE INTO search_profiles VALUES (?1, ?2, ?3)", row).map(drop)
        })
    }
}

/// Tokens hold no quotes, so nothing the user typed can become query syntax.
pub(crate) fn expression(clauses: &[Clause]) -> String {
    let phrase = |Lookup { tokens, is_prefix }: &Lookup| {
        let pairs: Vec<String> =
            tokens.windows(tokens.len().clamp(1, 2)).map(|pair| format!("\"{}\"", pair.join(" "))).collect();
        format!("({}{})", pairs.join(" AND "), if *is_prefix { "*" } else { "" })
    };
    let any = |clause: &Clause| format!("({})", clause.iter().map(phrase).collect::<Vec<_>>().join(" OR "));
    clauses.iter().map(any).collect::<Vec<_>>().join(" AND ")
}

pub(crate) fn profiles(tx: &Transaction, log: SessionKey, with_times: bool) -> Result<Vec<ProfileRow>> {
    const SQL: &str =
        "SELECT pos, CAST(profiles AS BLOB), iif(?3, CAST(times AS BLOB), x'') FROM search_profiles
                       WHERE pos >= ?1 AND pos < ?2 ORDER BY pos";
    tx.rows(SQL, (whole(log).start, whole(log).end, with_times), |row| {
        Ok((row.get(0)?, row.get(1)?, row.get(2)?))
    })
}

/// Has the connection forget its list of the index's segments, if another has changed them since. FTS5 does so
/// when a query starts, but not for an integrity check, which then misses the segments that were merged away.
pub(crate) fn refresh(tx: &Transaction) -> Result<()> {
    tx.value::<Pos>("SELECT rowid FROM search WHERE rowid = 0", []).map(drop)
}

pub(crate) fn discard(tx: &Transaction) -> Result<()> {
    tx.script("INSERT INTO search (search) VALUES ('delete-all'); DELETE FROM search_profiles; UPDATE logs SET searched = 0")
}
