//! Rewrites the harness's entries so that the `pi` command resumes with the same context.
//!
//! The command takes the last line for the leaf, and ignores `retainedTail`.

use crate::base::{Json, Object, Result, Text, json};
use crate::model::identity::written_tail::derived_id;
use crate::model::{Entry, Tree, context, entry, id_or_null, tree, view};

/// A `leaf` entry as a node that the command passes over.
pub(crate) fn inert_leaf(leaf: &Entry) -> String {
    leaf.fields()
        .edited(&[("type", Some("\"custom\"".to_owned())), ("customType", Some("\"leaf\"".to_owned()))])
}

/// A last line that puts the command where a final `leaf` entry points.
pub(crate) fn leaf_marker(leaf: &Entry) -> String {
    let own_fields = [("customType", Some("\"leaf\"".to_owned()))];
    line(leaf, "custom", &derived_id(leaf.id(), 0), leaf.leaf_after().as_ref(), &own_fields)
}

/// Lines that give a compaction's `tail` through `firstKeptEntryId`. `model` is the one in force there.
pub(crate) fn compaction(
    tree: &mut dyn Tree,
    entry: &Entry,
    tail: &str,
    model: Option<&Json>,
) -> Result<Vec<String>> {
    let tail = json::items(tail);
    if keeps_exactly(tree, entry, &tail)? {
        return Ok(vec![entry.as_json().to_owned()]);
    }
    let mut additions: Vec<_> =
        tail.iter().map(|message| ("message", vec![("message", Some(unpaid(message)))])).collect();
    // The copies would otherwise undo a later change of model.
    if let Some(model) = model.and_then(|model| Object::of_valid(model.as_str())).filter(|_| !tail.is_empty())
    {
        additions.push((
            "model_change",
            ["provider", "modelId"].map(|key| (key, model.get(key).map(Into::into))).into(),
        ));
    }
    let (mut output, mut parent) = (Vec::new(), entry.parent_id().cloned());
    for (index, (kind, own_fields)) in additions.iter().enumerate() {
        let id = derived_id(entry.id(), index);
        output.push(line(entry, kind, &id, parent.as_ref(), own_fields));
        parent = Some(id);
    }
    let first_kept = if tail.is_empty() { entry.id().clone() } else { derived_id(entry.id(), 0) };
    let links =
        [("parentId", Some(id_or_null(parent.as_ref()))), ("firstKeptEntryId", Some(first_kept.to_json()))];
    output.push(entry.fields().edited(&links));
    Ok(output)
}

/// A `context_edit` that names the copy of its target, where a tail has been written out.
pub(crate) fn edit(tree: &mut dyn Tree, edit: &Entry) -> Result<String> {
    if let Some((compaction, index)) = view::retained_target(tree, edit)?
        && !keeps_exactly(tree, &compaction, &json::items(compaction.retained_tail().unwrap_or_default()))?
    {
        return Ok(edit.fields().edited(&[("targetId", Some(derived_id(compaction.id(), index).to_json()))]));
    }
    Ok(edit.as_json().to_owned())
}

fn keeps_exactly(tree: &mut dyn Tree, compaction: &Entry, tail: &[&str]) -> Result<bool> {
    let kept = tree::kept_by(tree, compaction)?;
    let entries = kept.iter().map(|(_, entry)| entry).filter(|entry| context::survives_compaction(entry));
    let messages: Vec<_> = entries.flat_map(context::messages_of).collect();
    Ok(!kept.is_empty()
        && messages.len() == tail.len()
        && messages.iter().zip(tail).all(|(kept, retained)| json::equivalent(kept, retained)))
}

/// The command adds up the usage of every message in a file, and a copy has cost nothing.
fn unpaid(message: &str) -> String {
    const NOTHING: &str = r#"{"input":0,"output":0,"cacheRead":0,"cacheWrite":0,"totalTokens":0,"cost":{"input":0,"output":0,"cacheRead":0,"cacheWrite":0,"total":0}}"#;
    match Object::of_valid(message).filter(|message| message.object("usage").is_some()) {
        Some(paid) => paid.edited(&[("usage", Some(NOTHING.to_owned()))]),
        None => message.to_owned(),
    }
}

fn line(
    source: &Entry,
    kind: &str,
    id: &Text,
    parent: Option<&Text>,
    own_fields: &[(&str, Option<String>)],
) -> String {
    entry::compose_json(kind, id, parent, &source.fields().text("timestamp").unwrap_or_default(), own_fields)
}
