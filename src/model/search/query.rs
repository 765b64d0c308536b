//! What a user typed into a search.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::ops::Range;

use super::words::for_each_word;
use crate::base::{Error, ErrorKind, Result};

const MAX_BYTES: usize = 1 << 20;
const MAX_WORDS: usize = 10_000;

const MAX_INDEX_PHRASES: usize = 32;
const MAX_INDEX_WORDS: usize = 16;
/// Repeats of a phrase are counted only until they make up this many words.
const MAX_COUNTED_WORDS: usize = 100_000;

const CHARS_BEFORE_MATCH: usize = 40;
const SNIPPET_CHARS: usize = 200;

/// Phrases that must all occur. Each quoted part is one, and so is each run without spaces.
pub(crate) struct Query {
    phrases: Vec<Vec<String>>,
}

pub(crate) struct Match {
    pub snippet: String,
    /// Rises with the share of the text's words that match.
    pub density: f64,
}

impl Query {
    pub fn parse(typed: &str) -> Result<Self> {
        if typed.len() > MAX_BYTES {
            return Err(too_large(&format!("is {} bytes, over the limit of 1 MiB", typed.len())));
        }
        let parts: Vec<&str> = typed.split(['"', '“', '”']).collect();
        let is_quoted = |index: usize| index % 2 == 1 && index + 1 < parts.len();
        let runs = parts.iter().enumerate().flat_map(|(index, part)| {
            if is_quoted(index) { vec![*part] } else { part.split_whitespace().collect() }
        });
        let mut phrases: Vec<_> = runs.map(|run| split(run).0).filter(|phrase| !phrase.is_empty()).collect();
        let words: usize = phrases.iter().map(Vec::len).sum();
        if words > MAX_WORDS {
            return Err(too_large(&format!("has {words} words, over the limit of 10,000")));
        }
        phrases.sort();
        phrases.dedup();
        Ok(Self { phrases })
    }

    pub fn is_empty(&self) -> bool {
        self.phrases.is_empty()
    }

    /// What to look up in an index: all of an ordinary query, and the longest parts of a pasted page. An index
    /// pays for every word, and the few extra candidates are dropped by [`Query::find_in`].
    pub fn index_phrases(&self) -> Vec<&[String]> {
        let mut phrases: Vec<&[String]> =
            self.phrases.iter().map(|phrase| &phrase[..phrase.len().min(MAX_INDEX_WORDS)]).collect();
        phrases.sort_by_cached_key(|phrase| Reverse(phrase.iter().map(String::len).sum::<usize>()));
        phrases.truncate(MAX_INDEX_PHRASES);
        phrases
    }

    /// None unless every phrase occurs in `text`.
    pub fn find_in(&self, text: &str) -> Option<Match> {
        let (words, spans) = split(text);
        let mut places: HashMap<&str, Vec<usize>> =
            self.phrases.iter().flatten().map(|word| (word.as_str(), Vec::new())).collect();
        for (at, word) in words.iter().enumerate() {
            if let Some(places) = places.get_mut(word.as_str()) {
                places.push(at);
            }
        }
        let (mut first, mut matches) = (text.len(), 0_usize);
        for phrase in &self.phrases {
            // A phrase is looked for around its rarest word.
            let (offset, rarest) = phrase
                .iter()
                .map(|word| &places[word.as_str()])
                .enumerate()
                .min_by_key(|(_, at)| at.len())?;
            let starts = rarest.iter().filter_map(|at| at.checked_sub(offset));
            let mut starts = starts.filter(|&start| words[start..].starts_with(phrase));
            first = first.min(spans[starts.next()?].start);
            matches += 1 + starts.take(MAX_COUNTED_WORDS / phrase.len()).count();
        }
        let float = |count: usize| f64::from(u32::try_from(count).unwrap_or(u32::MAX));
        Some(Match { snippet: snippet(text, first), density: float(matches) / float(words.len() + 10) })
    }
}

fn too_large(excess: &str) -> Error {
    ErrorKind::TooLarge.because(format!("The search text {excess}. Search for a part of it"))
}

fn split(text: &str) -> (Vec<String>, Vec<Range<usize>>) {
    let mut found = (Vec::new(), Vec::new());
    for_each_word(text, |word, span| found.extend([(word.to_owned(), span)]));
    found
}

fn snippet(text: &str, at: usize) -> String {
    let start = text[..at].char_indices().nth_back(CHARS_BEFORE_MATCH).map_or(0, |(index, _)| index);
    let end = text[start..].char_indices().nth(SNIPPET_CHARS).map_or(text.len(), |(index, _)| start + index);
    let body = text[start..end].split_whitespace().collect::<Vec<_>>().join(" ");
    format!("{}{body}{}", if start > 0 { "…" } else { "" }, if end < text.len() { "…" } else { "" })
}
