//! What a user typed into a search.

use super::document::without_colours;
use super::forms::Forms;
use super::words::for_each_word;
use crate::base::{Error, ErrorKind, Result};

const MAX_BYTES: usize = 1 << 20;
const MAX_WORDS: usize = 10_000;

/// Words that were typed between quotes, or with no space between them.
pub(super) struct Run {
    pub words: Vec<Forms>,
    pub is_quoted: bool,
}

pub(super) fn runs(typed: &str) -> Result<Vec<Run>> {
    if typed.len() > MAX_BYTES {
        return Err(too_large(&format!("is {} bytes, over the limit of 1 MiB", typed.len())));
    }
    let typed = without_colours(typed.to_owned());
    let mut count = 0_usize;
    for_each_word(&typed, |_, _| count += 1);
    if count > MAX_WORDS {
        return Err(too_large(&format!("has {count} words, over the limit of 10,000")));
    }
    let parts: Vec<&str> = typed.split(['"', '“', '”']).collect();
    let mut runs = Vec::new();
    for (index, part) in parts.iter().enumerate() {
        let is_quoted = index % 2 == 1 && index + 1 < parts.len();
        for text in if is_quoted { vec![*part] } else { part.split_whitespace().collect() } {
            let mut words = Vec::new();
            for_each_word(text, |word, _| words.push(Forms::of(word)));
            runs.extend((!words.is_empty()).then_some(Run { words, is_quoted }));
        }
    }
    Ok(runs)
}

fn too_large(excess: &str) -> Error {
    ErrorKind::TooLarge.because(format!("The search text {excess}. Search for a part of it"))
}
