//! Reads texts as words. Working out a word's forms is slow and words repeat, so it is done once for each.
//!
//! A word takes many times the memory of its letters, so a long text is read a stretch at a time.

use std::ops::Range;

use foldhash::HashMap;

use super::forms::Forms;
use super::words::for_each_word;

/// The lexicon starts afresh once it has this many words and parts of words.
const MAX_FORMS: usize = if cfg!(test) { 20 } else { 300_000 };

const STRETCH_WORDS: usize = if cfg!(test) { 5 } else { 1 << 15 };

/// So many words may follow the first of a version, as in `v1.2.3.4`.
const VERSION_WORDS: usize = 3;

/// The number of a word that the reader has no use for.
const PASSED_OVER: usize = usize::MAX;

/// A word's number in the lexicon, and its bytes in the text.
type Item = (usize, Range<usize>);

#[derive(Default)]
pub(crate) struct Lexicon {
    by_spelling: HashMap<Box<str>, usize>,
    forms: Vec<Forms>,
    parts: usize,
    edition: u64,
}

/// A stretch of a text as words.
pub(super) struct Words<'a> {
    /// How many are its own. The rest start the next stretch.
    pub own: usize,
    text: &'a str,
    lexicon: &'a Lexicon,
    items: &'a [Item],
}

impl Lexicon {
    /// Gives `take` each stretch with the `overlap` words that follow it, and returns how many words there are.
    /// A word that `matters` refuses keeps its place, but may have no forms.
    pub(super) fn read(
        &mut self,
        text: &str,
        overlap: usize,
        matters: impl Fn(&str) -> bool,
        mut take: impl FnMut(&Words),
    ) -> usize {
        let own = STRETCH_WORDS.max(overlap);
        let full = own + overlap + VERSION_WORDS;
        let (mut items, mut earlier) = (Vec::with_capacity(full.min(text.len() / 6)), 0);
        self.make_room(&mut items);
        for_each_word(text, |spelling, span| {
            let known = self.by_spelling.get(spelling).copied();
            let word = known.or_else(|| matters(spelling).then(|| self.learn(spelling)));
            items.push((word.unwrap_or(PASSED_OVER), span));
            if items.len() == full {
                take(&Words { own, text, lexicon: self, items: &items });
                items.drain(..own);
                earlier += own;
                self.make_room(&mut items);
            }
        });
        take(&Words { own: items.len(), text, lexicon: self, items: &items });
        earlier + items.len()
    }

    fn learn(&mut self, spelling: &str) -> usize {
        self.by_spelling.insert(spelling.into(), self.forms.len());
        self.number(Forms::of(spelling))
    }

    fn number(&mut self, forms: Forms) -> usize {
        self.parts += forms.parts.len() + forms.joins.len();
        self.forms.push(forms);
        self.forms.len() - 1
    }

    /// If it is full, forgets all words but those `in_use`, which get new numbers.
    fn make_room(&mut self, in_use: &mut [Item]) {
        if self.forms.len() + self.parts <= MAX_FORMS {
            return;
        }
        let old = std::mem::replace(self, Self { edition: self.edition + 1, ..Self::default() });
        for (word, _) in in_use {
            *word = old.forms.get(*word).map_or(PASSED_OVER, |forms| self.number(forms.clone()));
        }
    }
}

impl Words<'_> {
    /// None past the end, and for a word that was passed over.
    pub fn get(&self, at: usize) -> Option<&Forms> {
        self.lexicon.forms.get(self.items.get(at)?.0)
    }

    /// Those that have forms, with their places.
    pub fn iter(&self) -> impl Iterator<Item = (usize, &Forms)> {
        (0..self.items.len()).filter_map(|at| Some((at, self.get(at)?)))
    }

    /// Within one [`Words::edition`], different words have different numbers, counted from 0.
    pub fn number(&self, at: usize) -> Option<usize> {
        self.items.get(at).map(|(word, _)| *word)
    }

    pub fn edition(&self) -> u64 {
        self.lexicon.edition
    }

    /// Where a word starts in the text.
    pub fn offset(&self, at: usize) -> usize {
        self.items.get(at).map_or(0, |(_, span)| span.start)
    }

    /// The stems of a word's parts. In `v1.2.3`, those of `v1` go on to the end of the number.
    pub fn part_stems(&self, at: usize) -> impl Iterator<Item = &str> {
        let own = self.get(at).map_or(&[][..], |forms| &forms.part_stems);
        let rest =
            (at..at + VERSION_WORDS).take_while(move |&at| !own.is_empty() && self.continues_version(at));
        own.iter().map(String::as_str).chain(rest.map_while(|at| Some(self.get(at + 1)?.exact.as_str())))
    }

    /// Whether the word ends with a digit, and a dot and another digit follow.
    pub fn continues_version(&self, at: usize) -> bool {
        let end = self.items.get(at).map_or(0, |(_, span)| span.end);
        matches!(
            self.text.as_bytes().get(end.saturating_sub(1)..end + 2),
            Some([b'0'..=b'9', b'.', b'0'..=b'9'])
        )
    }
}
