//! The full-text index, and the profiles of the entries in it.

use crate::base::{Result, abort};
use crate::engine::{ProfileRow, Rewritten, SessionKey, Step, TakeScores};
use crate::model::{Clause, Lookup};
use crate::sqlite::connection::Transaction;
use crate::sqlite::encoding::{Pos, int, seq_of, whole};

pub(crate) fn add(tx: &Transaction, step: &Step) -> Result<()> {
    for (pos, tokens) in &step.documents {
        tx.run("INSERT INTO search (rowid, words) VALUES (?1, ?2)", (pos, tokens))?;
    }
    for (pos, profiles, times) in &step.profiles {
        tx.run("INSERT OR REPLACE INTO search_profiles VALUES (?1, ?2, ?3)", (pos, profiles, times))?;
    }
    Ok(())
}

/// For an entry that the index has passed, and has none of the words of.
pub(crate) fn put(tx: &Transaction, Rewritten { pos, entry, document, .. }: &Rewritten) -> Result<()> {
    const ROW: &str = "SELECT pos, CAST(profiles AS BLOB), CAST(times AS BLOB) FROM search_profiles WHERE pos <= ?1 ORDER BY pos DESC LIMIT 1";
    let mut row: ProfileRow = tx
        .row(ROW, [pos], |row| Ok((row.get(0)?, row.get::<_, Vec<u8>>(1)?, row.get(2)?)))?
        .filter(|(start, profiles, _)| pos - start < int(profiles.len()))
        .unwrap_or_else(|| (*pos, vec![0], entry.time().unwrap_or_default().to_le_bytes().into()));
    row.1[seq_of(pos - row.0) as usize] = document.as_ref().map_or(0, |(_, profile)| profile.0);
    let documents = document.iter().map(|(tokens, _)| (*pos, tokens.clone())).collect();
    add(tx, &Step { documents, profiles: vec![row], ..Step::default() })
}

pub(crate) fn matches(
    tx: &Transaction,
    clauses: &[Clause],
    logs: Option<&[SessionKey]>,
    limit: usize,
) -> Result<Vec<Pos>> {
    // In rising order, since FTS5 seeks several times as slowly in falling order.
    const SQL: &str = "SELECT rowid FROM search WHERE search MATCH ?1 AND rowid >= ?2 AND rowid < ?3";
    let (expression, mut found) = (expression(clauses), Vec::new());
    let ranges = logs.map_or_else(
        || std::iter::once(0..Pos::MAX).collect(),
        |logs| logs.iter().copied().map(whole).collect::<Vec<_>>(),
    );
    for range in ranges {
        abort::check()?;
        if found.len() < limit {
            tx.each(SQL, (&expression, range.start, range.end), |row| {
                found.push(row.get(0)?);
                Ok(found.len() < limit)
            })?;
        }
    }
    Ok(found)
}

pub(crate) fn ranked(tx: &Transaction, clauses: &[Clause], take: TakeScores) -> Result<()> {
    const SQL: &str = "SELECT rowid, -bm25(search) AS score FROM search WHERE search MATCH ?1 ORDER BY score DESC, rowid DESC";
    tx.each(SQL, [expression(clauses)], |row| take(&[(row.get(0)?, row.get(1)?)]))
}

/// Tokens hold no quotes, so nothing the user typed can become query syntax.
fn expression(clauses: &[Clause]) -> String {
    let phrase = |Lookup { tokens, is_prefix }: &Lookup| {
        let pairs: Vec<String> =
            tokens.windows(tokens.len().clamp(1, 2)).map(|pair| format!("\"{}\"", pair.join(" "))).collect();
        format!("({}{})", pairs.join(" AND "), if *is_prefix { "*" } else { "" })
    };
    let any = |clause: &Clause| format!("({})", clause.iter().map(phrase).collect::<Vec<_>>().join(" OR "));
    clauses.iter().map(any).collect::<Vec<_>>().join(" AND ")
}

pub(crate) fn profiles(tx: &Transaction, logs: &[SessionKey], with_times: bool) -> Result<Vec<ProfileRow>> {
    const SQL: &str =
        "SELECT pos, CAST(profiles AS BLOB), iif(?3, CAST(times AS BLOB), x'') FROM search_profiles
                       WHERE pos >= ?1 AND pos < ?2 ORDER BY pos";
    let mut found = Vec::new();
    for range in logs.iter().copied().map(whole) {
        found.extend(tx.rows(SQL, (range.start, range.end, with_times), |row| {
            Ok((row.get(0)?, row.get(1)?, row.get(2)?))
        })?);
    }
    Ok(found)
}

/// Has the connection forget its list of the index's segments, if another has changed them since. FTS5 does so
/// when a query starts, but not for an integrity check, which then misses the segments that were merged away.
pub(crate) fn refresh(tx: &Transaction) -> Result<()> {
    tx.value::<Pos>("SELECT rowid FROM search WHERE rowid = 0", []).map(drop)
}

pub(crate) fn discard(tx: &Transaction) -> Result<()> {
    tx.script("INSERT INTO search (search) VALUES ('delete-all'); DELETE FROM search_profiles; UPDATE logs SET searched = 0")
}
