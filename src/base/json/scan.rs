//! Finds the values inside JSON that is known to be valid.
//!
//! It jumps from quote to quote, which on transcripts is several times faster than a validating parser.
//! On text that is not valid it gives none or nonsense, but never panics.

use std::ops::Range;

/// The values of an array, or the keys and values of an object in turn.
pub(super) struct Children<'a> {
    bytes: &'a [u8],
    at: usize,
}

impl<'a> Children<'a> {
    /// None unless `json` starts with `opener`.
    pub fn of(json: &'a str, opener: u8) -> Option<Self> {
        let bytes = json.as_bytes();
        let start = bytes.iter().position(|byte| !byte.is_ascii_whitespace())?;
        (bytes[start] == opener).then_some(Self { bytes, at: start + 1 })
    }

    fn is_at_closer(&self) -> bool {
        matches!(self.bytes.get(self.at), Some(b'}' | b']'))
    }
}

impl Iterator for Children<'_> {
    type Item = Range<usize>;

    fn next(&mut self) -> Option<Range<usize>> {
        while matches!(self.bytes.get(self.at)?, b',' | b':' | ..=b' ') {
            self.at += 1;
        }
        if self.is_at_closer() {
            return None;
        }
        let end = value_end(self.bytes, self.at)?;
        Some(std::mem::replace(&mut self.at, end)..end)
    }
}

/// All the [`Children`], or none if the text ends before they do.
pub(super) fn children(json: &str, opener: u8) -> Option<Vec<Range<usize>>> {
    let (mut rest, mut children) = (Children::of(json, opener)?, Vec::with_capacity(16));
    children.extend(&mut rest);
    rest.is_at_closer().then_some(children)
}

pub(super) fn value_end(bytes: &[u8], start: usize) -> Option<usize> {
    let (mut at, mut depth) = (start, 0_usize);
    loop {
        match bytes.get(at)? {
            b'"' => at = closing_quote(bytes, at)?,
            b'{' | b'[' => depth += 1,
            b'}' | b']' | b',' | ..=b' ' if depth == 0 => return Some(at),
            b'}' | b']' => depth -= 1,
            _ => {
                at += 1;
                continue;
            }
        }
        at += 1;
        if depth == 0 {
            return Some(at);
        }
    }
}

fn closing_quote(bytes: &[u8], opening: usize) -> Option<usize> {
    let mut at = opening;
    loop {
        at += 1 + memchr::memchr(b'"', &bytes[at + 1..])?;
        if bytes[..at].iter().rev().take_while(|&&byte| byte == b'\\').count() % 2 == 0 {
            return Some(at);
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::value::RawValue;

    fn value() -> impl Strategy<Value = String> {
        let scalar = prop_oneof![
            r#"[a"\\{}\[\],: é\n]{0,6}"#.prop_map(|text| serde_json::json!(text).to_string()),
            "null|true|-?[1-9](\\.5)?(e3)?"
        ];
        scalar.prop_recursive(4, 24, 4, |inner| {
            prop_oneof![
                prop::collection::vec(inner.clone(), 0..4)
                    .prop_map(|items| format!("[{}]", items.join(" ,\t"))),
                inner.prop_map(|member| format!("{{ \"k\\\\\": {member} }}")),
            ]
        })
    }

    proptest! {
        #[test]
        fn agrees_with_serde(items in prop::collection::vec(value(), 0..5)) {
            let json = format!(" [{}]", items.join(","));
            let expected: Vec<&RawValue> = serde_json::from_str(&json).unwrap();
            prop_assert_eq!(crate::base::json::items(&json), expected.iter().map(|item| item.get()).collect::<Vec<_>>());
        }

        #[test]
        fn survives_any_text(text in r#"\{[a"\\{}\[\],: é]{0,24}"#) {
            for child in super::children(&text, b'{').unwrap_or_default() {
                prop_assert!(text.get(child).is_some_and(|child| !child.is_empty()));
            }
        }
    }
}
