//! Tells which words a search has no use for, far sooner than their forms are worked out.

use foldhash::HashSet;

use super::forms::{base_form, hash_key, join_spans, part_spans, stem};

pub(super) struct Sieve<'a> {
    keys: HashSet<&'a str>,
    /// For each byte, whether a key starts with it.
    initials: [bool; 256],
}

impl<'a> Sieve<'a> {
    pub fn new(keys: impl Iterator<Item = &'a str>) -> Self {
        let (keys, mut initials) = (keys.collect::<HashSet<_>>(), [false; 256]);
        for initial in keys.iter().filter_map(|key| key.bytes().next()) {
            initials[usize::from(initial)] = true;
        }
        Self { keys, initials }
    }

    /// False only if none of the word's forms is a key.
    pub fn admits(&self, word: &str) -> bool {
        let exact = word.to_ascii_lowercase();
        self.has(&exact)
            || hash_key(&exact).is_some_and(|key| self.has(key))
            || self.has_stem_of(&exact)
            || part_spans(word)
                .chain(join_spans(word))
                .filter_map(|span| exact.get(span))
                .any(|part| self.has_stem_of(part))
    }

    fn has(&self, form: &str) -> bool {
        self.has_initial_of(form) && self.keys.contains(form)
    }

    /// The stemmer is slow, and in English never changes the first letter.
    fn has_stem_of(&self, word: &str) -> bool {
        (!word.is_ascii() || self.has_initial_of(base_form(word))) && self.keys.contains(&*stem(word))
    }

    fn has_initial_of(&self, word: &str) -> bool {
        word.bytes().next().is_some_and(|initial| self.initials[usize::from(initial)])
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::super::forms::Forms;
    use super::Sieve;

    proptest! {
        #[test]
        fn admits_a_word_by_each_of_its_forms(
            word in "(went|Ate|dying|Skies|URLs|9e7582a|größe|والملف|[0-9]|[A-Za-z]{1,4}(ing|ies|y|ed)?){1,4}",
        ) {
            let forms = Forms::of(&word);
            let keys = [&forms.exact, &forms.stem].into_iter().chain(&forms.part_stems).chain(&forms.joins);
            for key in keys.map(String::as_str).chain(forms.hash_key()) {
                prop_assert!(Sieve::new([key].into_iter()).admits(&word), "{key}");
            }
        }
    }
}
