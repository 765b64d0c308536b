//! The messages in which an export for the `pi` command writes out a compaction's retained tail.
//!
//! They lie just before the compaction, and their ids are derived from its own.

use xxhash_rust::xxh3::xxh3_64;

use crate::base::Text;
use crate::model::entry::Entry;

pub(crate) fn derived_id(source: &Text, index: usize) -> Text {
    format!("{:016x}", xxh3_64(format!("{} {index}", source.escaped()).as_bytes())).into()
}

/// How many entries are copies for `compaction`, given the ids of those before it, the nearest first.
pub(crate) fn length<'a>(compaction: &Entry, before: impl Iterator<Item = &'a Text>) -> usize {
    let first = compaction.retained_tail().and_then(|_| compaction.first_kept_id());
    let Some(first) = first.filter(|first| *first == derived_id(compaction.id(), 0)) else { return 0 };
    before.take_while(|id| has_derived_form(id)).position(|id| *id == first).map_or(0, |index| index + 1)
}

/// Whether an id may be a copy's. Only the compaction further on can tell.
pub(crate) fn has_derived_form(id: &Text) -> bool {
    id.escaped().len() == 16
}
