//! Finds the whole records on a damaged line.

use std::ops::Range;

use serde::de::IgnoredAny;

use super::version_4;
use crate::base::Object;

/// Bounds the search, which torn, deeply nested JSON would make quadratic.
const SCANS_PER_BYTE: usize = 64;

pub(super) fn whole_records(line: &[u8], is_version_4: bool) -> Vec<Range<usize>> {
    let mut records: Vec<Range<usize>> = Vec::new();
    let mut budget = line.len().saturating_mul(SCANS_PER_BYTE).max(1 << 20);
    let mut from = 0;
    while let Some(start) = memchr::memchr(b'{', &line[from..]).map(|offset| from + offset) {
        let mut values = serde_json::Deserializer::from_slice(&line[start..]).into_iter::<IgnoredAny>();
        if let Some(Err(error)) = values.next() {
            let scanned = error.column();
            budget = budget.saturating_sub(scanned);
            // A record that follows a torn string has its first two bytes read as that string's end.
            from = start + if budget > 0 { 1 } else { scanned.saturating_sub(3).max(1) };
            continue;
        }
        from = start + values.byte_offset().max(1);
        let since_last = &line[records.last().map_or(0, |last| last.end)..start];
        let stands_alone = is_padding(since_last) && !is_closed_by(&line[from..]);
        if stands_alone
            || looks_like_record(&line[start..from], is_nested(since_last, &line[from..]), is_version_4)
        {
            records.push(start..from);
        }
    }
    records
}

/// Space, or the byte order mark that joining two files leaves.
pub(super) fn is_padding(bytes: &[u8]) -> bool {
    matches!(bytes.trim_ascii(), b"" | b"\xEF\xBB\xBF")
}

fn is_closed_by(after: &[u8]) -> bool {
    matches!(after.trim_ascii_start().first(), Some(b']' | b'}'))
}

/// An entry quoted inside the data of a torn one is no entry of this session.
fn is_nested(before: &[u8], after: &[u8]) -> bool {
    matches!(before.trim_ascii_end().last(), Some(b':' | b'[' | b','))
        && (is_closed_by(after) || after.trim_ascii_start().starts_with(b","))
}

/// A record of version 4 rightly lies in an array.
fn looks_like_record(bytes: &[u8], is_nested: bool, is_version_4: bool) -> bool {
    Object::parse(String::from_utf8_lossy(bytes)).is_ok_and(|object| {
        (is_version_4 && version_4::is_record(&object))
            || (!is_nested && object.text("type").is_some() && object.text("timestamp").is_some())
    })
}
