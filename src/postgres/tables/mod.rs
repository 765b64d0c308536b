//! The rows of each table. Reads run at once, and writes are added to a batch.

pub(crate) mod copies;
pub(crate) mod derived;
pub(crate) mod documents;
pub(crate) mod encoding;
pub(crate) mod entries;
pub(crate) mod host_values;
pub(crate) mod items;
pub(crate) mod journal;
pub(crate) mod logs;
pub(crate) mod progress;
pub(crate) mod redactions;
pub(crate) mod sessions;
pub(crate) mod sources;
pub(crate) mod tallies;
