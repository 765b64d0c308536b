//! What a file adds to the stored session that it is a version of, and where the leaf is afterwards.

use std::collections::HashSet;

use crate::base::{Micros, Text};
use crate::engine::ImportCursor;
use crate::jsonl::Outline;
use crate::model::{Alignment, Content, Kind};

#[derive(Clone, PartialEq)]
pub(super) enum Action {
    Add,
    /// Add this compaction with its last so many messages as a retained tail. It keeps copies from a written-out tail.
    AddWithTail(usize),
    /// The session has it, under this id if that is another.
    Known(Option<Text>),
    /// The session has it with other content.
    Edited,
    /// It only served the file's format. Its children follow its parent.
    Bypass,
    /// It only served the file's format, and nothing new descends from it.
    Omit,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Leaf {
    /// Wherever the added entries leave it.
    Follows,
    Stays,
    /// At this record, or at the root.
    MovesTo(Option<usize>),
}

pub(super) struct Merge {
    /// What the store has so far. The records that it counts need no action.
    pub cursor: ImportCursor,
    /// For each record. With none, all that the cursor does not count are added.
    actions: Vec<Action>,
    pub leaf: Leaf,
    /// Whether the file's header speaks for the session.
    pub takes_header: bool,
    /// Whether the session has a later name than any that the file brings.
    pub keeps_name: bool,
}

/// What is known of a file and a session apart from their entries.
#[derive(Clone, Copy)]
pub(super) struct History {
    /// The session was imported from this very path.
    pub is_same_file: bool,
    /// The session has entries that came from no file.
    pub has_own_entries: bool,
    /// None of the files that the session came from is there any more.
    pub is_only_file: bool,
}

impl Merge {
    /// For a file that has only grown.
    pub fn appending(cursor: ImportCursor) -> Self {
        Self { cursor, actions: Vec::new(), leaf: Leaf::Follows, takes_header: true, keeps_name: false }
    }

    /// `cursor` has what is known of the file from an earlier import.
    pub fn of(alignment: &Alignment, history: History, cursor: ImportCursor) -> Self {
        let file = alignment.file;
        let mut actions = pair_or_add(alignment);
        let has_gained = actions.contains(&Action::Add);
        let lacked = || alignment.only_stored().filter(|entry| !entry.is_scaffold);
        let last_lacked = last_time(lacked(), Content::is_conversation);
        let diverged = history.has_own_entries
            && (last_lacked.is_some() || lacked().any(|entry| entry.kind == Kind::Leaf));
        let leads = if has_gained {
            // Of two machines' branches, the one that was written last is current.
            let gained = file.entries.iter().zip(&actions).filter(|(_, action)| **action == Action::Add);
            !diverged && last_time(gained.map(|(entry, _)| entry), Content::is_conversation) >= last_lacked
        } else {
            // Only version 4 can move its leaf, or change a setting, without gaining an entry.
            let ends_with_lane =
                file.entries.last().is_some_and(|last| last.is_scaffold && last.kind != Kind::LeafMarker);
            ends_with_lane && history.is_same_file && !history.has_own_entries && last_lacked.is_none()
        };
        add_needed_scaffolds(alignment, &mut actions, file.leaf.filter(|_| leads));
        let translated = actions
            .iter()
            .any(|action| !matches!(action, Action::Add | Action::Known(None) | Action::Edited));
        let is_name = |entry: &Content| entry.kind == Kind::Name;
        let (stored_name, file_name) =
            (last_time(lacked(), is_name), last_time(file.entries.iter(), is_name));
        let count = alignment.stored.entries.len().try_into().unwrap_or_default();
        Self {
            cursor: ImportCursor {
                has_own_entries: cursor.has_own_entries || history.has_own_entries,
                records: 0,
                count,
                diverged,
                translated,
                renamed: Vec::new(),
                ..cursor
            },
            actions,
            keeps_name: stored_name > file_name || (stored_name == file_name && !history.is_same_file),
            leaf: if leads { Leaf::MovesTo(file.leaf) } else { Leaf::Stays },
            takes_header: history.is_same_file
                || (last_lacked.is_none() && (has_gained || history.is_only_file)),
        }
    }

    pub fn only_appends(&self) -> bool {
        self.leaf == Leaf::Follows
    }

    pub fn action(&self, at: usize) -> &Action {
        let unplanned = if at < self.cursor.records { &Action::Known(None) } else { &Action::Add };
        self.actions.get(at).unwrap_or(unplanned)
    }

    /// Makes the file's links lead to the stored entries.
    pub fn relink(&self, outline: &mut Outline) {
        for (at, action) in self.actions.iter().enumerate() {
            if let Action::Known(Some(id)) = action {
                outline.rename(at, id.clone());
            }
        }
        outline.bypass(|at| *self.action(at) == Action::Bypass);
    }
}

fn last_time<'a>(
    entries: impl Iterator<Item = &'a Content>,
    counts: impl Fn(&Content) -> bool,
) -> Option<Micros> {
    entries.filter(|entry| counts(entry)).map(|entry| entry.time).max()
}

fn pair_or_add(alignment: &Alignment) -> Vec<Action> {
    let entries = alignment.file.entries.iter().zip(&alignment.pairs).zip(&alignment.is_edited);
    entries
        .map(|((entry, pair), is_edited)| match pair.map(|stored| &alignment.stored.entries[stored].id) {
            Some(_) if *is_edited => Action::Edited,
            Some(id) => Action::Known((*id != entry.id).then(|| id.clone())),
            None if entry.kind == Kind::LeafMarker => Action::Bypass,
            None if entry.is_scaffold => Action::Omit,
            None => Action::Add,
        })
        .collect()
}

/// A scaffold is needed if the leaf, or an entry that is added, descends from it through no stored entry.
fn add_needed_scaffolds(alignment: &Alignment, actions: &mut [Action], leaf: Option<usize>) {
    let entries = &alignment.file.entries;
    let mut is_needed: HashSet<usize> = leaf.into_iter().collect();
    for at in (0..actions.len()).rev() {
        let is_reached = is_needed.remove(&at);
        if is_reached && actions[at] == Action::Omit {
            actions[at] = Action::Add;
        }
        if actions[at] == Action::Add || (is_reached && actions[at] == Action::Bypass) {
            is_needed.extend(entries[at].parent);
        }
    }
    for (at, entry) in entries.iter().enumerate() {
        if let Some(first) =
            entry.first_kept.filter(|&first| actions[at] == Action::Add && actions[first] == Action::Omit)
        {
            let kept = alignment.file.path_up(entry.parent).take_while(|&kept| kept >= first);
            let is_message =
                |&kept: &usize| matches!(entries[kept].kind, Kind::Message | Kind::UnfinishedResponse);
            actions[at] = Action::AddWithTail(kept.filter(is_message).count());
        }
    }
}
