//! Takes entries out of the search index, so that none of their words stays in its pages.
//!
//! FTS5's `secure-delete` edits a page for each word of each entry, at a cost that grows far more slowly than the index. Where
//! that would take longer than merging the whole index, the words are only marked as deleted, and such a merge is due. If most
//! entries go, the index is emptied, and the next search refills it.

use std::collections::BTreeSet;
use std::ops::Range;

use super::{chunks, search_index};
use crate::base::{Result, unless_damaged};
use crate::engine::position::int;
use crate::model::{Document, Tokenizer};
use crate::sqlite::connection::Transaction;
use crate::sqlite::encoding::Pos;

/// The fact that counts the entries whose words are only marked, since the last whole merge.
pub(crate) const UNMERGED: &str = "unmerged";
/// The fact that counts the words which the present delete or redaction has erased.
pub(crate) const ERASED: &str = "erased";
/// So many words are erased in one step, and so many are marked.
const WORDS_PER_STEP: [usize; 2] = [1000, 50_000];
/// So many words are erased whatever the size of the index, and no entry with more is.
const FEW_WORDS: i64 = 30_000;
/// Erasing a word takes as long as merging so many.
const COST_OF_ERASING: i64 = 2000;

/// Takes out the first few entries of `range`, which must still be stored. False if the index has none there.
pub(crate) fn erase_some(tx: &Transaction, range: &Range<Pos>, tokenizer: &mut Tokenizer) -> Result<bool> {
    const SQL: &str = "SELECT id, sz FROM search_docsize WHERE id >= ?1 AND id < ?2 ORDER BY id";
    let is_merge_due = tx.fact(UNMERGED)?.is_some();
    let (mut rows, mut words, mut is_known) = (Vec::new(), 0, true);
    tx.each(SQL, [range.start, range.end], |row| {
        let (pos, size) = (row.get(0)?, varint(&mut row.get::<_, Vec<u8>>(1)?.as_slice()));
        let entry = unless_damaged(chunks::entry_at(tx, pos))?;
        let indexed = entry
            .as_ref()
            .and_then(Document::of)
            .and_then(|document| tokenizer.different_tokens(&document, size?));
        is_known = indexed.is_some();
        words += indexed.as_ref().map_or(0, BTreeSet::len);
        rows.extend(indexed.zip(size).map(|(tokens, size)| (pos, tokens, size)));
        Ok(is_known && words < WORDS_PER_STEP[usize::from(is_merge_due)])
    })?;
    if !is_known {
        return search_index::discard(tx).map(|()| true);
    } else if rows.is_empty() {
        return Ok(false);
    }
    let erased = tx.fact(ERASED)?.unwrap_or_default() + int(words);
    let (entries, tokens) = size_of_index(tx)?;
    if is_merge_due || int(words) > FEW_WORDS || erased > FEW_WORDS.max(tokens / COST_OF_ERASING) {
        const COUNT: &str = "SELECT count(*) FROM search_docsize WHERE id >= ?1 AND id < ?2";
        let marked = tx.fact(UNMERGED)?.unwrap_or_default();
        let going: i64 = tx.value(COUNT, [range.start, range.end])?.unwrap_or_default();
        // A merge pauses after so many pages that it has written, so one that drops nearly everything would hold writers up.
        if marked + going > entries - going {
            return search_index::discard(tx).and_then(|()| tx.remove_fact(UNMERGED)).map(|()| true);
        }
        tx.run("INSERT INTO search (search, rank) VALUES ('secure-delete', 0)", [])?;
        delete(tx, &rows)?;
        tx.run("INSERT INTO search (search, rank) VALUES ('secure-delete', 1)", [])?;
        tx.set_fact(UNMERGED, marked + int(rows.len()))?;
    } else {
        delete(tx, &rows)?;
        replace_page_keys(tx, &rows.iter().flat_map(|(_, tokens, _)| tokens).collect())?;
        tx.set_fact(ERASED, erased)?;
    }
    Ok(true)
}

