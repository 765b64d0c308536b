//! One thing to look for: a word, or several in a row.
//!
//! It matches *exactly* where the text has those very words, in any case. It matches *loosely* where the text
//! has another form of a word, or has the words as parts of an identifier, or the word as several of its parts, or goes on with a hash.

use foldhash::HashMap;

use super::forms::Forms;
use super::lexicon::{Lexicon, Words};
use super::sieve::Sieve;
use super::tokenizer::stem_token;

/// An index pays for every token of a phrase, and what it finds is confirmed anyway.
const MAX_LOOKUP_TOKENS: usize = 16;

/// In a stretch of text, repeats of a term are counted only until they make up this many words.
const MAX_COUNTED_WORDS: usize = 100_000;

const MIN_PREFIX_CHARS: usize = 3;
/// A text of more bytes is sifted. The words of shorter ones mostly repeat, so the lexicon is quicker.
const LONG_TEXT: usize = if cfg!(test) { 40 } else { 1 << 19 };

/// Tokens to find in a row. The index only tells whether an entry has each two of them in a row.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Lookup {
    /// None holds a space, a quote or any other ASCII punctuation.
    pub tokens: Vec<String>,
    /// Whether the last token may go on.
    pub is_prefix: bool,
}

impl Lookup {
    pub(super) fn of(tokens: impl IntoIterator<Item = String>) -> Self {
        Self { tokens: tokens.into_iter().take(MAX_LOOKUP_TOKENS).collect(), is_prefix: false }
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Term {
    pub(super) words: Vec<String>,
    /// For a single word, its stem.
    stem: Option<String>,
    /// The words with their parts as words of their own. Empty if that makes no difference.
    parts: Vec<String>,
    part_stems: Vec<String>,
    /// For a word that may be the start of a hash.
    hash_key: Option<String>,
    /// Whether its one word matches every word that starts with it.
    is_prefix: bool,
}

/// Where a term is in a text.
#[derive(Clone, Copy)]
pub(super) struct Occurrence {
    /// The index of its first word.
    pub at: usize,
    pub is_exact: bool,
}

impl Term {
    pub(super) fn exact(words: &[&Forms]) -> Self {
        Self { words: words.iter().map(|forms| forms.exact.clone()).collect(), ..Self::default() }
    }

    pub(super) fn loose(words: &[&Forms]) -> Self {
        let mut term = Self::exact(words);
        for forms in words {
            let is_whole = forms.parts.is_empty();
            term.parts.extend_from_slice(if is_whole {
                std::slice::from_ref(&forms.exact)
            } else {
                &forms.parts
            });
            term.part_stems.extend_from_slice(if is_whole {
                std::slice::from_ref(&forms.stem)
            } else {
                &forms.part_stems
            });
        }
        if term.parts == term.words {
            term.parts.clear();
        }
        if let [only] = words {
            term.stem = Some(only.stem.clone());
            term.hash_key = only.hash_key().filter(|_| only.is_hash()).map(str::to_owned);
        }
        term
    }

    /// None for a phrase, and for a word that is the start of too many others.
    pub(super) fn as_prefix(&self) -> Option<Self> {
        let is_word =
            self.stem.is_some() && self.words.iter().all(|word| word.chars().count() >= MIN_PREFIX_CHARS);
        is_word.then(|| Self { words: self.words.clone(), is_prefix: true, ..Self::default() })
    }

    pub fn exact_lookup(&self) -> Lookup {
        Lookup::of(self.words.iter().cloned())
    }

    /// Between them they find every loose match, and may find exact ones too.
    pub fn loose_lookups(&self) -> Vec<Lookup> {
        let stem = self
            .stem
            .iter()
            .flat_map(|stem| [stem.clone(), stem_token(stem)])
            .map(|token| Lookup::of([token]));
        let parts =
            [Lookup::of(self.parts.clone()), Lookup::of(self.part_stems.iter().map(|stem| stem_token(stem)))];
        let start = (self.is_prefix || self.hash_key.is_some())
            .then(|| Lookup { is_prefix: true, ..self.exact_lookup() });
        let mut lookups = vec![self.exact_lookup()];
        for lookup in stem.chain(parts).chain(start) {
            if !lookup.tokens.is_empty() && !lookups.contains(&lookup) {
                lookups.push(lookup);
            }
        }
        lookups.split_off(1)
    }

    /// In the order of the text.
    pub(super) fn occurrences(&self, words: &Words, places: &Places) -> Vec<Occurrence> {
        let mut found: Vec<Occurrence> =
            places.of_sequence(words, &self.words).map(|at| Occurrence { at, is_exact: true }).collect();
        // Identifiers often have a part in common, so the rarest one says where to look.
        let rarest_part = self.part_stems.iter().min_by_key(|stem| places.of(stem).len());
        let keys = [self.stem.as_ref(), rarest_part, self.hash_key.as_ref()];
        let anywhere = self.is_prefix.then(|| words.iter().map(|(at, _)| at)).into_iter().flatten();
        let within_word = keys.into_iter().flatten().flat_map(|key| places.of(key)).copied().chain(anywhere);
        let loose =
            within_word.filter(|&at| self.is_within(words, at)).chain(places.of_sequence(words, &self.parts));
        found.extend(loose.take(MAX_COUNTED_WORDS).map(|at| Occurrence { at, is_exact: false }));
        found.sort_by_key(|occurrence| occurrence.at);
        found.dedup_by_key(|occurrence| occurrence.at);
        found
    }

    /// The forms of a text's words by which it is found.
    fn keys(&self) -> impl Iterator<Item = &str> {
        let words = self.words.iter().chain(&self.parts);
        words.chain(&self.stem).chain(&self.part_stems).chain(&self.hash_key).map(String::as_str)
    }

    fn is_within(&self, words: &Words, at: usize) -> bool {
        let Some(word) = words.get(at) else { return false };
        let has_parts = || {
            let stems: Vec<&str> = words.part_stems(at).collect();
            !self.part_stems.is_empty()
                && stems.windows(self.part_stems.len()).any(|window| window == self.part_stems)
        };
        self.stem.as_ref().is_some_and(|stem| *stem == word.stem || word.joins.contains(stem))
            || ((self.is_prefix || self.hash_key.is_some())
                && self.words.first().is_some_and(|start| word.exact.starts_with(start)))
            || has_parts()
    }
}

/// Gives `take` each stretch of a text, and returns how many words the text has. A stretch has the whole of every
/// term that starts in its own words, or up to `reach` words after them.
pub(super) fn scan(
    terms: &[Term],
    lexicon: &mut Lexicon,
    text: &str,
    reach: usize,
    mut take: impl FnMut(&Words, &Places),
) -> usize {
    let longest = terms.iter().map(|term| term.words.len().max(term.parts.len())).max().unwrap_or_default();
    let sieve = (text.len() > LONG_TEXT && !terms.iter().any(|term| term.is_prefix))
        .then(|| Sieve::new(terms.iter().flat_map(Term::keys)));
    let matters = |word: &str| sieve.as_ref().is_none_or(|sieve| sieve.admits(word));
    lexicon.read(text, longest + reach, matters, |words| take(words, &Places::new(terms, words)))
}

/// Where a stretch has each word, stem or start of a hash that some terms need.
pub(super) struct Places<'a>(HashMap<&'a str, Vec<usize>>);

impl<'a> Places<'a> {
    fn new(terms: &'a [Term], words: &Words) -> Self {
        let mut places: HashMap<&str, Vec<usize>> =
            terms.iter().flat_map(Term::keys).map(|key| (key, Vec::new())).collect();
        for (at, word) in words.iter() {
            let stem = Some(word.stem.as_str()).filter(|stem| *stem != word.exact);
            for key in [word.exact.as_str()]
                .into_iter()
                .chain(stem)
                .chain(word.hash_key())
                .chain(words.part_stems(at))
                .chain(word.joins.iter().map(String::as_str))
            {
                if let Some(places) = places.get_mut(key).filter(|places| places.last() != Some(&at)) {
                    places.push(at);
                }
            }
        }
        Self(places)
    }

    fn of(&self, key: &str) -> &[usize] {
        self.0.get(key).map_or(&[], Vec::as_slice)
    }

    /// It is looked for around its rarest word.
    fn of_sequence(&self, words: &Words, sequence: &[String]) -> impl Iterator<Item = usize> {
        let rarest =
            sequence.iter().map(|word| self.of(word)).enumerate().min_by_key(|(_, places)| places.len());
        let (offset, places) = rarest.unwrap_or_default();
        let starts_sequence = move |&start: &usize| {
            (start..)
                .zip(sequence)
                .all(|(at, wanted)| words.get(at).is_some_and(|word| word.exact == *wanted))
        };
        let starts = places.iter().filter_map(move |at| at.checked_sub(offset));
        starts.filter(starts_sequence).take(1 + MAX_COUNTED_WORDS / sequence.len().max(1))
    }
}
