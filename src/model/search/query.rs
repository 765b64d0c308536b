//! A search for the entries that have every word.

use std::cmp::Reverse;

use super::document::snippet;
use super::lexicon::Lexicon;
use super::term::{Lookup, Term, scan};
use super::tokenizer::{OVERSIZE_TOKEN, role_token};
use super::typed;
use crate::base::json::number::float;
use crate::base::{Result, Text};

/// So many terms of a pasted page are looked up, the longest. The few extra candidates fail to be confirmed.
const MAX_INDEX_TERMS: usize = 32;

/// Lookups of which an entry must match one.
pub(crate) type Clause = Vec<Lookup>;

/// Terms that must all occur. A quoted one must match exactly.
pub(crate) struct Query {
    terms: Vec<Term>,
}

pub(crate) struct Match {
    pub snippet: String,
    /// Rises with the share of the text's words that match.
    pub density: f64,
    /// Whether every term matches exactly.
    pub is_exact: bool,
}

impl Query {
    pub fn parse(typed: &str) -> Result<Self> {
        let term = |run: &typed::Run| {
            let words: Vec<_> = run.words.iter().collect();
            if run.is_quoted { Term::exact(&words) } else { Term::loose(&words) }
        };
        let mut terms: Vec<Term> = typed::runs(typed)?.iter().map(term).collect();
        terms.sort();
        terms.dedup();
        terms.sort_by_cached_key(|term| Reverse(term.words.iter().map(String::len).sum::<usize>()));
        Ok(Self { terms })
    }

    pub fn is_empty(&self) -> bool {
        self.terms.is_empty()
    }

    /// What an index must have of an entry that matches exactly, or with `is_loose` of any that matches.
    pub fn clauses(&self, roles: Option<&[Text]>, is_loose: bool) -> Vec<Clause> {
        let clause = |term: &Term| {
            let loose = if is_loose { term.loose_lookups() } else { Vec::new() };
            [vec![term.exact_lookup()], loose].concat()
        };
        self.terms.iter().take(MAX_INDEX_TERMS).map(clause).chain(roles.map(role_clause)).collect()
    }

    /// None unless every term occurs in `text`.
    pub fn find_in(&self, lexicon: &mut Lexicon, text: &str) -> Option<Match> {
        // For each term, whether it is there only loosely, and where it first is in that way.
        let (mut firsts, mut matches) = (vec![None; self.terms.len()], 0);
        let words = scan(&self.terms, lexicon, text, 0, |words, places| {
            for (term, first) in self.terms.iter().zip(&mut firsts) {
                let found = term.occurrences(words, places);
                let own = &found[..found.partition_point(|occurrence| occurrence.at < words.own)];
                let here = own.iter().map(|occurrence| (!occurrence.is_exact, words.offset(occurrence.at)));
                (*first, matches) = (here.chain(*first).min(), matches + own.len());
            }
        });
        let firsts: Vec<(bool, usize)> = firsts.into_iter().collect::<Option<_>>()?;
        Some(Match {
            snippet: snippet(text, firsts.iter().map(|(_, offset)| *offset).min()?),
            density: float(matches) / float(words + 10),
            is_exact: firsts.iter().all(|(is_loose, _)| !is_loose),
        })
    }
}

/// What an index has of the entries whose words were too many for it.
pub(crate) fn oversize_clauses(roles: Option<&[Text]>) -> Vec<Clause> {
    [vec![Lookup::of([OVERSIZE_TOKEN.to_owned()])]].into_iter().chain(roles.map(role_clause)).collect()
}

/// An edit has the role of its target, which only reading tells.
pub(crate) fn role_clause(roles: &[Text]) -> Clause {
    roles.iter().chain([&"context_edit".into()]).map(|role| Lookup::of([role_token(role)])).collect()
}

#[cfg(test)]
mod tests {
    use super::super::{Document, Question, Tokenizer};
    use super::{Lexicon, Query};

    /// In tests a stretch is a few words and the lexicon holds a few more, so these have a seam at every place.
    fn texts() -> impl Iterator<Item = String> {
        let filler = |count| (0..count).map(|index| format!("f{index} ")).collect::<Vec<_>>().concat();
        (0..60).map(move |count| filler(count) + "we went to getUserName v1.2.3 at 9e7582abc " + &filler(30))
    }

    #[test]
    fn a_match_is_found_once_wherever_the_stretches_end() {
        let cases = [
            ("\"we went to getusername v1.2.3 at\"", Some(true)),
            ("going", Some(false)),
            ("user_names", Some(false)),
            ("1.2.3", Some(false)),
            ("9e7582a", Some(false)),
            ("1.3", None),
            ("\"we to\"", None),
        ];
        for (typed, is_exact) in cases {
            let (query, mut lexicon) = (Query::parse(typed).unwrap(), Lexicon::default());
            for (text, words) in texts().zip(39_u8..) {
                let found = query.find_in(&mut lexicon, &text).map(|found| (found.is_exact, found.density));
                let once = 1.0 / f64::from(words + 10);
                assert_eq!(found, is_exact.map(|is_exact| (is_exact, once)), "{typed} in {text}");
            }
        }
    }

    #[test]
    fn terms_are_close_wherever_the_stretches_end() {
        let (question, mut lexicon) = (Question::parse("went 9e7582a absent").unwrap(), Lexicon::default());
        for text in texts() {
            let reading = question.read(&mut lexicon, &text, &[2.0, 1.0, 4.0]);
            assert_eq!((reading.found, reading.closeness), (vec![Some(true), Some(false), None], 1.0));
            assert!(reading.snippet.contains("we went to"));
        }
    }

    #[test]
    fn the_index_gets_every_pair_wherever_the_stretches_end() {
        let mut tokenizer = Tokenizer::default();
        for text in texts() {
            let (tokens, _) = tokenizer.tokens(&Document {
                role: "user".into(),
                text,
                is_excluded: false,
                touches: Vec::new(),
            });
            for part in [
                " we went to getusername v1 2 3 at 9e7582abc f0",
                " §go §getusernam §get §user §name §getus §usernam §v §1 §2 §3",
            ] {
                assert!(tokens.contains(part), "{tokens}");
            }
        }
    }
}
