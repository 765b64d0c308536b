//! What an index holds of a document. The tokens are part of the file format.

use std::cell::Cell;
use std::collections::BTreeSet;

use foldhash::HashSet;
use xxhash_rust::xxh3::xxh3_64;

use super::document::Document;
use super::lexicon::{Lexicon, Words};
use super::profile::Profile;
use crate::base::Text;

/// A document with more than either is *oversize*. A database takes in all of a row at once, under its write
/// lock, and FTS5 needs about 150 bytes for each different token.
const MAX_DIFFERENT_TOKENS: usize = 500_000;
const MAX_TOKEN_BYTES: usize = 32 << 20;

/// A text of up to so many bytes is too short to be oversize.
const SHORT_TEXT: usize = 1 << 19;

const PAIR_SLOTS: usize = 1 << 13;

/// Starts a token that is a stem. No word does.
const STEM_MARK: char = '§';

/// Stands for all the words of an oversize document. No text can produce it.
pub(super) const OVERSIZE_TOKEN: &str = "§§§";

pub(super) fn stem_token(stem: &str) -> String {
    format!("{STEM_MARK}{stem}")
}

/// A token that no text can produce.
pub(super) fn role_token(role: &Text) -> String {
    format!("{STEM_MARK}{STEM_MARK}{:x}", role.fingerprint() >> 96)
}

/// Marks an entry with a call on a file of this name. No text can produce it.
pub(super) fn file_token(name: &str) -> String {
    format!("{OVERSIZE_TOKEN}{:x}", xxh3_64(name.as_bytes()) >> 32)
}

#[derive(Default)]
pub(crate) struct Tokenizer {
    lexicon: Lexicon,
    repeats: Repeats,
}

impl Tokenizer {
    /// A document's tokens, with a space between them, and its profile.
    ///
    /// The tokens are its role, its words in their order, and once for each word the stems under which it is found
    /// loosely, and the files of its calls. A phrase is looked up two words at a time, so a stretch that only repeats earlier pairs is left out.
    ///
    /// An oversize document has only its role and a mark, by which a search finds it in order to read it.
    pub fn tokens(&mut self, document: &Document) -> (String, Profile) {
        let Document { role, text, .. } = document;
        let mut tokens = Tokens { words: role_token(role), stems: String::new(), ends_new_pair: true };
        tokens.words.reserve(MAX_TOKEN_BYTES.min(text.len() * 5 / 4));
        let (mut different, fits) = (HashSet::default(), Cell::new(true));
        self.repeats.forget();
        let take = |words: &Words| {
            if !fits.get() {
                return;
            }
            let before = (tokens.words.len(), tokens.stems.len());
            tokens.add(words, &mut self.repeats);
            if text.len() > SHORT_TEXT {
                let added = tokens.words[before.0..].split(' ').chain(tokens.stems[before.1..].split(' '));
                different.extend(added.map(|token| xxh3_64(token.as_bytes())));
                let bytes = tokens.words.len() + tokens.stems.len();
                fits.set(different.len() <= MAX_DIFFERENT_TOKENS && bytes <= MAX_TOKEN_BYTES);
            }
        };
        let words = self.lexicon.read(text, 1, |_| fits.get(), take);
        if fits.get() {
            for touch in &document.touches {
                tokens.stems.extend([" ", &file_token(touch.file_name())]);
            }
            (tokens.words + &tokens.stems, Profile::new(document, words))
        } else {
            (format!("{} {OVERSIZE_TOKEN}", role_token(role)), Profile::default())
        }
    }

    /// The tokens that a document was indexed with, given how many there were. How often each of them came depends on the documents
    /// before it. None if it counted as oversize then and not now, or the other way round.
    pub fn different_tokens(&mut self, document: &Document, count: usize) -> Option<BTreeSet<String>> {
        let (tokens, _) = self.tokens(document);
        let different: HashSet<&str> = tokens.split(' ').filter(|token| !token.is_empty()).collect();
        let is_same = different.len() <= count && (count == 2 || !different.contains(OVERSIZE_TOKEN));
        is_same.then(|| different.into_iter().map(str::to_owned).collect())
    }
}

struct Tokens {
    words: String,
    stems: String,
    /// Whether the next word is the second of a new pair.
    ends_new_pair: bool,
}

impl Tokens {
    fn add(&mut self, words: &Words, repeats: &mut Repeats) {
        repeats.follow(words.edition());
        for at in 0..words.own {
            let Some((word, forms)) = words.number(at).zip(words.get(at)) else { continue };
            let starts_new_pair = words.number(at + 1).is_some_and(|next| repeats.is_new_pair(word, next));
            if std::mem::replace(&mut self.ends_new_pair, starts_new_pair) || starts_new_pair {
                self.words.push(' ');
                self.words.push_str(&forms.exact);
            }
            let is_new = repeats.is_new_word(word);
            let mut add = |stem: &str| {
                self.stems.extend([' ', STEM_MARK]);
                self.stems.push_str(stem);
            };
            if is_new && forms.stem != forms.exact {
                add(&forms.stem);
            }
            if !forms.parts.is_empty() && (is_new || words.continues_version(at)) {
                words.part_stems(at).chain(forms.joins.iter().map(String::as_str)).for_each(add);
            }
        }
    }
}

/// What a document has had so far, by the numbers of its words. What is forgotten only costs room in the index.
struct Repeats {
    /// What was noted in another round does not count.
    round: u64,
    edition: u64,
    /// For each word, the last round that had it.
    words: Vec<u64>,
    /// Pairs of neighbours, each in the slot that it hashes to, until another pushes it out.
    pairs: Vec<u128>,
}

impl Default for Repeats {
    fn default() -> Self {
        Self { round: 0, edition: 0, words: Vec::new(), pairs: vec![0; PAIR_SLOTS] }
    }
}

impl Repeats {
    fn forget(&mut self) {
        self.round += 1;
    }

    /// In another edition of the lexicon, the same numbers stand for other words.
    fn follow(&mut self, edition: u64) {
        if std::mem::replace(&mut self.edition, edition) != edition {
            self.forget();
        }
    }

    fn is_new_word(&mut self, word: usize) -> bool {
        self.words.resize(self.words.len().max(word + 1), 0);
        std::mem::replace(&mut self.words[word], self.round) != self.round
    }

    fn is_new_pair(&mut self, first: usize, second: usize) -> bool {
        let pair = u128::from(self.round) << 64 | (first as u128) << 32 | second as u128;
        let slot = first.wrapping_mul(2_654_435_761).wrapping_add(second) % PAIR_SLOTS;
        std::mem::replace(&mut self.pairs[slot], pair) != pair
    }
}
