//! A search for the entries that have every word.

use std::cmp::Reverse;

use super::document::snippet;
use super::lexicon::{Lexicon, role_token};
use super::term::{Lookup, Places, Term};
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
    pub fn clauses(&self, role: Option<&Text>, is_loose: bool) -> Vec<Clause> {
        let clause = |term: &Term| {
            let loose = if is_loose { term.loose_lookups() } else { Vec::new() };
            [vec![term.exact_lookup()], loose].concat()
        };
        let role = role.map(|role| vec![Lookup::of([role_token(role)])]);
        self.terms.iter().take(MAX_INDEX_TERMS).map(clause).chain(role).collect()
    }

    /// None unless every term occurs in `text`.
    pub fn find_in(&self, lexicon: &mut Lexicon, text: &str) -> Option<Match> {
        let words = lexicon.read(text);
        let places = Places::new(self.terms.iter(), &words);
        let (mut first, mut matches, mut is_exact) = (words.len(), 0, true);
        for term in &self.terms {
            let found = term.occurrences(&words, &places);
            let best = found.iter().find(|occurrence| occurrence.is_exact).or(found.first())?;
            (first, matches, is_exact) =
                (first.min(best.at), matches + found.len(), is_exact && best.is_exact);
        }
        Some(Match {
            snippet: snippet(text, words.offset(first)),
            density: float(matches) / float(words.len() + 10),
            is_exact,
        })
    }
}
