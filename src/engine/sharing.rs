//! Where each of a session's entries is stored, and which sessions have the entries of a log.
//!
//! A fork stores no entry again: it shares ranges of other sessions' logs. Every entry outside those is in the session's
//! own log. The map of a visible session changes only along with its edition.

use std::collections::BTreeSet;
use std::ops::Range;

use super::position::{Pos, gaps, log_of, pos, seq_of};
use super::record::{SessionKey, SessionRecord};
use crate::base::{Micros, Text};
use crate::model::Seq;

/// A session's `length` entries from `seq` on are stored side by side from `pos` on.
#[derive(Debug, Clone, Copy)]
pub(crate) struct SharedRange {
    pub seq: Seq,
    pub length: Seq,
    pub pos: Pos,
}

#[derive(Debug, Clone)]
pub(crate) struct EntryMap {
    pub key: SessionKey,
    /// In the order of `seq`.
    pub shared: Vec<SharedRange>,
    /// The session's own log and those that it shares from.
    pub logs: BTreeSet<SessionKey>,
}

impl EntryMap {
    pub fn own(key: SessionKey) -> Self {
        Self { key, shared: Vec::new(), logs: [key].into() }
    }

    pub fn share(&mut self, range: SharedRange) {
        range.add_to(&mut self.shared);
        self.logs.insert(log_of(range.pos));
    }

    /// The map once the entries at `seqs`, which rise, are in the session's own log.
    pub fn without(&self, seqs: &[Seq]) -> Self {
        let taken: Vec<Range<Pos>> = seqs.iter().map(|&seq| seq.into()..Pos::from(seq) + 1).collect();
        let mut map = Self::own(self.key);
        for range in &self.shared {
            let start = Pos::from(range.seq);
            for kept in gaps(start..start + Pos::from(range.length), &taken) {
                let (seq, length) = (seq_of(kept.start), seq_of(kept.end - kept.start));
                map.share(SharedRange { seq, length, pos: range.pos + (kept.start - start) });
            }
        }
        map
    }

    /// The longest range of entries from `seq` that lie side by side.
    pub fn range_at(&self, seq: Seq) -> SharedRange {
        let next = self.shared.partition_point(|range| range.seq <= seq);
        match self.shared[..next].last() {
            Some(range) if seq - range.seq < range.length => SharedRange {
                seq,
                length: range.length - (seq - range.seq),
                pos: range.pos + Pos::from(seq - range.seq),
            },
            _ => SharedRange {
                seq,
                length: self.shared.get(next).map_or(Seq::MAX, |range| range.seq) - seq,
                pos: pos(self.key, seq),
            },
        }
    }

    /// Where the entries at `seqs` are stored.
    pub fn ranges(&self, seqs: Range<Seq>) -> impl Iterator<Item = SharedRange> {
        let from = move |seq| {
            let range = (seq < seqs.end).then(|| self.range_at(seq))?;
            Some(SharedRange { length: range.length.min(seqs.end - seq), ..range })
        };
        std::iter::successors(from(seqs.start), move |range| from(range.seq + range.length))
    }

    pub fn seq_at(&self, pos: Pos) -> Option<Seq> {
        if log_of(pos) == self.key {
            return Some(seq_of(pos));
        }
        self.shared
            .iter()
            .find(|range| range.positions().contains(&pos))
            .map(|range| range.seq + seq_of(pos - range.pos))
    }
}

impl SharedRange {
    /// Appends it, or lengthens the last of `ranges` by it.
    pub fn add_to(self, ranges: &mut Vec<Self>) {
        match ranges.last_mut() {
            Some(last)
                if last.seq.checked_add(last.length) == Some(self.seq)
                    && last.positions().end == self.pos =>
            {
                last.length = last.length.saturating_add(self.length);
            }
            _ => ranges.push(self),
        }
    }

    pub fn positions(&self) -> Range<Pos> {
        self.pos..self.pos.saturating_add(self.length.into())
    }
}

/// Entries that a visible session has.
#[derive(Debug, Clone)]
pub(crate) struct Holding {
    pub range: Range<Pos>,
    pub session: SessionKey,
    pub holder: Holder,
    /// When the session was made, by its header.
    pub created: Micros,
    /// Whether it has taken anything from a file.
    pub is_imported: bool,
}

#[derive(Debug, Clone)]
pub(crate) struct Holder {
    pub id: Text,
    pub cwd: Text,
    pub is_removed: bool,
}

impl From<SessionRecord> for Holder {
    fn from(SessionRecord { header, is_removed, .. }: SessionRecord) -> Self {
        Self { id: header.id, cwd: header.cwd, is_removed }
    }
}
