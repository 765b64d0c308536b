//! What a user typed into a search.

use std::ops::Range;

use super::words::for_each_word;

const CHARS_BEFORE_MATCH: usize = 40;
const SNIPPET_CHARS: usize = 200;

/// Phrases that must all occur. Each quoted part is one, and so is each run without spaces.
pub(crate) struct Query {
    pub phrases: Vec<Vec<String>>,
}

pub(crate) struct Match {
    pub snippet: String,
    /// Rises with the share of the text's words that match.
    pub density: f64,
}

impl Query {
    pub fn parse(typed: &str) -> Self {
        let parts: Vec<&str> = typed.split(['"', '“', '”']).collect();
        let is_quoted = |index: usize| index % 2 == 1 && index + 1 < parts.len();
        let runs = parts.iter().enumerate().flat_map(|(index, part)| {
            if is_quoted(index) { vec![*part] } else { part.split_whitespace().collect() }
        });
        let mut phrases: Vec<_> = runs.map(|run| split(run).0).filter(|phrase| !phrase.is_empty()).collect();
        phrases.sort();
        phrases.dedup();
        Self { phrases }
    }

    /// None unless every phrase occurs in `text`.
    pub fn find_in(&self, text: &str) -> Option<Match> {
        let (words, spans) = split(text);
        let (mut first, mut matches) = (text.len(), 0_usize);
        for phrase in &self.phrases {
            let mut starts = words.windows(phrase.len()).zip(&spans).filter(|(window, _)| window == phrase);
            first = first.min(starts.next()?.1.start);
            matches += 1 + starts.count();
        }
        let float = |count: usize| f64::from(u32::try_from(count).unwrap_or(u32::MAX));
        Some(Match { snippet: snippet(text, first), density: float(matches) / float(words.len() + 10) })
    }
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
