//! Strings as JavaScript has them.

use std::borrow::Cow;
use std::fmt::{self, Write};

use serde::{Deserialize, Deserializer, Serialize, Serializer, de, ser};
use serde_json::value::RawValue;
use xxhash_rust::xxh3::xxh3_128;

/// A JavaScript string, which unlike a Rust one may hold lone surrogates.
///
/// It is kept as `JSON.stringify` spells it, without the quotes. That spelling is unique, so two
/// texts are equal exactly when JavaScript's `===` says so.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Text(Box<str>);

impl Text {
    /// The string that a valid JSON value spells, if it is a string.
    pub(crate) fn from_json(json: &str) -> Option<Self> {
        let body = json.strip_prefix('"')?.strip_suffix('"')?;
        let has_other_spellings =
            body.as_bytes().contains(&b'\\') && (body.contains("\\u") || body.contains("\\/"));
        Some(if has_other_spellings { Self::from_units(&unescape(body)) } else { Self(body.into()) })
    }

    pub(crate) fn to_json(&self) -> String {
        format!("\"{}\"", self.0)
    }

    /// The unique spelling, which is safe to use as a database key.
    pub(crate) fn escaped(&self) -> &str {
        &self.0
    }

    /// Stands in for the text where millions are held at once.
    pub(crate) fn fingerprint(&self) -> u128 {
        xxh3_128(self.0.as_bytes())
    }

    /// Whether this is the empty string.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The text with U+FFFD for each lone surrogate.
    pub fn to_string_lossy(&self) -> Cow<'_, str> {
        if self.0.contains('\\') {
            String::from_utf16_lossy(&unescape(&self.0)).into()
        } else {
            (*self.0).into()
        }
    }

    /// JavaScript's `text.trim() || undefined`.
    pub(crate) fn trimmed(&self) -> Option<Self> {
        let units = unescape(&self.0);
        let first = units.iter().position(|&unit| !is_js_space(unit))?;
        let last = units.iter().rposition(|&unit| !is_js_space(unit))?;
        Some(Self::from_units(&units[first..=last]))
    }

    pub(crate) fn between(&self, before: &str, after: &str) -> Self {
        Self([Self::from(before).escaped(), &self.0, Self::from(after).escaped()].concat().into())
    }

    fn from_units(units: &[u16]) -> Self {
        let mut spelling = String::with_capacity(units.len());
        for decoded in char::decode_utf16(units.iter().copied()) {
            match decoded {
                Ok('"') => spelling.push_str("\\\""),
                Ok('\\') => spelling.push_str("\\\\"),
                Ok('\u{8}') => spelling.push_str("\\b"),
                Ok('\u{c}') => spelling.push_str("\\f"),
                Ok('\n') => spelling.push_str("\\n"),
                Ok('\r') => spelling.push_str("\\r"),
                Ok('\t') => spelling.push_str("\\t"),
                Ok(control @ ..' ') => _ = write!(spelling, "\\u{:04x}", u32::from(control)),
                Ok(plain) => spelling.push(plain),
                Err(lone) => _ = write!(spelling, "\\u{:04x}", lone.unpaired_surrogate()),
            }
        }
        Self(spelling.into())
    }
}

fn unescape(body: &str) -> Vec<u16> {
    let mut units = Vec::with_capacity(body.len());
    let mut rest = body;
    while let Some((plain, escape)) = rest.split_once('\\') {
        units.extend(plain.encode_utf16());
        let (unit, length) = match escape.bytes().next().unwrap_or(b'\\') {
            b'u' => (escape.get(1..5).and_then(|hex| u16::from_str_radix(hex, 16).ok()).unwrap_or(0xFFFD), 5),
            b'b' => (0x08, 1),
            b'f' => (0x0C, 1),
            b'n' => (0x0A, 1),
            b'r' => (0x0D, 1),
            b't' => (0x09, 1),
            itself => (itself.into(), 1),
        };
        units.push(unit);
        rest = escape.get(length..).unwrap_or_default();
    }
    units.extend(rest.encode_utf16());
    units
}

/// JavaScript trims U+FEFF and keeps U+0085; Rust does the opposite.
fn is_js_space(unit: u16) -> bool {
    unit == 0xFEFF || (unit != 0x85 && char::from_u32(unit.into()).is_some_and(char::is_whitespace))
}

impl From<&str> for Text {
    fn from(text: &str) -> Self {
        if text.bytes().any(|byte| matches!(byte, b'"' | b'\\' | ..b' ')) {
            Self::from_units(&text.encode_utf16().collect::<Vec<_>>())
        } else {
            Self(text.into())
        }
    }
}

impl From<String> for Text {
    fn from(text: String) -> Self {
        text.as_str().into()
    }
}

impl fmt::Display for Text {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.to_string_lossy())
    }
}

impl fmt::Debug for Text {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.to_json())
    }
}

impl Serialize for Text {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if self.0.contains('\\') {
            RawValue::from_string(self.to_json()).map_err(ser::Error::custom)?.serialize(serializer)
        } else {
            serializer.serialize_str(&self.0)
        }
    }
}

impl<'de> Deserialize<'de> for Text {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let raw = Box::<RawValue>::deserialize(deserializer)?;
        Self::from_json(raw.get()).ok_or_else(|| de::Error::custom("expected a string"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn text(json: &str) -> Text {
        Text::from_json(json).unwrap()
    }

    #[test]
    fn every_spelling_of_a_string_is_one_text() {
        assert_eq!(text(r#""\u0061\/\u000A\uD83D\uDE00""#), Text::from("a/\n😀"));
        assert_eq!(text(r#""\\u0061""#).to_string(), "\\u0061");
    }

    #[test]
    fn lone_surrogates_stay_distinct() {
        assert_ne!(text(r#""\ud800""#), text(r#""\ud801""#));
        assert_eq!(serde_json::to_string(&text(r#""\uD800""#)).unwrap(), r#""\ud800""#);
    }

    #[test]
    fn trims_as_javascript_does() {
        assert_eq!(Text::from("\u{feff}\n a\u{85}").trimmed(), Some("a\u{85}".into()));
        assert_eq!(Text::from("\t\u{2028}").trimmed(), None);
    }
}
