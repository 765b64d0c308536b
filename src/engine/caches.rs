//! The search index and the tallies of spend. The store fills them when it is asked, so appends never pay for them.

use std::ops::Range;

use super::position::{Pos, checksum};
use super::spend::Group;
use crate::model::Entry;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Cache {
    Words,
    Tallies,
}

impl Cache {
    /// The column, in every engine, that says how far it has come in a log.
    pub fn column(self) -> &'static str {
        if self == Self::Words { "searched" } else { "tallied" }
    }
}

/// For the entries from a position on, a byte of profile and eight of time each. The times may be left out.
pub(crate) type ProfileRow = (Pos, Vec<u8>, Vec<u8>);

/// What a cache is to gain of one log.
#[derive(Default)]
pub(crate) struct Step {
    pub range: Range<Pos>,
    /// How many entries were read there, and the sum of the upper halves of their [checksums](checksum).
    pub count: i64,
    pub digest: i64,
    /// The [tokens](crate::model::Tokenizer::tokens) of each entry that has text.
    pub documents: Vec<(Pos, String)>,
    pub profiles: Vec<ProfileRow>,
    pub tallies: Vec<Group>,
}

impl Step {
    /// Counts entries as read.
    pub fn note(&mut self, page: &[(Pos, Entry)]) {
        for (pos, entry) in page {
            (self.count, self.digest) =
                (self.count + 1, self.digest + (checksum(*pos, &entry.stored()) >> 32));
        }
    }
}
