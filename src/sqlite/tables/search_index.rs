//! What goes into the full-text index.

use crate::base::{Result, Text};
use crate::model::{Document, Entry, for_each_word};
use crate::sqlite::connection::Transaction;
use crate::sqlite::encoding::Pos;

/// Splits a page of entries into words, and returns the write that indexes them.
pub(crate) fn index_page(page: &[(Pos, Entry)]) -> impl FnOnce(&Transaction) -> Result<()> + use<> {
    let rows: Vec<(Pos, String)> =
        page.iter().filter_map(|(pos, entry)| Some((*pos, indexed_words(&Document::of(entry)?)))).collect();
    move |tx| {
        rows.iter().try_for_each(|row| {
            tx.run("INSERT INTO search (rowid, words) VALUES (?1, ?2)", (row.0, &row.1)).map(drop)
        })
    }
}

fn indexed_words(document: &Document) -> String {
    let mut words = role_word(&document.role);
    for_each_word(&document.text, |word, _| {
        words.push(' ');
        words.push_str(word);
    });
    words
}

/// A word that no text can produce.
pub(crate) fn role_word(role: &Text) -> String {
    format!("§{:x}", role.fingerprint() >> 64)
}

pub(crate) fn discard(tx: &Transaction) -> Result<()> {
    tx.script("INSERT INTO search (search) VALUES ('delete-all'); UPDATE logs SET searched = 0")
}
