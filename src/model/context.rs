//! The messages that an entry gives a model, and which entries a compaction leaves.

use std::borrow::Cow;

use serde::Serialize;

use super::entry::Entry;
use crate::base::{Json, Object, Text, json};

/// A message of the context, and the entry it came from.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
#[cfg_attr(feature = "node", derive(ts_rs::TS))]
pub struct ContextMessage {
    /// What a `context_edit` of the message names. For a message of a retained tail it is the entry that the message was
    /// kept from, or an id of its own if the session has no such entry.
    pub entry_id: Text,
    /// pi's `AgentMessage`.
    #[cfg_attr(feature = "node", ts(type = "{ role: string; [field: string]: unknown }"))]
    pub message: Json,
}

pub(crate) fn is_affected_by(entry: &Entry) -> bool {
    matches!(entry.kind().escaped(), "message" | "custom_message" | "branch_summary")
        || rewrites_history(entry)
}

/// Whether an entry changes what the entries before it give.
pub(crate) fn rewrites_history(entry: &Entry) -> bool {
    entry.is("compaction") || entry.is("context_edit")
}

/// The last compaction, the entries it keeps, and those that follow it.
pub(crate) fn after_compaction(path: &[Entry]) -> Vec<&Entry> {
    let Some(at) = path.iter().rposition(|entry| entry.is("compaction")) else {
        return path.iter().collect();
    };
    let first_kept = path[at].first_kept_id().filter(|_| path[at].retained_tail().is_none());
    let kept = path[..at].iter().skip_while(|entry| Some(entry.id()) != first_kept.as_ref());
    [&path[at]]
        .into_iter()
        .chain(kept.filter(|entry| survives_compaction(entry)))
        .chain(&path[at + 1..])
        .collect()
}

/// A compaction speaks for older compactions and system messages, even among the entries it keeps.
pub(crate) fn survives_compaction(entry: &Entry) -> bool {
    !entry.is("compaction") && !entry.message().is_some_and(|message| message.is("role", "system"))
}

pub(crate) fn messages_of(entry: &Entry) -> Vec<Cow<'_, str>> {
    let mut messages = own_messages(entry);
    messages.extend(json::items(entry.retained_tail().unwrap_or_default()).into_iter().map(Cow::Borrowed));
    messages
}

/// Without a compaction's retained tail.
pub(crate) fn own_messages(entry: &Entry) -> Vec<Cow<'_, str>> {
    let fields = entry.fields();
    let message = |role: &str, keys: &[&str]| {
        let mut members = vec![("role", Some(Text::from(role).to_json()))];
        members.extend(keys.iter().map(|key| (*key, fields.get(key).map(str::to_owned))));
        members.push(("timestamp", entry.time().map(|time| (time / 1000).to_string())));
        Cow::Owned(Object::compose(&members))
    };
    let object = |key| fields.get(key).filter(|json| json.starts_with('{')).map(Cow::Borrowed);
    match entry.kind().escaped() {
        "message" => object("message").into_iter().collect(),
        "custom_message" => vec![message("custom", &["customType", "content", "display", "details"])],
        "branch_summary" if fields.get("summary").is_some_and(json::is_truthy) => {
            vec![message("branchSummary", &["summary", "fromId"])]
        }
        "compaction" => {
            let summary = message("compactionSummary", &["summary", "tokensBefore"]);
            object("systemMessage").into_iter().chain([summary]).collect()
        }
        _ => Vec::new(),
    }
}

/// The text of a message's `content`, which is a string or an array of blocks.
pub(crate) fn text_parts(content: &str) -> Vec<Cow<'_, str>> {
    match json::string(content) {
        Some(text) => vec![text],
        None => blocks(content).filter_map(|block| json::string(block.borrow("text")?)).collect(),
    }
}

pub(crate) fn blocks(content: &str) -> impl Iterator<Item = Object<&str>> {
    json::each_item(content).filter_map(Object::of_valid)
}
