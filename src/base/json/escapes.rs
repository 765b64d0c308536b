//! Undoes one level of JSON's escapes in any bytes, and remembers where each byte came from.

use std::ops::Range;

/// Bytes with their escapes undone, and without a terminal's colour codes.
pub(crate) struct Unescaped {
    /// UTF-8, in which a lone surrogate is spelt as if it were a character.
    pub bytes: Vec<u8>,
    /// Offsets here and in the source that stand for the same place. Between two of them the bytes are the same.
    anchors: Vec<(usize, usize)>,
}

impl Unescaped {
    /// None if there is nothing to undo. A backslash that starts no escape stays.
    pub fn of(source: &[u8]) -> Option<Self> {
        let (mut bytes, mut anchors, mut copied) = (Vec::new(), Vec::new(), 0);
        for at in memchr::memchr2_iter(b'\\', 0x1B, source) {
            let Some((character, length)) = (at >= copied).then(|| escape(&source[at..])).flatten() else {
                continue;
            };
            bytes.extend_from_slice(&source[copied..at]);
            match character {
                Some(character) => push_character(&mut bytes, character),
                None => anchors.push((bytes.len(), at)),
            }
            copied = at + length;
            anchors.push((bytes.len(), copied));
        }
        if anchors.is_empty() {
            return None;
        }
        bytes.extend_from_slice(&source[copied..]);
        Some(Self { bytes, anchors })
    }

    /// Where the source has these characters.
    pub fn source_of(&self, range: &Range<usize>) -> Range<usize> {
        let from = |anchors: &[(usize, usize)], offset| {
            anchors.last().map_or(offset, |(here, there)| there + (offset - here))
        };
        let start = &self.anchors[..self.anchors.partition_point(|(here, _)| *here <= range.start)];
        let (before, rest) =
            self.anchors.split_at(self.anchors.partition_point(|(here, _)| *here < range.end));
        let end = rest.first().filter(|(here, _)| *here == range.end).map(|(_, there)| *there);
        from(start, range.start)..end.unwrap_or_else(|| from(before, range.end))
    }
}

/// What the escape at the start of `bytes` stands for, which for a colour code is nothing, and its length.
fn escape(bytes: &[u8]) -> Option<(Option<u32>, usize)> {
    let unit = |at: usize| {
        let digits = bytes.get(at..at + 6)?.strip_prefix(b"\\u")?;
        digits.iter().try_fold(0, |unit, &digit| Some(unit << 4 | char::from(digit).to_digit(16)?))
    };
    let character = match bytes {
        [0x1B, b'[', rest @ ..] => {
            let length = rest.iter().position(|byte| !matches!(byte, b'0'..=b'?'))?;
            return matches!(rest[length], b'@'..=b'~').then_some((None, length + 3));
        }
        [b'\\', b'u', ..] => {
            return Some(match (unit(0)?, unit(6)) {
                (high @ 0xD800..0xDC00, Some(low @ 0xDC00..0xE000)) => {
                    (Some(0x10000 + ((high - 0xD800) << 10) + (low - 0xDC00)), 12)
                }
                (single, _) => (Some(single), 6),
            });
        }
        [b'\\', b'b', ..] => 0x08,
        [b'\\', b'f', ..] => 0x0C,
        [b'\\', b'n', ..] => b'\n',
        [b'\\', b'r', ..] => b'\r',
        [b'\\', b't', ..] => b'\t',
        [b'\\', itself @ (b'"' | b'\\' | b'/'), ..] => *itself,
        _ => return None,
    };
    Some((Some(character.into()), 2))
}

fn push_character(bytes: &mut Vec<u8>, code: u32) {
    if let Some(character) = char::from_u32(code) {
        bytes.extend_from_slice(character.encode_utf8(&mut [0; 4]).as_bytes());
    } else {
        let six_bits = |shift: u32| 0x80 | (code >> shift).to_le_bytes()[0] & 0x3F;
        bytes.extend([0xED, six_bits(6), six_bits(0)]);
    }
}

#[cfg(test)]
mod tests {
    use super::Unescaped;

    #[test]
    fn every_character_is_traced_to_its_spelling() {
        let spellings = ["a", r"\n", r"\u00e9", r"\ud83d\ude00", "é", r"\\", "n", r"\/", r"\ud800", "z"];
        let characters = ["a", "\n", "é", "😀", "é", "\\", "n", "/"].map(str::as_bytes);
        for colour in ["", "\x1b[01;31m"] {
            let source = spellings.join(colour);
            let (unescaped, mut at) = (Unescaped::of(source.as_bytes()).unwrap(), 0);
            for (character, spelling) in
                characters.into_iter().chain([&b"\xED\xA0\x80"[..], b"z"]).zip(spellings)
            {
                let range = at..at + character.len();
                assert_eq!(&unescaped.bytes[range.clone()], character);
                assert_eq!(&source[unescaped.source_of(&range)], spelling);
                at = range.end;
            }
        }
    }

    #[test]
    fn what_is_no_escape_stays() {
        for source in [r"C:\Users\x", r"\u12", "\x1b[12", "\\"] {
            assert!(Unescaped::of(source.as_bytes()).is_none(), "{source}");
        }
    }
}
