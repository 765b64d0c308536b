//! The searchable text of an entry.

use std::borrow::Cow;

use super::touch::Touch;
use crate::base::{Object, Text, json};
use crate::model::entry::Entry;
use crate::model::message::Message;
use crate::model::visibility::is_own_tool;
use crate::model::{context, edits};

const CHARS_BEFORE_MATCH: usize = 40;
const SNIPPET_CHARS: usize = 200;

pub(crate) struct Document {
    /// A message's role, or else the entry's type.
    pub role: Text,
    pub text: String,
    /// Whether pi keeps it from the model, whatever else the session has.
    pub is_excluded: bool,
    pub touches: Vec<Touch>,
}

impl Document {
    /// A compaction's retained tail is left out, as it repeats earlier entries.
    pub fn of(entry: &Entry) -> Option<Self> {
        let (mut parts, mut touches) = (Lines::default(), Vec::new());
        let role = match entry.kind().escaped() {
            "message" => {
                let message = entry.message().filter(|message| !is_own_tool(message, "toolName"))?;
                collect_content(message.borrow("content"), &mut parts, &mut touches);
                parts.extend(
                    ["command", "output", "summary", "errorMessage"]
                        .iter()
                        .filter_map(|key| json::string(message.borrow(key)?)),
                );
                message.text("role").unwrap_or_default()
            }
            "custom_message" => {
                collect_content(entry.fields().get("content"), &mut parts, &mut touches);
                "custom".into()
            }
            "context_edit" => {
                collect_content(
                    Object::of_valid(edits::of(entry)?.1)?.borrow("content"),
                    &mut parts,
                    &mut touches,
                );
                entry.kind().clone()
            }
            "compaction" | "branch_summary" | "label" | "session_info" => {
                parts.extend(
                    ["summary", "label", "name"]
                        .iter()
                        .filter_map(|key| json::string(entry.fields().get(key)?)),
                );
                entry.kind().clone()
            }
            _ => return None,
        };
        let is_excluded = Message::of(entry).is_some_and(|message| message.is_excluded());
        parts.0.map(|text| Self { role, text: without_colours(text), is_excluded, touches })
    }
}

/// Texts with a line break between them, joined as they come, since there may be millions.
#[derive(Default)]
struct Lines(Option<String>);

impl<'a> Extend<Cow<'a, str>> for Lines {
    fn extend<I: IntoIterator<Item = Cow<'a, str>>>(&mut self, lines: I) {
        for line in lines {
            match &mut self.0 {
                Some(text) => text.extend(["\n", &line]),
                None => self.0 = Some(line.into_owned()),
            }
        }
    }
}

fn collect_content(content: Option<&str>, parts: &mut Lines, touches: &mut Vec<Touch>) {
    let Some(content) = content else { return };
    parts.extend(json::string(content));
    for block in context::blocks(content).filter(|block| !is_own_tool(block, "name")) {
        parts.extend(["text", "thinking", "name"].iter().filter_map(|key| json::string(block.borrow(key)?)));
        collect_values(block.borrow("arguments"), parts);
        touches.extend(Touch::of(&block));
    }
}

/// Every string and number in a value, apart from image data.
fn collect_values(value: Option<&str>, parts: &mut Lines) {
    let mut levels: Vec<Box<dyn Iterator<Item = &str>>> = vec![Box::new(value.into_iter())];
    while let Some(level) = levels.last_mut() {
        let Some(value) = level.next() else {
            levels.pop();
            continue;
        };
        match value.bytes().next() {
            Some(b'[') => levels.push(Box::new(json::each_item(value))),
            Some(b'{') => {
                let object = Object::of_valid(value).filter(|object| !object.is("type", "image"));
                levels.push(Box::new(object.into_iter().flat_map(Object::into_values)));
            }
            Some(b'"') => parts.extend(json::string(value).filter(|text| !text.starts_with("data:image/"))),
            Some(b'-' | b'0'..=b'9') => parts.extend([value.into()]),
            _ => {}
        }
    }
}

/// Removes a terminal's control sequences for colour and the cursor, whose last letter would start the next word.
pub(super) fn without_colours(text: String) -> String {
    if !text.contains('\x1b') {
        return text;
    }
    let mut pieces = text.split("\x1b[");
    let start = pieces.next().unwrap_or_default();
    let after_sequence = |piece| {
        str::trim_start_matches(piece, |c| matches!(c, '0'..='?')).strip_prefix(|c| matches!(c, '@'..='~'))
    };
    [start].into_iter().chain(pieces.map(|piece| after_sequence(piece).unwrap_or(piece))).collect()
}

/// The text around the byte `at`, on one line.
pub(super) fn snippet(text: &str, at: usize) -> String {
    let start = text[..at].char_indices().nth_back(CHARS_BEFORE_MATCH).map_or(0, |(index, _)| index);
    let end = text[start..].char_indices().nth(SNIPPET_CHARS).map_or(text.len(), |(index, _)| start + index);
    let body = text[start..end].split_whitespace().collect::<Vec<_>>().join(" ");
    format!("{}{body}{}", if start > 0 { "…" } else { "" }, if end < text.len() { "…" } else { "" })
}
