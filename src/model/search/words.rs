//! Splits text into words.
//!
//! Accents are folded away, and so is case outside ASCII, within which it still has to show where the parts of
//! `getUserName` begin. Scripts written without spaces give one word per character, so
//! that any run of them is found as a phrase.

use std::ops::Range;

use any_ascii::any_ascii_char;
use unicode_normalization::char::{canonical_combining_class, decompose_compatible, is_combining_mark};

/// Longer words, such as encoded data, count by their beginning.
const MAX_WORD_BYTES: usize = 80;

#[derive(Clone, Copy, PartialEq)]
enum Class {
    Letter,
    /// A word by itself.
    Solo,
    /// Belongs to the character before.
    Mark,
    Accent,
    Break,
}

fn classify(character: char) -> Class {
    match u32::from(character) {
        ..0x80 if character.is_ascii_alphanumeric() => Class::Letter,
        ..0x80 => Class::Break,
        // With the soft hyphen, Arabic's stretched line and the variation selectors.
        0x00AD | 0x0300..=0x036F | 0x0640 | 0xFE00..=0xFE0F => Class::Accent,
        // The vowel points of Hebrew, Arabic and Syriac, and other marks above and below, which writers mostly leave out.
        _ if matches!(canonical_combining_class(character), 10..=36 | 200..) => Class::Accent,
        // The vowels and final consonants of a Hangul syllable.
        0x1160..=0x11FF => Class::Mark,
        _ if is_combining_mark(character) => Class::Mark,
        // Symbols and emoji.
        0x2600..=0x27BF | 0x1F300..=0x1FAFF => Class::Solo,
        _ if !character.is_alphanumeric() => Class::Break,
        // Thai and Lao, Myanmar, Hangul, Khmer, kana and Han.
        0x0E00..=0x0EFF
        | 0x1000..=0x109F
        | 0x1100..=0x115F
        | 0x1780..=0x17FF
        | 0x2E80..=0x9FFF
        | 0x20000..=0x3FFFF => Class::Solo,
        _ => Class::Letter,
    }
}

/// Calls `found` with each word and the bytes of `text` that it came from.
pub(super) fn for_each_word(text: &str, mut found: impl FnMut(&str, Range<usize>)) {
    let (bytes, mut start) = (text.as_bytes(), 0);
    while start < bytes.len() {
        let (mut end, mut is_ascii) = (start, true);
        while let Some(byte) = bytes.get(end).filter(|byte| byte.is_ascii_alphanumeric() || !byte.is_ascii())
        {
            is_ascii &= byte.is_ascii();
            end += 1;
        }
        if !is_ascii {
            for_each_folded(&text[start..end], |word, span| {
                found(word, start + span.start..start + span.end);
            });
        } else if end > start {
            found(&text[start..end.min(start + MAX_WORD_BYTES)], start..end);
        }
        start = end + 1;
    }
}

/// Whether a word is a character of a script that is written without spaces.
pub(super) fn is_solo(word: &str) -> bool {
    word.chars().next().is_some_and(|first| classify(first) == Class::Solo)
}

fn for_each_folded(text: &str, mut found: impl FnMut(&str, Range<usize>)) {
    let (mut word, mut span, mut word_class) = (String::new(), 0..0, Class::Break);
    for (at, character) in text.char_indices() {
        let mut take = |part: char| {
            let class = classify(part);
            let continues = matches!(
                (word_class, class),
                (Class::Letter, Class::Letter) | (_, Class::Mark | Class::Accent)
            );
            if !continues {
                if !word.is_empty() {
                    found(&word, span.clone());
                    word.clear();
                }
                (word_class, span.start) = (class, at);
            }
            span.end = at + character.len_utf8();
            if word_class != Class::Break && word.len() < MAX_WORD_BYTES {
                push_folded(&mut word, part, class);
            }
        };
        if character.is_ascii() { take(character) } else { decompose_compatible(character, take) }
    }
    if !word.is_empty() {
        found(&word, span);
    }
}

fn push_folded(word: &mut String, character: char, class: Class) {
    match character {
        ..'\u{80}' => word.push(character),
        // Russian's endings tell this letter from и.
        '\u{306}' if word.ends_with('и') => word.replace_range(word.len() - 'и'.len_utf8().., "й"),
        _ if class == Class::Accent => {}
        // Latin letters such as ł, đ, ı and ß, which are no other letter with an accent.
        '\u{C0}'..='\u{2AF}' | '\u{1E00}'..='\u{1EFF}' => {
            let plain = character.to_lowercase().flat_map(|small| any_ascii_char(small).chars());
            word.extend(plain.filter(char::is_ascii_alphanumeric).map(|letter| letter.to_ascii_lowercase()));
        }
        'ς' => word.push('σ'),
        // Persian's keyboards have their own forms of these.
        'ی' | 'ى' => word.push('ي'),
        'ک' => word.push('ك'),
        _ => word.extend(character.to_lowercase()),
    }
}

#[cfg(test)]
mod tests {
    fn words(text: &str) -> Vec<String> {
        let mut words = Vec::new();
        super::for_each_word(text, |word, _| words.push(word.to_ascii_lowercase()));
        words
    }

    #[test]
    fn splits_paths_and_identifiers() {
        assert_eq!(words("src/my_File.ts: getUser()"), ["src", "my", "file", "ts", "getuser"]);
    }

    #[test]
    fn folds_both_forms_of_an_accent() {
        assert_eq!(words("Café cafe\u{301} ＣＡＦＥ"), ["cafe"; 3]);
    }

    #[test]
    fn gives_a_word_per_character_without_spaces() {
        assert_eq!(words("用sqlite存储"), ["用", "sqlite", "存", "储"]);
        assert_eq!(words("がき"), words("か\u{3099}き"));
        assert_ne!(words("がき"), words("かき"));
        assert_eq!(words("한국어").len(), 3);
    }
}
