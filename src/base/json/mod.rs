//! JSON kept as text.
//!
//! `serde_json::Value` sorts keys, stops at 127 levels and refuses lone surrogates, so nothing a user
//! stores passes through it. The functions here take the text of a valid JSON value, read one level
//! of it, and never recurse.

pub(crate) mod escapes;
mod fingerprint;
mod limits;
pub(crate) mod number;
mod object;
pub(crate) mod rewrite;
mod scan;

use std::borrow::Cow;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::base::error::{ErrorKind, Result};
use crate::base::text::Text;

pub(crate) use fingerprint::{combine, fingerprint};
pub(crate) use limits::{MAX_BYTES, check_limits};
pub(crate) use object::Object;

/// Any JSON value, kept exactly as it was written.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Json(Box<RawValue>);

impl Json {
    /// Checks that `text` is one JSON value.
    pub fn parse(text: impl Into<String>) -> Result<Self> {
        RawValue::from_string(one_line(text.into()))
            .map(Self)
            .map_err(|error| ErrorKind::InvalidArgument.because(format!("Invalid JSON: {error}")))
    }

    /// The value's text.
    pub fn as_str(&self) -> &str {
        self.0.get()
    }
}

impl PartialEq for Json {
    fn eq(&self, other: &Self) -> bool {
        self.as_str() == other.as_str()
    }
}

pub(crate) fn encode(value: &impl Serialize) -> Result<String> {
    serde_json::to_string(value)
        .map_err(|error| ErrorKind::InvalidArgument.because(format!("Cannot write a value as JSON: {error}")))
}

/// For a field where `null` is a value of its own, not the absence of one.
pub(crate) fn present<'de, D: serde::Deserializer<'de>>(field: D) -> Result<Option<Json>, D::Error> {
    Json::deserialize(field).map(Some)
}

/// In valid JSON a raw line break is only ever space between tokens.
pub(crate) fn one_line(text: String) -> String {
    let has_breaks = memchr::memchr2(b'\n', b'\r', text.as_bytes()).is_some();
    if has_breaks && serde_json::from_str::<&RawValue>(&text).is_ok() {
        text.split(['\n', '\r']).map(str::trim_ascii).collect()
    } else {
        text
    }
}

/// The items of an array; none for any other value.
pub(crate) fn items(json: &str) -> Vec<&str> {
    each_item(json).collect()
}

/// Like [`items`], without holding them all at once.
pub(crate) fn each_item(json: &str) -> impl Iterator<Item = &str> {
    scan::Children::of(json, b'[').into_iter().flatten().filter_map(|item| json.get(item))
}

/// A string's content for people to read, with U+FFFD for lone surrogates.
pub(crate) fn string(json: &str) -> Option<Cow<'_, str>> {
    let body = json.strip_prefix('"')?.strip_suffix('"')?;
    if !body.contains('\\') {
        return Some(body.into());
    }
    serde_json::from_str(json).ok().or_else(|| Some(Text::from_json(json)?.to_string())).map(Cow::Owned)
}

pub(crate) fn is_truthy(json: &str) -> bool {
    !matches!(json, "null" | "false" | "\"\"") && number::parse(json) != Some(0.0)
}

/// Whether two values differ at most in key order and spelling.
pub(crate) fn equivalent(left: &str, right: &str) -> bool {
    let mut pending = vec![(left, right)];
    while let Some((left, right)) = pending.pop() {
        if left == right {
            continue;
        }
        let same = match (left.bytes().next(), right.bytes().next()) {
            (Some(b'{'), Some(b'{')) => {
                let members =
                    |json| Object::of_valid(json).map(|object| object.members()).unwrap_or_default();
                let (left, right) = (members(left), members(right));
                pending.extend(left.values().copied().zip(right.values().copied()));
                left.keys().eq(right.keys())
            }
            (Some(b'['), Some(b'[')) => {
                let (left, right) = (items(left), items(right));
                pending.extend(left.iter().copied().zip(right.iter().copied()));
                left.len() == right.len()
            }
            (Some(b'"'), Some(b'"')) => Text::from_json(left) == Text::from_json(right),
            _ => number::parse(left).is_some_and(|number| Some(number) == number::parse(right)),
        };
        if !same {
            return false;
        }
    }
    true
}
