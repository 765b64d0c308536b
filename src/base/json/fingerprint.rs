//! A hash of what a JSON value says, however it is written. It is part of the file format.

use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::{number, scan};
use crate::base::text::Text;

/// An array or object whose end has not been reached.
enum Open {
    Array(u64),
    Object { sum: u64, key: Option<u64> },
}

/// Equal for values that differ only in key order, spacing, escapes or the spelling of numbers.
pub(crate) fn fingerprint(json: &str) -> u64 {
    let (bytes, mut at, mut open) = (json.as_bytes(), 0, Vec::new());
    while let Some(&byte) = bytes.get(at) {
        let start = at;
        at += 1;
        let value = match byte {
            b',' | b':' | ..=b' ' => continue,
            b'[' | b'{' => {
                open.push(if byte == b'[' { Open::Array(1) } else { Open::Object { sum: 2, key: None } });
                continue;
            }
            b']' | b'}' => match open.pop() {
                Some(Open::Array(hash) | Open::Object { sum: hash, .. }) => hash,
                None => break,
            },
            _ => {
                at = scan::value_end(bytes, start).unwrap_or(bytes.len());
                of_scalar(json.get(start..at).unwrap_or_default())
            }
        };
        match open.last_mut() {
            None => return value,
            Some(Open::Array(hash)) => *hash = combine(*hash, value),
            Some(Open::Object { sum, key }) => match key.take() {
                Some(key) => *sum = sum.wrapping_add(combine(key, value)),
                None => *key = Some(value),
            },
        }
    }
    0
}

/// One hash of two, in which their order matters.
pub(crate) fn combine(first: u64, second: u64) -> u64 {
    xxh3_64_with_seed(&second.to_le_bytes(), first)
}

fn of_scalar(json: &str) -> u64 {
    if json.starts_with('"') {
        let respelt = json.contains('\\').then(|| Text::from_json(json)).flatten().map(|text| text.to_json());
        return xxh3_64(respelt.as_deref().unwrap_or(json).as_bytes());
    }
    // Adding zero turns -0 into 0, as `JSON.stringify` does.
    number::parse(json)
        .map_or_else(|| xxh3_64(json.as_bytes()), |number| combine(3, (number + 0.0).to_bits()))
}

#[cfg(test)]
mod tests {
    use super::fingerprint;

    #[test]
    fn spelling_does_not_count() {
        assert_eq!(
            fingerprint(r#"{"a":[1,0,"é/\n"],"b":{"c":null}}"#),
            fingerprint(r#" { "\u0062" : {"c": null}, "a": [1.0, -0e3, "\u00e9\/\u000a"] }"#)
        );
    }

    #[test]
    fn everything_else_does() {
        let values = [
            "[1,2]",
            "[2,1]",
            "[[1],2]",
            "[1,[2]]",
            r#"["1",2]"#,
            "[]",
            "{}",
            "null",
            r#""null""#,
            r#"{"a":1,"b":2}"#,
            r#"{"a":2,"b":1}"#,
            r#"{"a":"b"}"#,
            r#"{"b":"a"}"#,
            r#""\ud800""#,
            r#""\ud801""#,
        ];
        assert_eq!(
            values.map(fingerprint).iter().collect::<std::collections::HashSet<_>>().len(),
            values.len()
        );
    }
}
