//! What the redaction of a text makes of the items of a storage.
//!
//! The store does not know their shape, so what could be part of it stays: numbers, keys in `camelCase`, and words that name a state.

use std::collections::HashMap;

use super::document::Node;
use super::replace::Replacer;
use super::shape;
use crate::base::json::rewrite;
use crate::base::{Json, Object, json};
use crate::model::item::Item;

pub(super) fn redact(replacer: &Replacer, items: &mut [Item]) {
    for group in items.chunk_by_mut(|left, right| left.is_revision() && left.bucket == right.bucket) {
        let mut series = Series { replacer, document: None, ops: Vec::new(), pieces: HashMap::new() };
        let op_counts: Vec<Option<usize>> = group.iter().map(|item| series.add(item)).collect();
        let mut ops = series.ops.into_iter();
        for (item, count) in group.iter_mut().zip(op_counts).filter(|(item, _)| !item.is_head()) {
            let old = item.value.as_str();
            let new = match count.zip(Object::of_valid(old)) {
                Some((count, delta)) => Some(delta.edited(&[("ops", Some(array(ops.by_ref().take(count))))])),
                None => value(replacer, old),
            };
            if let Some(new) =
                new.filter(|new| !json::equivalent(new, old)).and_then(|new| Json::parse(new).ok())
            {
                item.value = new;
            }
        }
    }
}

/// The revisions of one document.
struct Series<'a> {
    replacer: &'a Replacer,
    /// As it was stored. None before its first base, and after an operation that is not understood.
    document: Option<Node>,
    /// The new forms of its operations so far.
    ops: Vec<String>,
    /// By path, the places in `ops` of those that have added to a string, and how many bytes each has added.
    pieces: HashMap<String, Vec<(usize, usize)>>,
}

impl Series<'_> {
    /// Returns how many operations it has, if it is a delta.
    fn add(&mut self, item: &Item) -> Option<usize> {
        let revision = Object::of_valid(item.value.as_str()).filter(|_| item.is_revision())?;
        let Some(ops) = revision.get("ops").filter(|ops| ops.starts_with('[')) else {
            (self.document, self.pieces) = (revision.get("value").map(Node::of), HashMap::new());
            return None;
        };
        Some(json::each_item(ops).map(|op| self.add_op(op)).count())
    }

    fn add_op(&mut self, json: &str) {
        let op = json::items(json);
        let grown = match *op {
            [r#""a""# | r#""t""#, path, _] => Some(path),
            _ => None,
        };
        let before = grown.and_then(|path| self.redacted_string(path));
        self.document = self.document.take().and_then(|mut document| document.apply(&op).map(|()| document));
        let new = match (grown, before, grown.and_then(|path| self.redacted_string(path))) {
            (Some(path), Some((before, was_hit)), Some((after, is_hit))) if was_hit || is_hit => {
                self.change_of_string(path, &before, &after, op[0] == r#""a""#)
            }
            _ if op.is_empty() => json.to_owned(),
            _ => array(op.iter().enumerate().map(|(place, part)| {
                let is_path = place == 1 && op[0] != r#""r""#;
                if is_path {
                    self.path(part)
                } else {
                    value(self.replacer, part).unwrap_or((*part).to_owned())
                }
            })),
        };
        if let (Some(path), [r#""a""#, _, piece]) = (grown, &*json::items(&new)) {
            self.pieces
                .entry(path.to_owned())
                .or_default()
                .push((self.ops.len(), piece.len().saturating_sub(2)));
        }
        self.ops.push(new);
    }

    /// Without its closing quote, and with whether it had the text.
    fn redacted_string(&mut self, path: &str) -> Option<(String, bool)> {
        let string = self.document.as_mut()?.string(path)?;
        let (mut redacted, had_text) =
            self.replacer.scalar(string).map_or((string.clone(), false), |new| (new, true));
        redacted.pop();
        Some((redacted, had_text))
    }

    fn change_of_string(&mut self, path: &str, before: &str, after: &str, is_append: bool) -> String {
        let new_path = self.path(path);
        if let Some(piece) = after.strip_prefix(before) {
            return format!(r#"["a",{new_path},"{piece}"]"#);
        }
        // This piece has completed the text, so the earlier ones that have its start go.
        let common = before.bytes().zip(after.bytes()).take_while(|(old, new)| old == new).count();
        let (mut start, mut pieces) = (before.len() - common, self.pieces.remove(path).unwrap_or_default());
        while let Some((place, length)) = pieces.pop().filter(|_| is_append && start > 0) {
            self.ops[place] = format!(r#"["a",{new_path},""]"#);
            start = start.saturating_sub(length);
        }
        format!(r#"["s",{new_path},{after}"]"#)
    }

    fn path(&self, json: &str) -> String {
        rewrite::scalars(json, |step, _| key(self.replacer, step)).unwrap_or(json.to_owned())
    }
}

fn value(replacer: &Replacer, json: &str) -> Option<String> {
    replacer.needle.may_be_in(json.as_bytes()).then_some(())?;
    let (mut last_key, mut is_in_signal) = (String::new(), false);
    rewrite::scalars(json, |scalar, is_key| {
        let owner = std::mem::take(&mut last_key);
        if is_key {
            scalar.trim_matches('"').clone_into(&mut last_key);
            return key(replacer, scalar);
        }
        let names_state = shape::OF_ITEM.contains(&owner.as_str()) && is_word(scalar, "._-");
        // A signal's name and key are its id, without which the task that waits for it would never wake.
        let is_id = owner == "modelId" || (owner == "key" && is_in_signal);
        is_in_signal = names_state && owner == "signal";
        (scalar.starts_with('"') && !names_state && !is_id).then(|| replacer.scalar(scalar))?
    })
}

fn key(replacer: &Replacer, json: &str) -> Option<String> {
    (json.starts_with('"') && !is_word(json, "") && !json.starts_with("\"pi."))
        .then(|| replacer.scalar(json))?
}

/// Whether a JSON string starts with a small letter, and has only letters and these signs.
fn is_word(json: &str, signs: &str) -> bool {
    let word = json.trim_matches('"');
    word.starts_with(|first: char| first.is_ascii_lowercase())
        && word.chars().all(|next| next.is_ascii_alphabetic() || signs.contains(next))
}

fn array(items: impl Iterator<Item = String>) -> String {
    format!("[{}]", items.collect::<Vec<_>>().join(","))
}
