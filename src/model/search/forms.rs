//! The forms under which a word can be found. They are in the index, and so are part of the file format.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::LazyLock;

use foldhash::HashMap;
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

#[derive(Clone)]
pub(super) struct Forms {
    /// The word in lower case.
    pub exact: String,
    pub stem: String,
    /// For `getUsers`, `get` and `users`. Empty for a word of one part.
    pub parts: Vec<String>,
    pub part_stems: Vec<String>,
    /// The stems of neighbouring parts as one word: `usernam` for `getUserName`.
    pub joins: Vec<String>,
}

impl Forms {
    pub fn of(word: &str) -> Self {
        let (exact, parts) = (word.to_ascii_lowercase(), parts_of(word));
        let part_stems = parts.iter().map(|part| stem(part).into_owned()).collect();
        let joins = join_spans(word)
            .filter(|_| !parts.is_empty())
            .filter_map(|span| Some(stem(exact.get(span)?).into_owned()))
            .collect();
        Self { stem: stem(&exact).into_owned(), exact, parts, part_stems, joins }
    }

    pub fn is_hash(&self) -> bool {
        is_hash(&self.exact)
    }

    pub fn hash_key(&self) -> Option<&str> {
        hash_key(&self.exact)
    }
}

/// The start by which every abbreviation of a hash is known.
pub(super) fn hash_key(word: &str) -> Option<&str> {
    word.get(..MIN_HASH).filter(|start| is_hash(start))
}

fn is_hash(word: &str) -> bool {
    word.len() >= MIN_HASH && word.bytes().all(|byte| byte.is_ascii_hexdigit())
}

pub(super) fn stem(word: &str) -> Cow<'_, str> {
    let stem = language_of(word).map(|language| Stemmer::new(language).stem(base_form(word)).into_owned());
    stem.filter(|stem| !stem.is_empty()).map_or(word.into(), Cow::Owned)
}

/// As far as its script tells. Many languages have Latin letters, but code has English words.
fn language_of(word: &str) -> Option<Algorithm> {
    let (letters, language) = match word.chars().next()? {
        'a'..='z' => ('a'..='z', Algorithm::English),
        'α'..='ω' => ('α'..='ω', Algorithm::Greek),
        'а'..='я' => ('а'..='я', Algorithm::Russian),
        'ա'..='ֆ' => ('ա'..='ֆ', Algorithm::Armenian),
        '\u{621}'..='\u{64A}' => ('\u{621}'..='\u{64A}', Algorithm::Arabic),
        '\u{900}'..='\u{963}' => ('\u{900}'..='\u{963}', Algorithm::Hindi),
        '\u{B80}'..='\u{BD7}' => ('\u{B80}'..='\u{BD7}', Algorithm::Tamil),
        _ => return None,
    };
    word.chars().all(|letter| letters.contains(&letter)).then_some(language)
}

/// `go` for `went`, and any word but an irregular verb as it is.
pub(super) fn base_form(word: &str) -> &str {
    static VERBS: LazyLock<HashMap<&str, &str>> = LazyLock::new(|| {
        let verbs = IRREGULAR_VERBS.split(", ").filter_map(|forms| forms.split_once(' '));
        verbs.flat_map(|(base, past)| past.split(' ').map(move |form| (form, base))).collect()
    });
    VERBS.get(word).unwrap_or(&word)
}

fn parts_of(word: &str) -> Vec<String> {
    let spans: Vec<_> = part_spans(word).collect();
    if !(2..=MAX_PARTS).contains(&spans.len()) || is_hash(word) {
        return Vec::new();
    }
    spans.into_iter().filter_map(|span| word.get(span)).map(str::to_ascii_lowercase).collect()
}

/// Each two parts in a row that start with a letter, and three if the first is only that, as in `OAuth2`. The whole word is none.
pub(super) fn join_spans(word: &str) -> impl Iterator<Item = Range<usize>> {
    let parts: Vec<_> = part_spans(word).take(MAX_PARTS).collect();
    let is_word =
        |span: &Range<usize>| span.len() < word.len() && !word.as_bytes()[span.start].is_ascii_digit();
    let pairs = parts.windows(2).map(|pair| pair[0].start..pair[1].end);
    let triples =
        parts.windows(3).filter(|three| three[0].len() == 1).map(|three| three[0].start..three[2].end);
    pairs.chain(triples).filter(is_word).collect::<Vec<_>>().into_iter()
}

/// A part starts between a letter and a digit, and at a capital that follows or starts a small word.
pub(super) fn part_spans(word: &str) -> impl Iterator<Item = Range<usize>> {
    let bytes = word.as_bytes();
    let starts_part = move |&at: &usize| {
        let (before, this, rest) = (bytes[at - 1], bytes[at], &bytes[at + 1..]);
        // `URLs` is one word, and `URLParser` two.
        let starts_small_word = rest.first().is_some_and(u8::is_ascii_lowercase) && rest != b"s";
        before.is_ascii_digit() != this.is_ascii_digit()
            || (this.is_ascii_uppercase() && (before.is_ascii_lowercase() || starts_small_word))
    };
    let ends = (1..bytes.len()).filter(starts_part).chain([bytes.len()]);
    ends.scan(0, |start, end| Some(std::mem::replace(start, end)..end))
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
