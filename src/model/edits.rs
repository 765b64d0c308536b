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
