//! What a session contains, in a few bytes an entry.

use std::collections::HashMap;

use super::fingerprint::{Fingerprint, fingerprint};
use super::written_tail;
use crate::base::{Micros, Object, Text};
use crate::model::entry::Entry;

/// Marks an entry that stands for the leaf or a setting of a lane in format version 4.
pub(crate) const FROM_LANE: &str = "fromLane";

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    Message,
    /// Version 4 keeps these off the path.
    UnfinishedResponse,
    Compaction,
    Leaf,
    /// The last line of an export for the `pi` command, which points at the leaf.
    LeafMarker,
    Name,
    Other,
}

pub(crate) struct Content {
    pub id: Text,
    pub fingerprint: Fingerprint,
    pub kind: Kind,
    pub time: Micros,
    /// Whether it only carries the session from one format to another, and so is nothing new.
    pub is_scaffold: bool,
    pub parent: Option<usize>,
    /// The nearest ancestor that is part of the conversation. The entries between differ with the format.
    pub follows: Option<usize>,
    /// For a compaction, its first kept entry.
    pub first_kept: Option<usize>,
}

impl Content {
    pub fn is_conversation(&self) -> bool {
        matches!(self.kind, Kind::Message | Kind::Compaction)
    }
}

/// In append order. Links are indexes, and lead only to earlier entries.
#[derive(Default)]
pub(crate) struct Contents {
    pub entries: Vec<Content>,
    pub leaf: Option<usize>,
    by_id: HashMap<u128, usize>,
}

impl Contents {
    pub fn push(&mut self, entry: &Entry) {
        let (at, kind) = (self.entries.len(), kind_of(entry));
        let copies = written_tail::length(entry, self.entries.iter().rev().map(|earlier| &earlier.id));
        self.entries[at - copies..].iter_mut().for_each(|copy| copy.is_scaffold = true);
        let parent = entry.parent_id().and_then(|id| self.find(id));
        // A compaction needs nothing above it, and what lies there differs with the dialect.
        let follows = parent.filter(|_| kind != Kind::Compaction).and_then(|parent| {
            if self.entries[parent].is_conversation() { Some(parent) } else { self.entries[parent].follows }
        });
        self.entries.push(Content {
            id: entry.id().clone(),
            fingerprint: fingerprint(entry),
            kind,
            time: entry.time().unwrap_or_default(),
            is_scaffold: kind == Kind::LeafMarker || entry.fields().get(FROM_LANE).is_some(),
            parent,
            follows,
            first_kept: entry
                .first_kept_id()
                .filter(|_| entry.retained_tail().is_none())
                .and_then(|id| self.find(&id)),
        });
        self.by_id.insert(entry.id().fingerprint(), at);
        self.leaf =
            if kind == Kind::LeafMarker { parent } else { entry.leaf_after().and_then(|id| self.find(&id)) };
    }

    pub fn find(&self, id: &Text) -> Option<usize> {
        self.by_id.get(&id.fingerprint()).copied()
    }

    pub fn has_conversation(&self) -> bool {
        self.entries.iter().any(Content::is_conversation)
    }

    /// An entry and its ancestors.
    pub fn path_up(&self, from: Option<usize>) -> impl Iterator<Item = usize> {
        std::iter::successors(from, |&at| self.entries[at].parent)
    }

    /// Of every entry that is no scaffold.
    pub fn fingerprints(&self) -> impl Iterator<Item = Fingerprint> {
        self.entries.iter().filter(|entry| !entry.is_scaffold).map(|entry| entry.fingerprint)
    }
}

pub(crate) fn is_unfinished_response(message: &Object<&str>) -> bool {
    message.is("role", "assistant")
        && ["error", "aborted", "deferred"].iter().any(|reason| message.is("stopReason", reason))
}

fn kind_of(entry: &Entry) -> Kind {
    let fields = entry.fields();
    match (entry.kind().escaped(), entry.message()) {
        // Different conversations start with the same system prompt.
        (_, Some(message)) if message.is("role", "system") => Kind::Other,
        (_, Some(message)) if is_unfinished_response(&message) => Kind::UnfinishedResponse,
        ("message" | "custom_message" | "branch_summary", _) => Kind::Message,
        ("compaction", _) => Kind::Compaction,
        ("leaf", _) => Kind::Leaf,
        ("custom", _) if fields.is("customType", "leaf") && fields.get("targetId").is_none() => {
            Kind::LeafMarker
        }
        ("session_info", _) => Kind::Name,
        _ => Kind::Other,
    }
}
