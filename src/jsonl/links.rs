//! Mends an outline's links, so that the session resumes.

use std::collections::{HashMap, HashSet};

use super::outline::{Link, Outline, Shape};
use crate::base::Text;

const FIRST_KEPT: &str = "firstKeptEntryId";

pub(super) fn mend(outline: &mut Outline) {
    resolve_forward_links(outline);
    mend_leaf(outline);
    break_cycles(outline);
    // A new parent can close a cycle through an entry whose own parent comes later in the file.
    while adopt_orphans(outline) {
        break_cycles(outline);
    }
    outline.release_indexes();
    outline.warnings.sort_by_key(|warning| warning.line);
}

fn resolve_forward_links(outline: &mut Outline) {
    for link in outline.nodes.iter_mut().map(|node| &mut node.parent).chain(outline.references.values_mut()) {
        if let Link::Absent(id) = link
            && let Some(&node) = outline.index.get(&id.fingerprint())
        {
            *link = Link::To(node);
        }
    }
}

fn mend_leaf(outline: &mut Outline) {
    if let (Some(last), Link::Absent(target)) = (outline.len().checked_sub(1), leaf(outline)) {
        outline.references.insert((last, "targetId"), outline.before(last));
        outline.warn_at(last, format!("The leaf {target} is missing; it is now the entry before"));
    }
}

fn leaf(outline: &Outline) -> Link {
    match outline.len().checked_sub(1) {
        Some(last) if outline.nodes[last].shape == Shape::Leaf => {
            outline.references.get(&(last, "targetId")).cloned().unwrap_or(Link::Nowhere)
        }
        last => last.map_or(Link::Nowhere, Link::To),
    }
}

/// Every cycle has a link that points down the file. Each repair removes one, so this ends.
fn break_cycles(outline: &mut Outline) {
    const CAREFUL_ROUNDS: usize = 8;
    for round in 0.. {
        let mut suspects = nodes_on_cycles(outline);
        if suspects.is_empty() {
            return;
        } else if round == CAREFUL_ROUNDS {
            suspects = (0..outline.len()).collect();
        }
        for at in suspects {
            if matches!(outline.nodes[at].parent, Link::To(parent) if parent >= at) {
                outline.nodes[at].parent = outline.before(at);
                outline.warn_at(
                    at,
                    "The entry's parents form a cycle; it now follows the entry before".to_owned(),
                );
            }
        }
    }
}

fn nodes_on_cycles(outline: &Outline) -> Vec<usize> {
    let parent =
        |at: usize| if let Link::To(parent) = outline.nodes[at].parent { Some(parent) } else { None };
    let (mut reached_from, mut found) = (vec![usize::MAX; outline.len()], Vec::new());
    for start in 0..outline.len() {
        let mut next = Some(start);
        while let Some(at) = next.filter(|&at| reached_from[at] == usize::MAX) {
            reached_from[at] = start;
            next = parent(at);
        }
        if let Some(entrance) = next.filter(|&at| reached_from[at] == start) {
            found
                .extend(std::iter::successors(Some(entrance), |&at| parent(at).filter(|&up| up != entrance)));
        }
    }
    found
}

/// A fork cut at a compaction rightly lacks its first parent: it starts with a compaction that has a
/// tail, or with a first kept entry. Those are left alone, unless resuming some branch would walk past them.
fn adopt_orphans(outline: &mut Outline) -> bool {
    let kept: HashSet<usize> = (0..outline.len()).filter_map(|at| first_kept(outline, at)).collect();
    let needed = lost_parents_that_resuming_needs(outline, &kept);
    let (mut heirs, mut first_cuts) = (HashMap::new(), HashMap::new());
    for at in 0..outline.len() {
        let Link::Absent(parent) = outline.nodes[at].parent.clone() else { continue };
        let mut place = at;
        let has_tail = outline.nodes[at].shape == Shape::Compaction { has_tail: true };
        if has_tail || kept.contains(&at) {
            // If they are stored already, one stand-in for the parent serves them all. So they stay siblings.
            place = *first_cuts.entry(parent.clone()).or_insert(at);
            if has_tail || !needed.contains(&parent) {
                continue;
            }
            outline.false_cuts.push(at);
        }
        outline.nodes[at].parent = outline.before(place);
        outline.warn_at(at, format!("The parent {parent} is missing; it now follows the entry before"));
        heirs.entry(parent).or_insert(at);
    }
    for at in 0..outline.len() {
        if let Some(Link::Absent(lost)) = outline.references.get(&(at, FIRST_KEPT)).cloned()
            && let Some(&heir) = heirs.get(&lost)
        {
            outline.references.insert((at, FIRST_KEPT), Link::To(heir));
            outline.warn_at(at, format!("The first kept entry {lost} is missing; its child took its place"));
        }
    }
    !heirs.is_empty()
}

/// Those parents of `kept` entries that the walk from the leaf, or from the end of any branch, would miss.
fn lost_parents_that_resuming_needs(outline: &Outline, kept: &HashSet<usize>) -> HashSet<Text> {
    if !kept.iter().any(|&at| matches!(outline.nodes[at].parent, Link::Absent(_))) {
        return HashSet::new();
    }
    let mut is_end = vec![true; outline.len()];
    for node in &outline.nodes {
        if let Link::To(parent) = node.parent {
            is_end[parent] = false;
        }
    }
    let ends = (0..outline.len()).filter(|&at| is_end[at]).map(Link::To).chain([leaf(outline)]);
    let mut is_walked = vec![false; outline.len()];
    ends.filter_map(|end| orphan_above(outline, end, &mut is_walked))
        .filter(|(orphan, _)| kept.contains(orphan))
        .map(|(_, lost)| lost)
        .collect()
}

/// Where resuming at `link` fails, with the missing id. None also if an earlier walk has gone the rest of the way.
fn orphan_above(outline: &Outline, mut link: Link, is_walked: &mut [bool]) -> Option<(usize, Text)> {
    let (mut child, mut stop) = (None, None);
    while let Link::To(at) = link {
        match outline.nodes[at].shape {
            _ if stop == Some(at) => return None,
            Shape::Compaction { has_tail: true } => return None,
            // How far this walk goes from here depends on the compaction that it came through.
            Shape::Plain | Shape::Leaf if stop.is_some() => {}
            _ if std::mem::replace(&mut is_walked[at], true) => return None,
            _ => stop = first_kept(outline, at),
        }
        (link, child) = (outline.nodes[at].parent.clone(), Some(at));
    }
    if let Link::Absent(lost) = link { Some((child?, lost)) } else { None }
}

fn first_kept(outline: &Outline, at: usize) -> Option<usize> {
    match (outline.nodes[at].shape, outline.references.get(&(at, FIRST_KEPT))?) {
        (Shape::Compaction { .. }, &Link::To(kept)) => Some(kept),
        _ => None,
    }
}
