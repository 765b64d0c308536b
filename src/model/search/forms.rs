//! The forms under which a word can be found. They are in the index, and so are part of the file format.

use std::collections::HashMap;
use std::sync::LazyLock;

use frostem::{Algorithm, Stemmer};

/// A word with more parts than this is encoded data.
const MAX_PARTS: usize = 8;

/// Git's shortest abbreviation of a hash.
const MIN_HASH: usize = 7;

/// Questions about the past are put in one tense and answered in another, and a stemmer knows only endings.
const IRREGULAR_VERBS: &str = "become became, begin began begun, break broke broken, bring brought, build built, \
    buy bought, catch caught, choose chose chosen, come came, draw drew drawn, drive drove driven, eat ate eaten, \
    fall fell fallen, feel felt, find found, fly flew flown, forget forgot forgotten, freeze froze frozen, \
    get got gotten, give gave given, go went gone, grow grew grown, hang hung, hear heard, hide hid hidden, \
    hold held, keep kept, know knew known, lead led, lose lost, make made, mean meant, meet met, \
    overwrite overwrote overwritten, pay paid, rebuild rebuilt, rewrite rewrote rewritten, run ran, say said, \
    see saw seen, sell sold, send sent, show shown, sleep slept, speak spoke spoken, spend spent, stick stuck, \
    take took taken, teach taught, tell told, think thought, throw threw thrown, understand understood, \
    write wrote written";

pub(super) struct Forms {
    /// The word in lower case.
    pub exact: String,
    pub stem: String,
    /// For `getUsers`, `get` and `users`. Empty for a word of one part.
    pub parts: Vec<String>,
    pub part_stems: Vec<String>,
}

impl Forms {
    pub fn of(word: &str) -> Self {
        let (exact, parts) = (word.to_ascii_lowercase(), parts_of(word));
        Self { stem: stem(&exact), exact, part_stems: parts.iter().map(|part| stem(part)).collect(), parts }
    }

    pub fn is_hash(&self) -> bool {
        is_hash(&self.exact)
    }

    /// The start by which every abbreviation of a hash is known.
    pub fn hash_key(&self) -> Option<&str> {
        self.exact.get(..MIN_HASH).filter(|start| is_hash(start))
    }
}

fn is_hash(word: &str) -> bool {
    word.len() >= MIN_HASH && word.bytes().all(|byte| byte.is_ascii_hexdigit())
}

fn stem(word: &str) -> String {
    static VERBS: LazyLock<HashMap<&str, &str>> = LazyLock::new(|| {
        let verbs = IRREGULAR_VERBS.split(", ").filter_map(|forms| forms.split_once(' '));
        verbs.flat_map(|(base, past)| past.split(' ').map(move |form| (form, base))).collect()
    });
    if !word.bytes().all(|byte| byte.is_ascii_lowercase()) {
        return word.to_owned();
    }
    Stemmer::new(Algorithm::English).stem(VERBS.get(word).unwrap_or(&word)).into_owned()
}

/// A part starts between a letter and a digit, and at a capital that follows or starts a small word.
fn parts_of(word: &str) -> Vec<String> {
    let bytes = word.as_bytes();
    let starts_part = |&at: &usize| {
        let (before, this, rest) = (bytes[at - 1], bytes[at], &bytes[at + 1..]);
        // `URLs` is one word, and `URLParser` two.
        let starts_small_word = rest.first().is_some_and(u8::is_ascii_lowercase) && rest != b"s";
        before.is_ascii_digit() != this.is_ascii_digit()
            || (this.is_ascii_uppercase() && (before.is_ascii_lowercase() || starts_small_word))
    };
    let ends: Vec<usize> = (1..bytes.len()).filter(starts_part).chain([bytes.len()]).collect();
    if !(2..=MAX_PARTS).contains(&ends.len()) || is_hash(word) {
        return Vec::new();
    }
    let starts = [0].into_iter().chain(ends.iter().copied());
    starts.zip(&ends).filter_map(|(start, &end)| word.get(start..end)).map(str::to_ascii_lowercase).collect()
}

#[cfg(test)]
mod tests {
    use super::Forms;

    #[test]
    fn splits_identifiers_and_leaves_hashes_whole() {
        for (word, parts) in [
            ("getUserName", "get user name"),
            ("XMLHttpRequest", "xml http request"),
            ("parseURLs", "parse urls"),
            ("utf8", "utf 8"),
            ("größe2", "größe 2"),
            ("Login", ""),
            ("9e7582a", ""),
        ] {
            assert_eq!(Forms::of(word).parts.join(" "), parts);
        }
    }
}
