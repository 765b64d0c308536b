//! How values are spelt in columns.

mod checksummed;
mod fingerprints;
mod position;
mod text;

pub(crate) use checksummed::{Checksummed, checksum, seed};
pub(crate) use fingerprints::Fingerprints;
pub(crate) use position::{Pos, gaps, int, log_of, pos, seq_of, whole};
