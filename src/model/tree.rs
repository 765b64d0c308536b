//! Walks from an entry towards the root.

use std::cell::Cell;
use std::collections::HashSet;

use serde::Deserialize;

use super::entry::{Entry, Seq};
use crate::base::{ErrorKind, Result, Text};

/// An entry and its place in the append order.
pub(crate) type Node = (Seq, Entry);

/// A session's entries, wherever they are kept.
pub(crate) trait Tree {
    /// The entry at a place below the session's count. Walks mostly ask for one lower place after another,
    /// so an implementation should fetch the entries before `seq` along with it.
    fn at(&mut self, seq: Seq) -> Result<Entry>;

    /// The entry with this id.
    fn find(&mut self, id: &Text) -> Result<Option<Node>>;
}

/// Which side of its target entry a fork ends on.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "camelCase")]
#[cfg_attr(feature = "node", derive(ts_rs::TS))]
pub enum Position {
    /// Just before the target, which must be a user message.
    #[default]
    Before,
    /// With the target.
    At,
}

pub(crate) fn entries(path: Vec<Node>) -> Vec<Entry> {
    path.into_iter().map(|(_, entry)| entry).collect()
}

pub(crate) fn path_to_root(tree: &mut dyn Tree, leaf: Option<&Text>) -> Result<Vec<Node>> {
    root_first(|take| walk_to_root(tree, leaf, take))
}

/// Hands over every ancestor that the tree has, leaf first. A fork at an entry starts with a live path, so only that
/// has to be whole.
pub(crate) fn walk_to_root(
    tree: &mut dyn Tree,
    leaf: Option<&Text>,
    take: &mut dyn FnMut(Node),
) -> Result<()> {
    let (mut ends_live_path, is_past_it) = (end_of_live_path(), Cell::new(false));
    let ends = |entry: &Entry| {
        is_past_it.set(is_past_it.get() || ends_live_path(entry));
        false
    };
    climb(tree, leaf, ends, |parent| if is_past_it.get() { Ok(()) } else { refuse_missing(parent) }, take)
}

/// The path from `leaf` up to where its last compaction cuts it off. A context is built from these entries.
pub(crate) fn live_path(tree: &mut dyn Tree, leaf: Option<&Text>) -> Result<Vec<Node>> {
    walk(tree, leaf, end_of_live_path())
}

/// Tells of each entry of a path, from the leaf up, whether the live path ends with it.
pub(crate) fn end_of_live_path() -> impl FnMut(&Entry) -> bool {
    let mut first_kept = None;
    move |entry| {
        let ends = first_kept.as_ref() == Some(entry.id()) || entry.retained_tail().is_some();
        if entry.is("compaction") {
            first_kept = entry.first_kept_id();
        }
        ends
    }
}

/// The last `limit` entries of the path to `leaf`, or as many as there are below a missing parent.
pub(crate) fn end_of_path(tree: &mut dyn Tree, leaf: Option<&Text>, limit: usize) -> Result<Vec<Node>> {
    let mut taken = 0;
    let is_enough = |_: &Entry| {
        taken += 1;
        taken >= limit
    };
    root_first(|take| climb(tree, leaf.filter(|_| limit > 0), is_enough, |_| Ok(()), take))
}

/// Whether the paths to `entry` are the paths to `leaf` with `entry` added.
pub(crate) fn extends_path(leaf: Option<&Text>, entry: &Entry) -> bool {
    entry.parent_id() == leaf && !entry.is("compaction") && !entry.is("leaf")
}

/// The entries from a compaction's `firstKeptEntryId` up to it; none unless all are there.
pub(crate) fn kept_by(tree: &mut dyn Tree, compaction: &Entry) -> Result<Vec<Node>> {
    let Some(first) = compaction.first_kept_id() else { return Ok(Vec::new()) };
    if tree.find(&first)?.is_none() {
        return Ok(Vec::new());
    }
    match walk(tree, compaction.parent_id(), |entry| *entry.id() == first) {
        Ok(kept) if kept.first().is_some_and(|(_, entry)| *entry.id() == first) => Ok(kept),
        Err(error) if !matches!(error.kind(), ErrorKind::NotFound | ErrorKind::InvalidSession) => Err(error),
        _ => Ok(Vec::new()),
    }
}

