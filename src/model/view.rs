//! What a model sees at an entry: its live path, after the last compaction and with every `context_edit` applied.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};

use super::context::ContextMessage;
use super::entry::Entry;
use super::identity::written_tail::derived_id;
use super::message::Message;
use super::retained::Origin;
use super::tree::{Node, Tree};
use super::{context, edits, retained, tree};
use crate::base::{Json, Result, Text, json};

const REMOVED: &str = "The result of this tool call was removed from the conversation";

/// A context, and what recovery has to know of the results that were taken out of it.
#[derive(Default)]
pub(crate) struct View {
    pub messages: Vec<ContextMessage>,
    /// Calls whose result was removed, each with the place of its response in `messages`. The journal still has such a
    /// result, and must not bring it back.
    removed_results: HashSet<(usize, Text)>,
    last_response: Option<usize>,
}

impl View {
    pub fn at(tree: &mut dyn Tree, leaf: Option<&Text>) -> Result<Self> {
        let path = tree::entries(tree::live_path(tree, leaf)?);
        Self::of(tree, &path)
    }

    /// Honours the harness's `retainedTail`, and the `pi` command's `systemMessage` and `context_edit`.
    pub fn of(tree: &mut dyn Tree, path: &[Entry]) -> Result<Self> {
        let entries = context::after_compaction(path);
        let edits: HashMap<Text, &str> = entries.iter().copied().filter_map(edits::of).collect();
        let origins = origins_in(tree, &entries)?;
        let mut view = Self::default();
        for entry in entries {
            for message in context::own_messages(entry) {
                view.push(entry.id(), message, edits.get(entry.id()).copied())?;
            }
            let tail = json::items(entry.retained_tail().unwrap_or_default());
            for (index, (message, origin)) in tail.into_iter().zip(&origins).enumerate() {
                let copy_id = derived_id(entry.id(), index);
                let id = origin.entry_id.as_ref().unwrap_or(&copy_id);
                let edit = edits.get(&copy_id).or_else(|| edits.get(id)).copied();
                view.push(id, message.into(), edit.or(origin.missed_edit.as_deref()))?;
                origin.dropped_results.iter().for_each(|call| view.note_removed_result(call.clone()));
            }
        }
        Ok(view)
    }

    /// Whether a call of the response at `index` had a result that was removed.
    pub fn has_removed_result(&self, index: usize, call_id: &Text) -> bool {
        self.removed_results.contains(&(index, call_id.clone()))
    }

    /// What a request has in place of such a result.
    pub fn removal_notice() -> Text {
        REMOVED.into()
    }

    fn push(&mut self, id: &Text, json: Cow<str>, edit: Option<&str>) -> Result<()> {
        let message = Message::new(&json);
        if message.is_response() {
            self.last_response = (edit != Some(edits::REMOVAL)).then_some(self.messages.len());
        }
        if edit == Some(edits::REMOVAL) {
            message.answered_call().into_iter().for_each(|call| self.note_removed_result(call));
            return Ok(());
        }
        let json = edit.and_then(|edit| edits::with_content(&json, edit)).map_or(json, Cow::Owned);
        self.messages.push(ContextMessage { entry_id: id.clone(), message: Json::parse(json)? });
        Ok(())
    }

    fn note_removed_result(&mut self, call_id: Text) {
        self.removed_results.extend(self.last_response.map(|response| (response, call_id)));
    }
}

/// The origins of the retained tail that `entries` start with, if they do.
fn origins_in(tree: &mut dyn Tree, entries: &[&Entry]) -> Result<Vec<Origin>> {
    let Some(compaction) = entries.first().filter(|entry| entry.retained_tail().is_some()) else {
        return Ok(Vec::new());
    };
    let mut targets: HashSet<Text> =
        entries.iter().copied().filter_map(edits::of).map(|(target, _)| target).collect();
    for entry in entries {
        targets.remove(entry.id());
    }
    retained::trace(tree, compaction, targets)
}

/// The place of the message that `edit` names in the retained tail on its path, and the compaction with that tail.
pub(crate) fn retained_target(tree: &mut dyn Tree, edit: &Entry) -> Result<Option<(Entry, usize)>> {
    let Some((target, _)) = edits::of(edit) else { return Ok(None) };
    let mut end = None;
    tree::visit_up(tree, Some(edit.id()), |entry| {
        end = (entry.is("compaction") || *entry.id() == target).then(|| entry.clone());
        end.is_some()
    })?;
    let Some(compaction) = end.filter(|entry| *entry.id() != target) else { return Ok(None) };
    let origins = retained::trace(tree, &compaction, HashSet::from([target.clone()]))?;
    let index = origins.iter().position(|origin| origin.entry_id.as_ref() == Some(&target));
    Ok(index.map(|index| (compaction, index)))
}

/// A live path with as many ancestors as its edits of a retained tail need, so that they hold in a fork of it too.
pub(crate) fn with_edited_origins(tree: &mut dyn Tree, path: Vec<Node>) -> Result<Vec<Node>> {
    let entries: Vec<&Entry> = path.iter().map(|(_, entry)| entry).collect();
    let targets: HashSet<Text> =
        entries.iter().copied().filter_map(edits::of).map(|(target, _)| target).collect();
    let mut needed: HashSet<Text> = origins_in(tree, &entries)?
        .into_iter()
        .filter_map(|origin| {
            origin.entry_id.filter(|id| origin.missed_edit.is_some() || targets.contains(id))
        })
        .collect();
    let Some(compaction) = entries.first().filter(|_| !needed.is_empty()) else { return Ok(path) };
    let above =
        tree::walk(tree, compaction.parent_id(), |entry| needed.remove(entry.id()) && needed.is_empty())?;
    Ok([above, path].concat())
}
