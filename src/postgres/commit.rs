//! Turns a [`Change`] into one statement, which takes effect only if the session is as it was seen, and only once.

use super::connection::{Batch, Database, Statement, sql};
use super::tables::encoding::{bytes_of, hash};
use super::tables::entries::NewEntries;
use super::tables::sessions::{Head, Stamp};
use super::tables::{copies, derived, host_values, items, journal, sources};
use crate::base::{Result, Text};
use crate::engine::position::pos;
use crate::engine::{Change, EntryMap, HostValueChange, SessionKey};
use crate::model::OwnerId;

/// What was taken to be new without looking.
#[derive(Default)]
pub(crate) struct Assumed {
    /// The hashes of ids that no entry may have.
    pub ids: Vec<i64>,
    /// The hashed keys that no record may have.
    pub keys: Vec<Vec<u8>>,
}

/// What a write rests on.
pub(crate) struct Basis<'a> {
    pub map: &'a EntryMap,
    pub head: &'a Head,
    pub assumed: Assumed,
    /// Names the handle. It must not make another write until it knows what became of this one.
    pub writer: i64,
}

/// A number that no other session, handle or write has.
pub(crate) fn random_name() -> i64 {
    uuid::Uuid::now_v7().as_u64_pair().1.cast_signed()
}

/// False, with nothing stored, if the basis no longer holds.
pub(crate) fn store(database: &Database, basis: Basis, change: &Change) -> Result<bool> {
    const ADVANCE: &str =
        "SELECT @.advance($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15)";
    // With the version unchanged and no id or key taken, only another's turn has refused it, and that will pass.
    const FATE: &str = "SELECT CASE
        WHEN EXISTS (SELECT FROM @.heads WHERE key = $1 AND version = $2 AND writer = $3
                     UNION ALL SELECT FROM @.receipts WHERE session = $1 AND version = $2 AND writer = $3) THEN true
        WHEN NOT EXISTS (SELECT FROM @.heads WHERE key = $1 AND version = $2 - 1 AND writer = $5)
             OR EXISTS (SELECT FROM @.entries WHERE id_hash = ANY ($4))
             OR EXISTS (SELECT FROM @.records WHERE session = $1 AND key = ANY ($6)) THEN false END";
    let (Basis { map, head, assumed, writer }, pool) = (basis, &*database.pool);
    let home = pool.address.schema.as_str();
    let (key, version, mut batch) = (map.key, head.stamp.version + 1, Batch::default());
    let added = change.append.as_ref().map_or(&[][..], |append| &append.entries);
    let labels = added.iter().filter_map(|(_, effects)| effects.label.as_ref());
    derived::set_labels(&mut batch, key, &labels.map(|(target, label)| (target, label.as_ref())).collect());
    derived::set_settings(
        &mut batch,
        key,
        added.iter().filter_map(|(_, effects)| Some((effects.seq, effects.settings.as_ref()?))),
    )?;
    journal::append(&mut batch, home, (key, version), &change.journal)?;
    if let Some(value) = &change.host_value {
        host_values::apply(&mut batch, key, value)?;
    }
    if let Some(change) = &change.items {
        items::save(&mut batch, (home, key), &change.removals, &change.puts);
    }
    if let Some(import) = &change.import {
        batch.push(sources::save(&import.source, Some(key))?);
        sources::keep_unreadable(&mut batch, key, import.unreadable, import.reread_line);
    }
    if let Some(revision) = &change.revision {
        journal::revise(&mut batch, key, revision)?;
        batch.push(host_values::put_events(key, &revision.events)?);
        if let Some(state) = &revision.host_state {
            host_values::apply(&mut batch, key, &HostValueChange::SetState(Some(state)))?;
        }
        items::save(&mut batch, (home, key), &[], &revision.items);
        for pieces in revision.unreadable.chunk_by(|left, right| left.line == right.line) {
            sources::keep_unreadable(&mut batch, key, pieces, Some(pieces[0].line));
        }
    }
    database.leases.settle(&mut batch, new_owners(change), &change.released)?;
    settle_others(&mut batch, key, version, change);
    if head.stamp.writer != writer {
        keep_receipt(&mut batch, home, key, head.stamp);
    }
    if let Some(record) = &change.record {
        batch.push(sql!(
            "UPDATE @.sessions SET header = $2, given_name = $3, cwd = $4, terms = $5, is_removed = $6 WHERE key = $1",
            key,
            record.header.fields.as_str().as_bytes(),
            record.given_name.as_ref().map(Text::escaped),
            record.header.cwd.escaped(),
            record.header.terms(),
            record.is_removed,
        ));
    }
    let placed = || added.iter().map(|(entry, effects)| (pos(key, effects.seq), &**entry));
    copies::add(&mut batch, placed());
    let new = NewEntries::of(placed());
    let state = change.append.as_ref().map(|append| bytes_of(&append.state)).transpose()?;

    let cwd = change.record.as_ref().map(|record| hash(&record.header.cwd));
    let advance = sql!(
        ADVANCE,
        home,
        key,
        head.stamp.version,
        head.stamp.writer,
        writer,
        change.fence.clone(),
        assumed.ids.clone(),
        assumed.keys.clone(),
        state,
        cwd,
        new.id_hashes,
        new.kinds,
        new.sums,
        new.texts,
        change.clears_deltas
    );
    let is_stored = pool.commit(&batch.finish(advance), || {
        sql!(FATE, key, version, writer, assumed.ids.clone(), head.stamp.writer, assumed.keys.clone())
    })?;
    if is_stored {
        database.leases.forget(&change.released);
    }
    Ok(is_stored)
}

/// The handle that made the version which is being replaced may still be waiting to hear of it.
pub(crate) fn keep_receipt<'a>(batch: &mut Batch<'a>, home: &'a str, key: SessionKey, replaced: Stamp) {
    if replaced.version > 0 {
        batch.call("keep_receipt", sql!("", home, key, replaced.version, replaced.writer));
    }
}

/// An owner in the fence has had its lease, and gets no other if that has run out.
fn new_owners(change: &Change) -> Vec<OwnerId> {
    let named = change.journal.iter().filter_map(|step| step.stored.owner).chain(change.joins_queue);
    named.filter(|owner| !change.fence.contains(owner)).collect()
}

/// Whoever has found an owner dead takes its lease too, in case that was being renewed just as it ran out.
fn settle_others(batch: &mut Batch, key: SessionKey, version: i64, change: &Change) {
    if !change.dead_owners.is_empty() {
        const SQL: &str = "DELETE FROM @.leases WHERE id = ANY ($1) AND id <> ALL ($2)";
        batch.push(sql!(SQL, change.dead_owners.clone(), change.fence.clone()));
    }
    let leaving: Vec<i64> = change.dead_owners.iter().chain(&change.leaves_queue).copied().collect();
    if !leaving.is_empty() {
        batch.push(sql!("DELETE FROM @.waiters WHERE session = $1 AND owner = ANY ($2)", key, leaving));
    }
    if let Some(owner) = change.joins_queue {
        batch.push(sql!("INSERT INTO @.waiters VALUES ($1, $2, $3)", key, version, owner));
    }
}
