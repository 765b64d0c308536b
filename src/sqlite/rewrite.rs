//! The engine's [`Rewriting`]. A rewrite is planned and stored in one transaction.

use std::collections::BTreeMap;

use super::connection::{Database, Transaction};
use super::encoding::{log_of, seq_of};
use super::survey::SqliteSurvey;
use super::tables::{
    ANY_KIND, Chunk, Head, JournalRows, SessionRow, chunks, copies, derived, id_hash, index_id, progress,
    redactions, rewrites, search_erasure, search_index, sessions, tallies,
};
use super::upkeep::wiping;
use crate::base::{Error, Result, Text};
use crate::engine::{PlanRewrite, Rewrite, Rewriting, Rewritten, RewrittenSession, WaitPolicy};
use crate::model::{Redaction, Tokenizer};

impl Rewriting for Database {
    fn rewrite(&self, plan: PlanRewrite) -> Result<()> {
        let mut refusal = Ok(());
        wiping::despite_damaged_index(self, || {
            self.write_step(|tx| match plan(&SqliteSurvey { tx, owners: &self.owners }) {
                Ok(Rewrite { entries, sessions }) => {
                    store_entries(tx, &entries)?;
                    sessions.into_iter().try_for_each(|session| store_session(tx, session))
                }
                // Damage that the plan has met is not the index's.
                Err(error) => {
                    refusal = Err(error);
                    Ok(())
                }
            })
        })?;
        refusal
    }

    fn save_redactions(&self, ids: &[Text], all: &[Redaction]) -> Result<()> {
        self.write(WaitPolicy::Full, |tx| {
            ids.iter()
                .try_for_each(|id| all.iter().try_for_each(|redaction| redactions::save(tx, id, redaction)))
        })
    }

    fn redactions(&self, ids: &[Text]) -> Result<Vec<Redaction>> {
        self.read(WaitPolicy::Full, |tx| redactions::load(tx, ids))
    }
}

fn store_entries(tx: &Transaction, entries: &[Rewritten]) -> Result<()> {
    // The index is told the old words, so it goes first.
    let ranges: Vec<_> = entries.iter().map(|new| new.pos..new.pos + 1).collect();
    let mut tokenizer = Tokenizer::default();
    ranges.iter().try_for_each(|range| search_erasure::erase_some(tx, range, &mut tokenizer).map(drop))?;
    let mut rest = entries;
    while let Some(first) = rest.first() {
        rest = &rest[store_in_chunk(tx, first, rest)?..];
    }
    for new in entries {
        rewrites::note(tx, log_of(new.pos))?;
        copies::add(tx, new.pos, &new.entry)?;
        if progress::is_searched(tx, new.pos)? {
            search_index::put(tx, new)?;
        }
        if new.drops_tally {
            tallies::remove_at(tx, new.pos)?;
        }
    }
    Ok(())
}

/// Stores `first`, and those of `all` that lie in the same chunk. Returns how many that makes.
fn store_in_chunk(tx: &Transaction, first: &Rewritten, all: &[Rewritten]) -> Result<usize> {
    let Some(chunk) = Chunk::holding(tx, first.pos, ANY_KIND)? else {
        chunks::insert_loose(tx, first.pos, &first.entry)?;
        return index_id(tx, log_of(first.pos), (id_hash(first.entry.id()), seq_of(first.pos))).map(|()| 1);
    };
    let (range, mut entries) = (chunk.header.range(), chunk.entries(chunk.header.range())?);
    let count = all.partition_point(|new| new.pos < range.end);
    for new in &all[..count] {
        entries[seq_of(new.pos - range.start) as usize].1 = new.entry.clone();
    }
    chunks::replace(tx, chunk.header, &entries).map(|()| count)
}

fn store_session(tx: &Transaction, changed: RewrittenSession) -> Result<()> {
    let RewrittenSession { session, state, labels, map, moves, .. } = changed;
    Head { state, ..Head::load(tx, &session)? }.save(tx, &session)?;
    labels
        .iter()
        .try_for_each(|(target, label)| derived::set_label(tx, session.key, target, label.as_ref()))?;
    let Some(map) = map else { return Ok(()) };
    let row = SessionRow::by_key(tx, session.key)?.ok_or_else(|| Error::damaged("its header"))?;
    map.save(tx)?;
    sessions::replace_record(tx, &map, &row.record)?;
    JournalRows { tx, session: session.key }.follow(&BTreeMap::from_iter(moves))
}
