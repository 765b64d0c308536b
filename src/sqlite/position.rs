//! Where an entry is stored.

use std::ops::Range;

use crate::entry::Seq;

/// A session's row, and its log's. Never reused.
pub(super) type Key = i64;

/// A log's key and a seq in one number, so that a log's entries are neighbours in a table.
pub(super) type Pos = i64;

pub(super) fn pos(log: Key, seq: Seq) -> Pos {
    (log << 32) | Pos::from(seq)
}

pub(super) fn log_of(pos: Pos) -> Key {
    pos >> 32
}

pub(super) fn seq_of(pos: Pos) -> Seq {
    Seq::try_from(pos & 0xFFFF_FFFF).unwrap_or(Seq::MAX)
}

pub(super) fn whole(log: Key) -> Range<Pos> {
    pos(log, 0)..pos(log, Seq::MAX)
}

/// A length or count as SQLite takes it.
pub(super) fn int(size: usize) -> i64 {
    i64::try_from(size).unwrap_or(i64::MAX)
}

/// The parts of `range` outside `taken`, which is sorted by start.
pub(super) fn gaps<'a>(
    range: Range<Pos>,
    taken: impl IntoIterator<Item = &'a Range<Pos>>,
) -> Vec<Range<Pos>> {
    let (mut gaps, mut from) = (Vec::new(), range.start);
    for part in taken.into_iter().cloned().chain(std::iter::once(range.end..range.end)) {
        gaps.extend(Some(from..part.start.min(range.end)).filter(|gap| !gap.is_empty()));
        from = from.max(part.end);
    }
    gaps
}
