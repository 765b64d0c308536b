//! Where an entry is stored. A *log* is the entries that one session stored itself, in append order.

use std::ops::Range;

use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::record::SessionKey;
use crate::model::Seq;

/// A session's key and a seq in one number, so that the entries of its log are neighbours in a table.
pub(crate) type Pos = i64;

pub(crate) fn pos(log: SessionKey, seq: Seq) -> Pos {
    (log << 32) | Pos::from(seq)
}

pub(crate) fn log_of(pos: Pos) -> SessionKey {
    pos >> 32
}

pub(crate) fn seq_of(pos: Pos) -> Seq {
    Seq::try_from(pos & 0xFFFF_FFFF).unwrap_or(Seq::MAX)
}

/// Every position that a log can have.
pub(crate) fn whole(log: SessionKey) -> Range<Pos> {
    pos(log, 0)..pos(log, Seq::MAX)
}

/// Of an entry's stored text at a position. It is part of the format on PostgreSQL.
pub(crate) fn checksum(pos: Pos, text: &[u8]) -> i64 {
    xxh3_64_with_seed(text, pos.cast_unsigned()).cast_signed()
}

/// A length or count as a database takes it.
pub(crate) fn int(size: usize) -> i64 {
    i64::try_from(size).unwrap_or(i64::MAX)
}

/// The parts of `range` outside `taken`, which is sorted by start.
pub(crate) fn gaps<'a>(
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
