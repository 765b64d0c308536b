//! Questions about one entry, answered from a snapshot's state where that saves reading it.

use crate::base::{ErrorKind, Result, Text};
use crate::engine::Snapshot;
use crate::model::{
    Entry, Message, Seq, Settings, SettingsSnapshot, View, Visibility, context, recovery, short_id, tree,
};

/// An entry's place in the append order.
pub(super) fn place_of(snapshot: &mut dyn Snapshot, id: &Text) -> Result<Option<Seq>> {
    let state = snapshot.state();
    if state.last_id.as_ref() == Some(id) {
        return Ok(state.count.checked_sub(1));
    }
    Ok(snapshot.find(id)?.map(|(seq, _)| seq))
}

/// A `leaf` entry can point at an entry that does not exist.
pub(super) fn require_leaf(snapshot: &mut dyn Snapshot, leaf: Option<&Text>) -> Result<()> {
    match leaf {
        Some(leaf) if place_of(snapshot, leaf)?.is_none() => {
            Err(ErrorKind::InvalidSession.missing_entry(leaf))
        }
        _ => Ok(()),
    }
}

/// The settings at an entry, as they were known when it was appended.
pub(super) fn stored_settings(snapshot: &mut dyn Snapshot, id: &Text) -> Result<Option<SettingsSnapshot>> {
    match place_of(snapshot, id)? {
        Some(seq) if seq + 1 == snapshot.state().count => Ok(Some(snapshot.state().last_settings.clone())),
        Some(seq) => Ok(Some(snapshot.settings_at(seq)?)),
        None => Ok(None),
    }
}

pub(super) fn settings(snapshot: &mut dyn Snapshot, id: &Text) -> Result<Settings> {
    let stored = stored_settings(snapshot, id)?.ok_or_else(|| ErrorKind::NotFound.missing_entry(id))?;
    stored.resolve(|ancestor| stored_settings(snapshot, ancestor))
}

pub(super) fn unused_entry_id(snapshot: &mut dyn Snapshot) -> Result<Text> {
    loop {
        let id = short_id(fastrand::u64(..));
        if snapshot.is_unused(&id)? {
            return Ok(id);
        }
    }
}

/// Whether an earlier attempt has stored this entry, under its own parent or behind a newer leaf.
pub(super) fn has_stored(snapshot: &mut dyn Snapshot, entry: &Entry) -> Result<bool> {
    let Some((_, stored)) = snapshot.find(entry.id())? else { return Ok(false) };
    let mut place = |entry: &Entry| entry.parent_id().map(|id| place_of(snapshot, id)).transpose();
    let may_be_same = stored.parent_id() == entry.parent_id() || place(&stored)? > place(entry)?;
    Ok(may_be_same && stored.equals_apart_from(entry, &["parentId"]))
}

/// The context from its last response on, or all of it if that part has been compacted or edited.
pub(super) fn end_of_context(snapshot: &mut dyn Snapshot, leaf: Option<&Text>) -> Result<View> {
    require_leaf(snapshot, leaf)?;
    let is_far_enough = |entry: &Entry| {
        context::rewrites_history(entry)
            || Message::of(entry).is_some_and(|message| recovery::closes_calls(&message))
    };
    let path = tree::entries(tree::walk(snapshot, leaf, is_far_enough)?);
    if path.first().is_some_and(context::rewrites_history) {
        View::at(snapshot, leaf)
    } else {
        View::of(snapshot, &path)
    }
}

/// The same at the session's own leaf. It is empty if no context can be made there.
pub(super) fn end_of_session(snapshot: &mut dyn Snapshot) -> Result<View> {
    let leaf = snapshot.state().leaf.clone();
    match end_of_context(snapshot, leaf.as_ref()) {
        Err(error) if error.kind() == ErrorKind::InvalidSession => Ok(View::default()),
        view => view,
    }
}

pub(super) fn visibility(snapshot: &mut dyn Snapshot) -> Result<Visibility> {
    let state = snapshot.state();
    let (mut rest, mut edits) = (0..if state.hints.may_have_edits { state.count } else { 0 }, Vec::new());
    while !rest.is_empty() {
        edits.extend(snapshot.next_page(&mut rest, Some(&"context_edit".into()))?);
    }
    Visibility::of(snapshot, &edits)
}