/// The last entry of a fork at `target`.
pub(crate) fn end_of_fork(tree: &mut dyn Tree, target: &Text, position: Position) -> Result<Option<Text>> {
    let (_, entry) = tree.find(target)?.ok_or_else(|| ErrorKind::InvalidForkTarget.missing_entry(target))?;
    match position {
        Position::At => Ok(Some(target.clone())),
        Position::Before if entry.message().is_some_and(|message| message.is("role", "user")) => {
            // The harness looks an empty `parentId` up here, although a walk takes it for a root.
            Ok(entry.fields().text("parentId"))
        }
        Position::Before => Err(ErrorKind::InvalidForkTarget.about_entry(target, "is not a user message")),
    }
}

/// Collects entries from `leaf` upwards through the first that `ends`, and returns them root first.
pub(crate) fn walk(
    tree: &mut dyn Tree,
    leaf: Option<&Text>,
    ends: impl FnMut(&Entry) -> bool,
) -> Result<Vec<Node>> {
    root_first(|take| walk_up(tree, leaf, ends, take))
}

/// Like [`walk`], and hands each entry over as soon as it is read, leaf first.
pub(crate) fn walk_up(
    tree: &mut dyn Tree,
    leaf: Option<&Text>,
    ends: impl FnMut(&Entry) -> bool,
    take: &mut dyn FnMut(Node),
) -> Result<()> {
    climb(tree, leaf, ends, refuse_missing, take)
}

fn refuse_missing(parent: &Text) -> Result<()> {
    Err(ErrorKind::InvalidSession.missing_entry(parent))
}

/// Shows `ends` each entry from `leaf` upwards, until it returns true or a parent is missing.
pub(crate) fn visit_up(
    tree: &mut dyn Tree,
    leaf: Option<&Text>,
    ends: impl FnMut(&Entry) -> bool,
) -> Result<()> {
    climb(tree, leaf, ends, |_| Ok(()), &mut drop)
}

/// Hands over each entry from `leaf` upwards with its place, until a parent is missing.
pub(crate) fn each_up(tree: &mut dyn Tree, leaf: Option<&Text>, take: &mut dyn FnMut(Node)) -> Result<()> {
    climb(tree, leaf, |_| false, |_| Ok(()), take)
}

/// Shows `visit` the entries of the path to `leaf` that were appended after the place `after`, leaf first. Returns
/// the id that the path goes on with.
pub(crate) fn visit_after(
    tree: &mut dyn Tree,
    leaf: Option<&Text>,
    after: Option<Seq>,
    mut visit: impl FnMut(&Entry),
) -> Result<Option<Text>> {
    let (mut next, mut child) = (leaf.cloned(), None);
    while let Some(id) = &next {
        let node = match child {
            Some(child) => parent(tree, child, id)?,
            None => tree.find(id)?,
        };
        // Going only to earlier places, it cannot be caught in a cycle.
        let is_between = |(seq, _): &Node| Some(*seq) > after && child.is_none_or(|child| *seq < child);
        let Some((seq, entry)) = node.filter(is_between) else { break };
        visit(&entry);
        (next, child) = (entry.parent_id().cloned(), Some(seq));
    }
    Ok(next)
}

fn root_first(walk: impl FnOnce(&mut dyn FnMut(Node)) -> Result<()>) -> Result<Vec<Node>> {
    let mut path = Vec::new();
    walk(&mut |node| path.push(node))?;
    path.reverse();
    Ok(path)
}

fn climb(
    tree: &mut dyn Tree,
    leaf: Option<&Text>,
    mut ends: impl FnMut(&Entry) -> bool,
    on_missing_parent: impl Fn(&Text) -> Result<()>,
    take: &mut dyn FnMut(Node),
) -> Result<()> {
    let Some(leaf) = leaf else { return Ok(()) };
    let mut next = Some(tree.find(leaf)?.ok_or_else(|| ErrorKind::NotFound.missing_entry(leaf))?);
    let mut visited = HashSet::new();
    while let Some((seq, entry)) = next {
        if !visited.insert(seq) {
            return Err(ErrorKind::InvalidSession
                .about_entry(entry.id(), "is its own ancestor: its parents form a cycle"));
        }
        next = None;
        let is_last = ends(&entry);
        if let Some(id) = entry.parent_id().filter(|_| !is_last) {
            next = parent(tree, seq, id)?;
            if next.is_none() {
                on_missing_parent(id)?;
            }
        }
        take((seq, entry));
    }
    Ok(())
}

/// A parent is nearly always the entry appended just before, which costs no search.
fn parent(tree: &mut dyn Tree, child: Seq, id: &Text) -> Result<Option<Node>> {
    if let Some(seq) = child.checked_sub(1) {
        let previous = tree.at(seq)?;
        if previous.id() == id {
            return Ok(Some((seq, previous)));
        }
    }
    tree.find(id)
}
