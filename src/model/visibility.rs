//! What a model may see of a stored session. Search, titles, the model's tools and compaction all ask here.
//!
//! An edit holds for the whole session, whichever branch it is on. Rewinding past it is no decision to show the text
//! to other conversations.

use std::borrow::Cow;
use std::collections::HashMap;

use super::entry::Entry;
use super::identity::written_tail;
use super::message::Message;
use super::tree::Tree;
use super::{edits, retained, title};
use crate::base::{Object, Result, Text};

/// What a session's `context_edit` entries have taken back.
#[derive(Default)]
pub(crate) struct Visibility {
    /// By target, the `replacement` of its last edit.
    replacements: HashMap<Text, String>,
    /// By id, every edit's target, or none if a later edit has overruled it.
    targets: HashMap<Text, Option<Text>>,
}

impl Visibility {
    /// `edits` are all of the session's, in append order.
    pub fn of(tree: &mut dyn Tree, edits: &[Entry]) -> Result<Self> {
        let mut visibility = Self::default();
        for edit in edits.iter().rev() {
            let Some((named, replacement)) = edits::of(edit) else { continue };
            let origin = written_tail::has_derived_form(&named)
                .then(|| retained::origin_of_copy(tree, edit, &named))
                .transpose()?
                .flatten();
            let target = origin.clone().unwrap_or_else(|| named.clone());
            let is_last = !visibility.replacements.contains_key(&target);
            visibility.targets.insert(edit.id().clone(), is_last.then(|| target.clone()));
            visibility.replacements.entry(target).or_insert_with(|| replacement.to_owned());
            if origin.is_some() {
                // The copy may be an entry too, and its origin speaks for both.
                visibility.replacements.entry(named).or_insert_with(|| edits::REMOVAL.to_owned());
            }
        }
        Ok(visibility)
    }

    /// An entry as a model may see it: as it is, with its replacement, or not at all.
    pub fn show<'e>(&self, entry: &'e Entry) -> Option<Cow<'e, Entry>> {
        let is_internal =
            |message: Object<&str>| message.is("role", "system") || is_own_tool(&message, "toolName");
        if entry.is("context_edit")
            || entry.message().is_some_and(is_internal)
            || Message::of(entry).is_some_and(|message| message.is_excluded())
        {
            return None;
        }
        match self.replacements.get(entry.id()) {
            Some(replacement) => edits::applied_to(entry, replacement).map(Cow::Owned),
            None => Some(Cow::Borrowed(entry)),
        }
    }

    /// The title that an entry gives its branch, unless an earlier one does.
    pub fn title(&self, entry: &Entry) -> Option<Text> {
        title::of_message(&self.show(entry)?.message()?)
    }

    /// The entry that an edit gives its text to. None if that edit no longer holds.
    pub fn target_of(&self, edit: &Entry) -> Option<&Text> {
        self.targets.get(edit.id())?.as_ref()
    }

    /// The edits, and the entries that they change.
    pub fn affected_ids(&self) -> impl Iterator<Item = &Text> {
        self.targets.keys().chain(self.replacements.keys())
    }
}

/// What the extension's tools were asked and have answered only repeats other sessions, as those were at the time.
pub(crate) fn is_own_tool(fields: &Object<&str>, key: &str) -> bool {
    fields.is(key, "session_search") || fields.is(key, "session_read")
}
