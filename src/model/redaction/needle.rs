//! Finds a text in bytes, however often JSON has escaped it and whatever colours a terminal has given it.

use std::ops::Range;

use memchr::memmem::{self, Finder};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use unicode_normalization::UnicodeNormalization;

use crate::base::Text;
use crate::base::json::escapes::Unescaped;

/// How deep JSON is followed into the strings of JSON.
const MAX_LEVELS: usize = 6;

pub(crate) enum Needle {
    Plain {
        text: Box<Finder<'static>>,
        /// Its longest part that only `\u` can spell in another way.
        core: Box<Finder<'static>>,
    },
    Hashed(Hashed),
}

/// Finds a text without holding it. A rolling hash tells where to look, and SHA-256 whether it is there.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Hashed {
    length: usize,
    salt: u64,
    /// Only the top of the rolling hash, since that can be solved for a short text.
    hint: u64,
    digest: String,
}

impl Needle {
    pub fn of(text: &Text) -> Self {
        let spelt = text.escaped().as_bytes();
        let bytes = Unescaped::of(spelt).map_or_else(|| spelt.to_vec(), |text| text.bytes);
        let is_escapable = |byte: &u8| matches!(byte, b'"' | b'\\' | b'/' | ..b' ');
        let core = bytes.split(is_escapable).max_by_key(|part| part.len()).unwrap_or_default();
        let finder = |bytes| Box::new(Finder::new(bytes).into_owned());
        Self::Plain { text: finder(&bytes[..]), core: finder(core) }
    }

    pub fn hashed(&self) -> Hashed {
        let text = match self {
            Self::Plain { text, .. } => text.needle(),
            Self::Hashed(hashed) => return hashed.clone(),
        };
        let salt = uuid::Uuid::now_v7().as_u64_pair().1 | 1;
        let rolling = text.iter().fold(0, |hash, &byte| roll(hash, byte, salt));
        Hashed { length: text.len(), salt, hint: rolling >> 48, digest: digest(text, salt) }
    }

    /// False only if the bytes do not have it. This is far quicker than [`Needle::places`].
    pub fn may_be_in(&self, bytes: &[u8]) -> bool {
        let Self::Plain { core, .. } = self else { return true };
        core.find(bytes).is_some()
            || memmem::find(bytes, b"\\u").is_some()
            || memchr::memchr(0x1B, bytes).is_some()
    }

    /// Where it is, in order and without overlap. In the body of a JSON string, no place begins or ends inside an escape.
    pub fn places(&self, bytes: &[u8], is_json_string: bool) -> Vec<Range<usize>> {
        let (mut levels, mut found) = (Vec::<Unescaped>::new(), Vec::new());
        while self.may_be_in(bytes) && levels.len() <= MAX_LEVELS {
            let text = levels.last().map_or(bytes, |level| &level.bytes);
            let next = Unescaped::of(text);
            if !(is_json_string && levels.is_empty() && next.is_some()) {
                let in_source =
                    |place| levels.iter().rev().fold(place, |place, level| level.source_of(&place));
                found.extend(self.find(text).into_iter().map(in_source));
            }
            let Some(next) = next else { break };
            levels.push(next);
        }
        found.sort_by_key(|place| place.start);
        found.dedup_by(|next, last| {
            let overlaps = next.start < last.end;
            last.end = if overlaps { last.end.max(next.end) } else { last.end };
            overlaps
        });
        found
    }

    fn find(&self, bytes: &[u8]) -> Vec<Range<usize>> {
        match self {
            Self::Plain { text, .. } => {
                text.find_iter(bytes).map(|at| at..at + text.needle().len()).collect()
            }
            Self::Hashed(hashed) => hashed.find(bytes),
        }
    }
}

impl Hashed {
    fn find(&self, bytes: &[u8]) -> Vec<Range<usize>> {
        let (mut hash, mut found) = (0_u64, Vec::<Range<usize>>::new());
        let weight_of_leaver = self.salt.wrapping_pow(u32::try_from(self.length + 1).unwrap_or_default());
        for (at, &byte) in bytes.iter().enumerate() {
            let leaver = at.checked_sub(self.length).map_or(0, |at| bytes[at]);
            hash = roll(hash, byte, self.salt).wrapping_sub(weight_of_leaver.wrapping_mul(leaver.into()));
            if hash >> 48 == self.hint
                && let Some(start) = (at + 1).checked_sub(self.length)
                && found.last().is_none_or(|last| last.end <= start)
                && digest(&bytes[start..=at], self.salt) == self.digest
            {
                found.push(start..at + 1);
            }
        }
        found
    }
}

fn roll(hash: u64, byte: u8, salt: u64) -> u64 {
    hash.wrapping_add(byte.into()).wrapping_mul(salt)
}

fn digest(bytes: &[u8], salt: u64) -> String {
    const_hex::encode(Sha256::new().chain_update(salt.to_le_bytes()).chain_update(bytes).finalize())
}

/// A text, and what becomes of it in a file with other line breaks, or whose accents are composed in the other way.
pub(crate) fn spellings(text: &Text) -> Vec<Text> {
    let (mut all, given) = (vec![text.clone()], text.to_string_lossy());
    // It has a lone surrogate.
    if Text::from(&*given) != *text {
        return all;
    }
    let unix = given.replace("\r\n", "\n");
    for lines in [unix.replace('\n', "\r\n"), unix] {
        for spelling in
            [lines.nfc().collect(), lines.nfd().collect(), lines].map(|spelling: String| Text::from(spelling))
        {
            all.extend((!all.contains(&spelling)).then_some(spelling));
        }
    }
    all
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn escaped(text: &str, style: u8) -> String {
        match style {
            0 => Text::from(text).escaped().to_owned(),
            1 => Text::from(text).escaped().replace('/', "\\/"),
            _ => text
                .encode_utf16()
                .flat_map(|unit| format!("\\u{unit:04X}").into_bytes())
                .map(char::from)
                .collect(),
        }
    }

    proptest! {
        #[test]
        fn a_text_is_found_in_every_spelling_with_or_without_holding_it(
            text in r#"K[a-z/"\né😀]{5,9}Z"#,
            styles in prop::collection::vec(0..3_u8, 1..4),
        ) {
            let spell = |text: &str| styles.iter().fold(text.to_owned(), |text, &style| escaped(&text, style));
            let [before, it, after] = ["a\n\"", &text, "\té"].map(spell);
            let plain = Needle::of(&text.as_str().into());
            for needle in [Needle::Hashed(plain.hashed()), plain] {
                let places = needle.places([before.as_str(), &it, &after].concat().as_bytes(), true);
                prop_assert_eq!(places.len(), 1);
                prop_assert_eq!(&places[0], &(before.len()..before.len() + it.len()));
            }
        }
    }

    #[test]
    fn the_letter_of_an_escape_starts_no_text() {
        let needle = Needle::of(&"nightly".into());
        assert_eq!(needle.places(br"\nightly", true), []);
        assert_eq!(needle.places(br"\nightly", false).len(), 1);
    }
}
