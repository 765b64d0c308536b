//! Reads texts as words. Working out a word's forms is slow and words repeat, so it is done once for each.

use std::ops::Range;

use foldhash::HashMap;

use super::document::Document;
use super::forms::Forms;
use super::words::for_each_word;
use crate::base::Text;

/// The lexicon starts afresh once it has this many words.
const MAX_WORDS: usize = 200_000;

const PAIR_SLOTS: usize = 1 << 13;

/// Starts a token that is a stem. No word does.
const STEM_MARK: char = '§';

pub(super) fn stem_token(stem: &str) -> String {
    format!("{STEM_MARK}{stem}")
}

/// A token that no text can produce.
pub(super) fn role_token(role: &Text) -> String {
    format!("{STEM_MARK}{STEM_MARK}{:x}", role.fingerprint() >> 96)
}

#[derive(Default)]
pub(crate) struct Lexicon {
    by_spelling: HashMap<Box<str>, usize>,
    forms: Vec<Forms>,
    /// For each word, the number of the last document whose tokens have its stems.
    last_indexed: Vec<u64>,
    documents: u64,
    /// Pairs of neighbouring words that documents have had, each in the slot that it hashes to.
    pairs: Vec<u128>,
}

/// A text as words.
pub(super) struct Words<'a> {
    pub text: &'a str,
    forms: &'a [Forms],
    items: Vec<(usize, Range<usize>)>,
}

impl Lexicon {
    pub(super) fn read<'a>(&'a mut self, text: &'a str) -> Words<'a> {
        let words = self.split(text);
        Words { text, forms: &self.forms, items: words }
    }

    /// What an index is to hold of a document, with a space between tokens, and how many words it has.
    ///
    /// The tokens are its role, its words in their order, and once for each word the stems under which it is found
    /// loosely. A phrase is looked up two words at a time, so a stretch that only repeats earlier pairs is left out.
    pub fn tokens(&mut self, document: &Document) -> (String, usize) {
        let words = self.split(&document.text);
        let words = Words { text: &document.text, forms: &self.forms, items: words };
        let (mut tokens, mut stems) = (role_token(&document.role), String::new());
        tokens.reserve(document.text.len() * 5 / 4);
        self.documents += 1;
        self.pairs.resize(PAIR_SLOTS, 0);
        let mut ends_new_pair = true;
        for (at, &(word, _)) in words.items.iter().enumerate() {
            let forms = &self.forms[word];
            let starts_new_pair = words
                .items
                .get(at + 1)
                .is_some_and(|&(next, _)| is_new_pair(&mut self.pairs, self.documents, word, next));
            if std::mem::replace(&mut ends_new_pair, starts_new_pair) || starts_new_pair {
                tokens.push(' ');
                tokens.push_str(&forms.exact);
            }
            let is_new = std::mem::replace(&mut self.last_indexed[word], self.documents) != self.documents;
            let mut add = |stem: &str| {
                stems.extend([' ', STEM_MARK]);
                stems.push_str(stem);
            };
            if is_new && forms.stem != forms.exact {
                add(&forms.stem);
            }
            if !forms.parts.is_empty() && (is_new || words.continues_version(at)) {
                words.part_stems(at).for_each(add);
            }
        }
        (tokens + &stems, words.len())
    }

    fn split(&mut self, text: &str) -> Vec<(usize, Range<usize>)> {
        if self.forms.len() > MAX_WORDS {
            *self = Self::default();
        }
        let mut words = Vec::with_capacity(text.len() / 6);
        for_each_word(text, |spelling, span| {
            let word = self.by_spelling.get(spelling).copied().unwrap_or_else(|| {
                self.by_spelling.insert(spelling.into(), self.forms.len());
                self.forms.push(Forms::of(spelling));
                self.last_indexed.push(0);
                self.forms.len() - 1
            });
            words.push((word, span));
        });
        words
    }
}

/// A pair that another has pushed out of its slot seems new again, which only costs room in the index.
fn is_new_pair(pairs: &mut [u128], document: u64, first: usize, second: usize) -> bool {
    let pair = u128::from(document) << 64 | (first as u128) << 32 | second as u128;
    std::mem::replace(&mut pairs[first.wrapping_mul(2_654_435_761).wrapping_add(second) % PAIR_SLOTS], pair)
        != pair
}

impl Words<'_> {
    pub fn len(&self) -> usize {
        self.items.len()
    }

    pub fn get(&self, at: usize) -> Option<&Forms> {
        self.items.get(at).map(|(word, _)| &self.forms[*word])
    }

    pub fn iter(&self) -> impl Iterator<Item = &Forms> {
        self.items.iter().map(|(word, _)| &self.forms[*word])
    }

    /// Where a word starts in the text.
    pub fn offset(&self, at: usize) -> usize {
        self.items.get(at).map_or(0, |(_, span)| span.start)
    }

    /// The stems of a word's parts. In `v1.2.3`, those of `v1` go on to the end of the number.
    pub fn part_stems(&self, at: usize) -> impl Iterator<Item = &str> {
        let own = self.get(at).map_or(&[][..], |forms| &forms.part_stems);
        let rest = (at..at + 3).take_while(move |&at| !own.is_empty() && self.continues_version(at));
        own.iter().map(String::as_str).chain(rest.filter_map(|at| Some(self.get(at + 1)?.exact.as_str())))
    }

    /// Whether the word ends with a digit, and a dot and another digit follow.
    fn continues_version(&self, at: usize) -> bool {
        let end = self.items.get(at).map_or(0, |(_, span)| span.end);
        matches!(
            self.text.as_bytes().get(end.saturating_sub(1)..end + 2),
            Some([b'0'..=b'9', b'.', b'0'..=b'9'])
        )
    }
}
