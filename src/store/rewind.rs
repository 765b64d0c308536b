//! Going back, to replace a message or to ask the model again. Edits of what stays go on holding.

use std::collections::HashSet;

use super::append::Terms;
use super::appender::{Appended, Appender};
use super::lookup;
use super::placement::Role;
use super::session::Session;
use crate::base::{ErrorKind, Result, Text, json};
use crate::model::identity::written_tail::derived_id;
use crate::model::{Entry, Message, Settings, View, context, edits, recovery, tree};

impl Session {
    /// Moves the leaf to just before an entry, so that the next one appended takes its place. Each `context_edit` of
    /// an earlier message that this would leave behind is repeated.
    pub fn rewind(&mut self, id: &Text) -> Result<Appended> {
        self.append_at_leaf(Terms::default(), Role::Remark, |appender| {
            let (_, entry) =
                appender.snapshot.find(id)?.ok_or_else(|| ErrorKind::NotFound.missing_entry(id))?;
            lookup::require_leaf(appender.snapshot, entry.parent_id())?;
            let parent =
                entry.parent_id().map(|id| lookup::place_of(appender.snapshot, id)).transpose()?.flatten();
            let (leaf, mut left, mut left_edits) = (appender.leaf_id().cloned(), HashSet::new(), Vec::new());
            tree::visit_after(
                appender.snapshot,
                leaf.as_ref().filter(|_| parent.is_some()),
                parent,
                |entry| {
                    left.insert(entry.id().clone());
                    left_edits.extend((entry.is("context_edit") && entry.id() != id).then(|| entry.clone()));
                },
            )?;
            appender.push_leaf(entry.parent_id())?;
            let mut still_needed = left_edits.iter().rev().filter(|edit| edits_other_than(edit, &left));
            still_needed.try_for_each(|edit| appender.push_copy(edit))
        })
    }

    /// Moves the leaf to before the model's last response, so that the model can be asked again. It never goes
    /// back past a tool call, and the settings, edits and custom messages that were added since come along.
    /// Fails as `Conflict` unless it is then the model's turn.
    pub fn rewind_response(&mut self) -> Result<Appended> {
        self.append_at_leaf(Terms::default(), Role::Summary, |appender| {
            let leaf = appender.leaf_id().cloned();
            let mut has_passed_response = false;
            let ends = |entry: &Entry| {
                has_passed_response |= is_final_response(entry);
                stays_on_retry(entry) && (has_passed_response || !is_custom_message(entry))
            };
            let mut path = tree::entries(tree::walk(appender.snapshot, leaf.as_ref(), ends)?);
            let last_kept = path.first().filter(|entry| stays_on_retry(entry));
            let shortened = last_kept.and_then(|entry| Some((entry, tail_without_responses(entry)?)));
            let left = match (shortened, path.iter().position(is_final_response)) {
                (Some((compaction, tail)), _) => {
                    let (old, new) = (compaction.clone(), push_with_tail(appender, compaction, tail)?);
                    path.iter().map(|entry| retargeted(entry, &old, &new)).collect::<Result<_>>()?
                }
                (None, Some(at)) => appender.push_leaf(path[at].parent_id()).map(|()| path.split_off(at))?,
                (None, None) => Vec::new(),
            };
            let left_ids = left.iter().map(|entry| entry.id().clone()).collect();
            // Whoever picks another model and then asks again means that model.
            let comes_along = |entry: &&Entry| {
                Settings::are_set_by(entry) || is_custom_message(entry) || edits_other_than(entry, &left_ids)
            };
            // A custom message that has been edited stays behind, since its copy would bring the old text back.
            let edited: HashSet<Text> = left.iter().filter_map(edits::of).map(|(target, _)| target).collect();
            for entry in left.iter().filter(comes_along).filter(|entry| !edited.contains(entry.id())) {
                appender.push_copy(entry)?;
            }
            let leaf = appender.leaf_id().cloned();
            let view = View::at(appender, leaf.as_ref())?;
            if recovery::awaits_model(&view)
                && recovery::find_unanswered(&view).is_none_or(|open| open.is_overtaken)
            {
                return Ok(());
            }
            Err(ErrorKind::Conflict.because(
                "there is nothing to ask the model again: it has no prompt, or a tool call lacks its result",
            ))
        })
    }
}

fn edits_other_than(entry: &Entry, ids: &HashSet<Text>) -> bool {
    edits::of(entry).is_some_and(|(target, _)| !ids.contains(&target))
}

fn is_final_response(entry: &Entry) -> bool {
    Message::of(entry).is_some_and(|message| message.is_final_response())
}

fn is_custom_message(entry: &Entry) -> bool {
    entry.is("custom_message") || Message::of(entry).is_some_and(|message| message.has_role("custom"))
}

fn stays_on_retry(entry: &Entry) -> bool {
    let is_system = Message::of(entry).is_some_and(|message| message.has_role("system"));
    context::is_affected_by(entry) && !is_system && !is_final_response(entry) && !entry.is("context_edit")
}

/// A compaction's retained tail without the responses at its end. None if it has none there.
fn tail_without_responses(compaction: &Entry) -> Option<String> {
    let tail = json::items(compaction.retained_tail()?);
    let responses = tail.iter().rev().take_while(|message| Message::new(message).is_final_response()).count();
    (responses > 0).then(|| format!("[{}]", tail[..tail.len() - responses].join(",")))
}

/// Puts a compaction with another tail beside `compaction`, and returns its id.
fn push_with_tail(appender: &mut Appender, compaction: &Entry, tail: String) -> Result<Text> {
    let copy = |key| (key, compaction.fields().get(key).map(str::to_owned));
    let fields = [copy("summary"), copy("tokensBefore"), ("retainedTail", Some(tail)), copy("systemMessage")];
    appender.push_new("compaction", compaction.parent_id(), &fields)?;
    Ok(appender.leaf_id().cloned().unwrap_or_default())
}

/// An edit of a message that only `old`'s tail has, as an edit of the same message in the compaction `new`.
fn retargeted(entry: &Entry, old: &Entry, new: &Text) -> Result<Entry> {
    let length = json::items(old.retained_tail().unwrap_or_default()).len();
    match edits::of(entry)
        .and_then(|(target, _)| (0..length).find(|&index| derived_id(old.id(), index) == target))
    {
        Some(index) => {
            Entry::of_valid(entry.fields().edited(&[("targetId", Some(derived_id(new, index).to_json()))]))
        }
        None => Ok(entry.clone()),
    }
}