/// FTS5 wants each token, and as many in all as the row had.
fn delete(tx: &Transaction, rows: &[(Pos, BTreeSet<String>, usize)]) -> Result<()> {
    for (pos, tokens, size) in rows {
        let repeats = tokens.first().into_iter().cycle();
        let words: Vec<&str> = tokens.iter().chain(repeats).take(*size).map(String::as_str).collect();
        tx.run(
            "INSERT INTO search (search, rowid, words) VALUES ('delete', ?1, ?2)",
            (pos, words.join(" ")),
        )?;
    }
    tx.run("INSERT INTO search (search) VALUES ('flush')", []).map(drop)
}

/// FTS5 finds a page by the start of its first word, and keeps that key when the word goes. So each key that is the start of one of these
/// is replaced by the word that its page begins with now. SQLite's `fts5_index.c` describes the format.
fn replace_page_keys(tx: &Transaction, tokens: &BTreeSet<&String>) -> Result<()> {
    const SEGMENTS: &str = "WITH RECURSIVE found(id) AS (SELECT min(segid) FROM search_idx
        UNION ALL SELECT (SELECT min(segid) FROM search_idx WHERE segid > id) FROM found WHERE id IS NOT NULL)
        SELECT id FROM found WHERE id IS NOT NULL";
    const KEY: &str =
        "SELECT term, pgno >> 1 FROM search_idx WHERE segid = ?1 AND term <= ?2 ORDER BY term DESC LIMIT 1";
    let terms: Vec<Vec<u8>> = tokens.iter().map(|token| [b"0", token.as_bytes()].concat()).collect();
    for segment in tx.column::<i64>(SEGMENTS, [])? {
        let mut rest = terms.as_slice();
        while let Some(last) = rest.last()
            && let Some((key, page)) =
                tx.row(KEY, (segment, last), |row| Ok((row.get::<_, Vec<u8>>(0)?, row.get::<_, i64>(1)?)))?
        {
            let on_page;
            (rest, on_page) = rest.split_at(rest.partition_point(|term| *term < key).min(rest.len() - 1));
            if key.len() > 1 && on_page[0].starts_with(&key) {
                let page: Option<Vec<u8>> =
                    tx.value("SELECT block FROM search_data WHERE id = ?1", [(segment << 37) + page])?;
                match page.as_deref().and_then(first_term) {
                    Some(term) => tx.run(
                        "UPDATE search_idx SET term = ?3 WHERE segid = ?1 AND term = ?2",
                        (segment, key, term),
                    )?,
                    // A merge that is under way has taken the page.
                    None => {
                        tx.run("DELETE FROM search_idx WHERE segid = ?1 AND term = ?2", (segment, key))?
                    }
                };
            }
        }
    }
    Ok(())
}

/// A page's third and fourth byte tell where its footer is, which starts with the offset of its first term.
fn first_term(page: &[u8]) -> Option<&[u8]> {
    let footer = u16::from_be_bytes(page.get(2..4)?.try_into().ok()?);
    let mut term = page.get(varint(&mut page.get(footer.into()..)?)?..)?;
    let length = varint(&mut term)?;
    term.get(..length)
}

/// In rows, and in tokens.
fn size_of_index(tx: &Transaction) -> Result<(i64, i64)> {
    let totals: Vec<u8> = tx.value("SELECT block FROM search_data WHERE id = 1", [])?.unwrap_or_default();
    let totals = &mut totals.as_slice();
    Ok((varint(totals).map_or(0, int), varint(totals).map_or(0, int)))
}

fn varint(bytes: &mut &[u8]) -> Option<usize> {
    let digits = bytes.split_off(..=bytes.iter().position(|byte| byte & 0x80 == 0)?)?;
    Some(digits.iter().fold(0, |number, byte| number << 7 | usize::from(byte & 0x7F)))
}
