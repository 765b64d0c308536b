//! What a session contains, in a few bytes an entry.

use std::collections::{HashMap, HashSet};

use super::fingerprint::{Fingerprint, fingerprint, redacted_fingerprint, signature};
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

impl Kind {
    pub fn of(entry: &Entry) -> Self {
        let fields = entry.fields();
        match (entry.kind().escaped(), entry.message()) {
            // Different conversations start with the same system prompt.
            (_, Some(message)) if message.is("role", "system") => Self::Other,
            (_, Some(message)) if is_unfinished_response(&message) => Self::UnfinishedResponse,
            ("message" | "custom_message" | "branch_summary", _) => Self::Message,
            ("compaction", _) => Self::Compaction,
            ("leaf", _) => Self::Leaf,
            ("custom", _) if fields.is("customType", "leaf") && fields.get("targetId").is_none() => {
                Self::LeafMarker
            }
            ("session_info", _) => Self::Name,
            _ => Self::Other,
        }
    }

    pub fn is_conversation(self) -> bool {
        matches!(self, Self::Message | Self::Compaction)
    }
}

pub(crate) struct Content {
    pub id: Text,
    pub fingerprint: Fingerprint,
    /// A hash of its id and time, which a tool that masks or shortens it leaves alone. None if another entry may
    /// well have the same two, because the id is not one of pi's random ones.
    pub signature: Option<u64>,
    /// Whether it has `usage`.
    pub is_paid: bool,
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
        self.kind.is_conversation()
    }

    /// Whether an import or export made it. Those for version 4's name and labels have no time of their own.
    pub fn is_made(&self) -> bool {
        self.is_scaffold || (!self.is_conversation() && written_tail::has_derived_form(&self.id))
    }
}

/// In append order. Links are indexes, and lead only to earlier entries.
#[derive(Default)]
pub(crate) struct Contents {
    pub entries: Vec<Content>,
    pub leaf: Option<usize>,
    /// Whether a compaction has a tail that the `pi` command would not see.
    pub has_hidden_tail: bool,
    by_id: HashMap<u128, usize>,
    /// The redacted entries, each with its fingerprint before and after.
    redacted: Vec<(usize, Fingerprint, Fingerprint)>,
}

impl Contents {
    pub fn push(&mut self, entry: &Entry) {
        let (at, kind) = (self.entries.len(), Kind::of(entry));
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
            signature: signature(entry),
            is_paid: entry.message().map_or_else(
                || entry.fields().get("usage").is_some(),
                |message| message.get("usage").is_some(),
            ),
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
        self.redacted.extend(redacted_fingerprint(entry).map(|after| (at, fingerprint(entry), after)));
        self.has_hidden_tail |=
            entry.retained_tail().is_some() && entry.first_kept_id().and_then(|id| self.find(&id)).is_none();
        self.by_id.insert(entry.id().fingerprint(), at);
        self.leaf =
            if kind == Kind::LeafMarker { parent } else { entry.leaf_after().and_then(|id| self.find(&id)) };
    }

    /// Has each redacted entry count as what `file` has of it: its old form, or else the new one.
    pub fn face(&mut self, file: &Self) {
        let in_file = file.entries.iter().filter(|_| !self.redacted.is_empty());
        let in_file: HashSet<Fingerprint> = in_file.map(|entry| entry.fingerprint).collect();
        for &(at, before, after) in &self.redacted {
            self.entries[at].fingerprint = if in_file.contains(&before) { before } else { after };
        }
    }

    pub fn find(&self, id: &Text) -> Option<usize> {
        self.by_id.get(&id.fingerprint()).copied()
    }

    /// Whether it has a message of `earlier` under the same id and time, but with other content.
    pub fn rewrites(&self, earlier: &Self) -> bool {
        earlier.entries.iter().filter(|old| old.kind == Kind::Message).any(|old| {
            let new = self.find(&old.id).map(|at| &self.entries[at]);
            new.is_some_and(|new| new.time == old.time && new.fingerprint != old.fingerprint)
        })
    }

    pub fn has_conversation(&self) -> bool {
        self.entries.iter().any(Content::is_conversation)
    }

    /// An entry and its ancestors.
    pub fn path_up(&self, from: Option<usize>) -> impl Iterator<Item = usize> {
        std::iter::successors(from, |&at| self.entries[at].parent)
    }
}

pub(crate) fn is_unfinished_response(message: &Object<&str>) -> bool {
    message.is("role", "assistant")
        && ["error", "aborted", "deferred"].iter().any(|reason| message.is("stopReason", reason))
}
