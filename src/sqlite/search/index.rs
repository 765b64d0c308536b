//! The full-text index: what goes into it, and its upkeep.

use std::sync::Arc;

use crate::search::{Document, for_each_word};
use crate::sqlite::database::{Database, Pace};
use crate::sqlite::position::Pos;
use crate::sqlite::tx::Tx;
use crate::{Entry, Result, Text};

pub(super) fn index_page(page: &[(Pos, Entry)]) -> impl FnOnce(&Tx) -> Result<()> + use<> {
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
pub(super) fn role_word(role: &Text) -> String {
    format!("§{:x}", role.fingerprint() >> 64)
}

/// Merges the index into one segment, which is what drops the words of deleted entries from it.
pub(in crate::sqlite) fn merge_index(database: &Arc<Database>) -> Result<()> {
    let mut pages = -64;
    database.write_in_steps(Pace::Patient, |tx| {
        let changes = || Result::Ok(tx.value::<i64>("SELECT total_changes()", [])?.unwrap_or_default());
        let before: Result<i64> = changes();
        tx.run("INSERT INTO search (search, rank) VALUES ('merge', ?1)", [pages])?;
        pages = i32::abs(pages);
        Ok(changes()? - before? >= 2)
    })?;
    // Finishes what other processes added or deleted meanwhile.
    database.write(Pace::Patient, |tx| tx.script("INSERT INTO search (search) VALUES ('optimize')"))
}

pub(in crate::sqlite) fn discard_index(tx: &Tx) -> Result<()> {
    tx.script("INSERT INTO search (search) VALUES ('delete-all'); UPDATE logs SET searched = 0")
}
