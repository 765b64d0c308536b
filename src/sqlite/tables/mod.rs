//! The rows of each table, read and written within a transaction that the caller holds.

pub(crate) mod chunks;
pub(crate) mod copies;
pub(crate) mod deltas;
pub(crate) mod derived;
mod entry_map;
mod heads;
pub(crate) mod holdings;
pub(crate) mod host_values;
pub(crate) mod items;
mod journal;
mod journal_blocks;
mod journal_revision;
pub(crate) mod kept_spend;
pub(crate) mod metadata_terms;
pub(crate) mod payers;
pub(crate) mod progress;
pub(crate) mod redactions;
pub(crate) mod rewrites;
pub(crate) mod search_erasure;
pub(crate) mod search_index;
pub(crate) mod sessions;
pub(crate) mod sources;
pub(crate) mod tallies;
pub(crate) mod tombstones;
pub(crate) mod unreadable;
pub(crate) mod waiters;

pub(crate) use chunks::{ANY_KIND, BLOCK_BYTES, Block, Chunk, PAGE_BYTES};
pub(crate) use heads::{Head, IdHash, id_hash, index_id};
pub(crate) use journal::JournalRows;
pub(crate) use journal_blocks::JournalBlock;
pub(crate) use kept_spend::KeptTally;
pub(crate) use sessions::{SESSION_COLUMNS, SessionRow};
