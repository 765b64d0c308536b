//! When two entries, two sessions or two payments are one.
//!
//! pi and other tools copy, cut, fork and rewrite session files, and give the entries new ids on the way. What
//! they leave alone is each entry's time and content, so identity rests on a *fingerprint* of those two.

mod alignment;
mod contents;
mod fingerprint;
mod lineage;
mod tombstone;
pub(crate) mod versions;
pub(crate) mod written_tail;

pub(crate) use alignment::Alignment;
pub(crate) use contents::{Content, Contents, FROM_LANE, Kind, is_unfinished_response};
pub(crate) use fingerprint::{Fingerprint, fingerprint, is_redacted_form, opening, redacted_fingerprint};
pub(crate) use lineage::{Lineage, Payments};
pub(crate) use tombstone::Tombstone;
