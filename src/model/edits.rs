//! `context_edit` entries, with which pi replaces or removes an earlier message.

use super::entry::Entry;
use crate::base::{Object, Text};

/// The `replacement` that leaves a message out.
pub(crate) const REMOVAL: &str = "null";

/// An edit's target and `replacement`.
pub(crate) fn of(entry: &Entry) -> Option<(Text, &str)> {
    let fields = Some(entry.fields()).filter(|_| entry.is("context_edit"))?;
    Some((fields.text("targetId")?, fields.get("replacement")?))
}

/// The message with the replacement's content. None if that has none, or the message is of a kind that pi never edits.
pub(crate) fn with_content(message: &str, replacement: &str) -> Option<String> {
    let message = Object::of_valid(message)?;
    let content = Object::of_valid(replacement)?.borrow("content")?;
    let content = match message.text("role")?.escaped() {
        "assistant" | "toolResult" if content.starts_with('"') => {
            format!(r#"[{{"type":"text","text":{content}}}]"#)
        }
        "assistant" | "toolResult" | "user" | "custom" => content.to_owned(),
        _ => return None,
    };
    Some(message.edited(&[("content", Some(content))]))
}

/// The entry with the replacement's content. None if the edit removes it, or cannot be applied to it.
pub(crate) fn applied_to(entry: &Entry, replacement: &str) -> Option<Entry> {
    let change = match entry.kind().escaped() {
        "message" => ("message", with_content(entry.fields().get("message")?, replacement)?),
        "custom_message" => ("content", Object::of_valid(replacement)?.get("content")?.to_owned()),
        _ => return None,
    };
    Entry::of_valid(entry.fields().edited(&[(change.0, Some(change.1))])).ok()
}
