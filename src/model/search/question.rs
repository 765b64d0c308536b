//! A plain question, of which not every word need occur.

use std::cmp::Reverse;
use std::collections::HashSet;

use super::document::snippet;
use super::forms::Forms;
use super::lexicon::Lexicon;
use super::term::{Term, scan};
use super::typed;
use super::words::is_solo;
use crate::base::Result;

/// Of a pasted page, the longest so many terms count.
const MAX_TERMS: usize = 48;

/// Terms are close together if they lie within so many words.
const CLOSE: usize = 10;

/// The English words that make a sentence of a question, and say nothing about its subject.
const FUNCTION_WORDS: &str = "a about after all also am an and any are as at be been before being both but by can could \
    d did didn do does doesn doing don during each for from had has have having he her hers him his how i if in into is \
    isn it its just ll m many me might much my not of on or our re s she should so some such t than that the their them \
    then there these they this those to us ve was wasn we were what when where which while who whom whose why will with \
    would you your";

pub(crate) struct Question {
    /// In the order in which they were typed.
    pub terms: Vec<Term>,
}

/// What a text has of a question.
pub(crate) struct Reading {
    /// For each term, none if it is absent, and otherwise whether it matches exactly.
    pub found: Vec<Option<bool>>,
    /// The weight of the terms that lie close to a weightier one, in the best place.
    pub closeness: f64,
    /// The text around that place.
    pub snippet: String,
    pub words: usize,
}

impl Question {
    pub fn parse(typed: &str) -> Result<Self> {
        let runs = typed::runs(typed)?;
        let function_words: HashSet<&str> = FUNCTION_WORDS.split(' ').collect();
        let mut terms = terms_of(&runs, &function_words);
        if terms.is_empty() {
            terms = terms_of(&runs, &HashSet::new());
        }
        let mut seen = HashSet::new();
        terms.retain(|term| seen.insert(term.words.clone()));
        if terms.len() > MAX_TERMS {
            terms.sort_by_key(|term| Reverse(term.words.iter().map(String::len).sum::<usize>()));
            terms.truncate(MAX_TERMS);
        }
        Ok(Self { terms })
    }

    /// For when its words find nothing. None if it has no word that may be the start of others.
    pub fn as_prefixes(&self) -> Option<Self> {
        let terms: Vec<Term> = self.terms.iter().filter_map(Term::as_prefix).collect();
        (!terms.is_empty()).then_some(Self { terms })
    }

    /// The part of a text that has the most of the question, or else of its words as prefixes. None if it has nothing.
    pub fn snippet_of(&self, text: &str) -> Option<String> {
        let reading = self.read(&mut Lexicon::default(), text, &vec![1.0; self.terms.len()]);
        if reading.found.iter().any(Option::is_some) {
            Some(reading.snippet)
        } else {
            self.as_prefixes()?.snippet_of(text)
        }
    }

    /// `weights` has a number for each term.
    pub fn read(&self, lexicon: &mut Lexicon, text: &str, weights: &[f64]) -> Reading {
        let mut found = vec![None; self.terms.len()];
        let (mut best_weight, mut best_offset, mut closeness) = (0.0, None, 0.0_f64);
        let words = scan(&self.terms, lexicon, text, CLOSE, |words, places| {
            let mut occurrences = Vec::new();
            for (index, (term, found)) in self.terms.iter().zip(&mut found).enumerate() {
                let of_term = term.occurrences(words, places);
                *found = of_term.iter().map(|occurrence| occurrence.is_exact).chain(*found).max();
                occurrences.extend(of_term.iter().map(|occurrence| (occurrence.at, index)));
            }
            occurrences.sort_unstable();
            best_offset.get_or_insert(words.offset(0));
            for (first, &(start, _)) in occurrences.iter().take_while(|(at, _)| *at < words.own).enumerate() {
                let close = occurrences[first..].iter().take_while(|(at, _)| *at < start + CLOSE);
                let (total, heaviest) = weigh(close.fold(0, |set, (_, term)| set | 1 << term), weights);
                closeness = closeness.max(total - heaviest);
                if total > best_weight {
                    (best_weight, best_offset) = (total, Some(words.offset(start)));
                }
            }
        });
        Reading { found, closeness, snippet: snippet(text, best_offset.unwrap_or_default()), words }
    }
}

/// The sum and the greatest of the weights of the terms whose bits are set.
fn weigh(terms: u64, weights: &[f64]) -> (f64, f64) {
    let present = weights.iter().enumerate().filter(|(term, _)| terms >> term & 1 == 1);
    present.fold((0.0, 0.0), |(total, heaviest), (_, &weight)| (total + weight, weight.max(heaviest)))
}

/// Each word is a term, and so is a run of several, such as a path. Without spaces, each two characters are.
fn terms_of(runs: &[typed::Run], left_out: &HashSet<&str>) -> Vec<Term> {
    let mut terms = Vec::new();
    for run in runs {
        let words: Vec<&Forms> = run.words.iter().collect();
        let counts = |word: &Forms| !left_out.contains(word.exact.as_str());
        for script in words.chunk_by(|left, right| is_solo(&left.exact) == is_solo(&right.exact)) {
            if is_solo(&script[0].exact) {
                terms.extend(script.windows(2.min(script.len())).map(Term::exact));
                continue;
            }
            let is_number = script.len() > 1
                && script.iter().all(|word| word.exact.bytes().all(|byte| byte.is_ascii_digit()));
            if !is_number {
                terms.extend(script.iter().filter(|word| counts(word)).map(|word| Term::loose(&[word])));
            }
            if !run.is_quoted && script.iter().filter(|word| counts(word)).count() > 1 {
                terms.push(Term::loose(script));
            }
        }
        if run.is_quoted && words.len() > 1 {
            terms.push(Term::exact(&words));
        }
    }
    terms
}
