//! Turns a [`Change`] into rows.

use super::connection::Transaction;
use super::encoding::{int, pos};
use super::tables::{
    BLOCK_BYTES, Head, JournalRows, chunks, copies, deltas, derived, host_values, id_hash, items, rewrites,
    sessions, sources, unreadable, waiters,
};
use super::upkeep::packing;
use crate::base::{Result, time};
use crate::engine::{Append, Change, EntryMap, HostValueChange, Revision, SessionKey, SessionRef};
use crate::model::OwnerId;

/// An append of this much always asks whether packing is due.
const LARGE_APPEND_BYTES: usize = BLOCK_BYTES / 8;

/// What is left to do once the transaction has committed.
pub(crate) struct Committed {
    pub is_packing_due: bool,
    pub dead_owners: Vec<OwnerId>,
}

pub(crate) fn store(
    tx: &Transaction,
    session: &SessionRef,
    map: &EntryMap,
    head: Head,
    change: Change,
) -> Result<Committed> {
    let Change {
        append,
        record,
        journal,
        host_value,
        items,
        clears_deltas,
        joins_queue,
        leaves_queue,
        dead_owners,
        import,
        revision,
        ..
    } = change;
    let key = session.key;
    let is_packing_due = match append {
        Some(append) => store_entries(tx, session, head, append)?,
        None => false,
    };
    if let Some(record) = record {
        sessions::replace_record(tx, map, &record)?;
    }
    JournalRows { tx, session: key }.append(&journal)?;
    if let Some(change) = host_value {
        host_values::apply(tx, key, &change)?;
    }
    if let Some(change) = items {
        items::save(tx, key, &change.removals, &change.puts)?;
    }
    if clears_deltas {
        deltas::clear(tx, key)?;
    }
    for &owner in dead_owners.iter().chain(&leaves_queue) {
        waiters::leave(tx, key, owner)?;
    }
    if let Some(owner) = joins_queue {
        waiters::join(tx, key, owner)?;
    }
    if let Some(import) = import {
        sources::save(tx, &import.source, Some(key))?;
        if let Some(line) = import.reread_line {
            unreadable::remove_line(tx, key, line)?;
        }
        unreadable::insert_new(tx, key, import.unreadable)?;
    }
    if let Some(revision) = revision {
        revise(tx, key, &revision)?;
    }
    Ok(Committed { is_packing_due, dead_owners })
}

fn revise(tx: &Transaction, key: SessionKey, revision: &Revision) -> Result<()> {
    rewrites::note(tx, key)?;
    JournalRows { tx, session: key }.revise(&revision.transitions, &revision.records)?;
    revision.events.iter().try_for_each(|event| host_values::put_event(tx, key, event))?;
    if let Some(state) = &revision.host_state {
        host_values::apply(tx, key, &HostValueChange::SetState(Some(state)))?;
    }
    items::save(tx, key, &[], &revision.items)?;
    revision.unreadable.iter().try_for_each(|piece| unreadable::remove_line(tx, key, piece.line))?;
    unreadable::insert(tx, key, &revision.unreadable)
}

/// True if the session now has enough uncompressed entries to be worth packing.
fn store_entries(tx: &Transaction, session: &SessionRef, mut head: Head, append: Append) -> Result<bool> {
    const SAVE_HEAD: &str = "UPDATE logs SET length = ?2, updated_at = ?3, loose_bytes = loose_bytes + ?4, head = ?5 WHERE key = ?1";
    let (key, now, mut bytes) = (session.key, time::now(), 0);
    for (entry, effects) in &append.entries {
        chunks::insert_loose(tx, pos(key, effects.seq), entry)?;
        copies::add(tx, pos(key, effects.seq), entry)?;
        if let Some((target, label)) = &effects.label {
            derived::set_label(tx, key, target, label.as_ref())?;
        }
        if let Some(settings) = &effects.settings {
            derived::set_settings(tx, key, effects.seq, settings)?;
        }
        head.recent_ids.push(id_hash(entry.id()));
        bytes += entry.as_json().len();
    }
    head.state = append.state;
    let has_indexed_ids = head.index_ids_if_due(tx, key)?;
    let encoded = head.encode(session)?;
    tx.run(SAVE_HEAD, (key, head.state.count, now, int(bytes), &encoded))?;
    sessions::note_activity(tx, key, now)?;
    head.remember(encoded);
    // Checking whether to pack costs a query, so small appends check once per batch of ids.
    Ok((has_indexed_ids || bytes >= LARGE_APPEND_BYTES) && packing::is_due(tx, key)?)
}
