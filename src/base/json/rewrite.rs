//! Changes parts of valid JSON, and leaves the rest as it is spelt.
//!
//! Each function is given one that returns the JSON to put in a part's place, or none to leave it. It returns none itself if
//! nothing has changed.

use std::ops::Range;

use super::scan;
use crate::base::text::Text;

/// The items of an array.
pub(crate) fn items(json: &str, mut change: impl FnMut(&str) -> Option<String>) -> Option<String> {
    spliced(json, scan::Children::of(json, b'[')?, |_, item| change(item))
}

/// The keys of an object, and its values, which come with their key.
pub(crate) fn members(
    json: &str,
    mut change_key: impl FnMut(&str) -> Option<String>,
    mut change_value: impl FnMut(&Text, &str) -> Option<String>,
) -> Option<String> {
    let mut pending_key = None;
    spliced(json, scan::Children::of(json, b'{')?, |_, part| {
        if let Some(key) = pending_key.take() {
            return change_value(&key, part);
        }
        pending_key = Some(Text::from_json(part).unwrap_or_default());
        change_key(part)
    })
}

/// The strings and numbers at any depth, each with whether it is a key.
pub(crate) fn scalars(json: &str, mut change: impl FnMut(&str, bool) -> Option<String>) -> Option<String> {
    let (bytes, mut at) = (json.as_bytes(), 0);
    let scalars = std::iter::from_fn(|| {
        let start =
            at + bytes.get(at..)?.iter().position(|byte| matches!(byte, b'"' | b'-' | b'0'..=b'9'))?;
        at = scan::value_end(bytes, start).unwrap_or(bytes.len());
        Some(start..at)
    });
    spliced(json, scalars, |end, scalar| change(scalar, bytes[end..].trim_ascii_start().starts_with(b":")))
}

/// `change` is given where each part ends, and its text.
fn spliced(
    json: &str,
    parts: impl Iterator<Item = Range<usize>>,
    mut change: impl FnMut(usize, &str) -> Option<String>,
) -> Option<String> {
    let (mut changed, mut copied) = (None::<String>, 0);
    for part in parts {
        if let Some(new) = json.get(part.clone()).and_then(|old| change(part.end, old)) {
            changed.get_or_insert_default().extend([json.get(copied..part.start)?, &new]);
            copied = part.end;
        }
    }
    Some(changed? + json.get(copied..)?)
}
