//! The SQLite engine. Every SQL statement and every rusqlite type stays in this folder.
//!
//! The files here implement the engine's traits on `Database`. Each folder uses only those after it:
//! `upkeep`, `tables`, `connection`, `encoding`.
//!
//! The migrations describe each table. What follows is part of the format too.
//!
//! # Entries
//!
//! A session's *log* lies in `chunks`, under `pos = log << 32 | seq`. An append stores the entry's JSON as given, as a
//! loose chunk. *Packing* replaces runs of about 256 KiB with one zstd frame: in the background once a session has 4
//! MiB loose or has been idle for a day, and for everything in `optimize`. Imports are packed from the start.
//!
//! A fork copies no entry. Its rows in `loans` name the ranges of other logs that it shares, so a log can outlive its
//! session. While it does, or its spend is kept, `payers` has the session's id, its directory and hashes of its
//! metadata (from version 2, the metadata itself). Version 1 had no such rows, so there a deleted session's entries
//! count for the oldest fork.
//!
//! # Erasure
//!
//! A redaction rewrites the chunk, and gives each session that has the entry a new `edition`. If some of them are to
//! keep the old text, one side gets a version in its own log, and a gap in its `loans`.
//!
//! - A redacted entry's JSON follows a `~` and its former fingerprint in 16 hexadecimal digits, so its file is still
//!   recognised. The mark is `=` if its spend counts in another version, or someone else has paid for it.
//! - `formerMetadata` in the header has hashes of redacted members, which filters still match.
//! - Every connection has `secure_delete` on. The words of a few entries leave the index's pages one by one, with the
//!   page keys that were cut from them. For many entries the index is merged, and for most of them it is emptied.
//!   Last, the write-ahead log is truncated.
//! - The facts `erased`, `unmerged` and `unscrubbed` say what of that is still to do after a kill. A backup has the
//!   fact `backup` until it is first written.
//!
//! # Journal
//!
//! Packing also moves transitions, up to 512 at a time, into `journal_blocks`, with the records that they finished.
//! Those keep only their key in `records`. Where a tool's result has exactly the members of its entry, the block names
//! that entry instead, so damage to the entry costs the journal that result too.
//!
//! # Derived state
//!
//! - `logs.head` has the count, leaf, totals, name, settings and last ids, and changes with every append. A branch or
//!   an edit makes some of its `hints` unknown, until the next list or search reads that branch.
//! - `entry_ids` gets 32-bit hashes of ids every 64 appends, and `metadata_terms` 64-bit ones with the header. A hit
//!   in either is confirmed by reading.
//! - `marks` has the settings wherever they differ from those of the entry before.
//! - `search`, `search_profiles` and `spend` are filled when a search or report asks.
//!
//! # Encodings
//!
//! - Checksums are XXH3, seeded with the row's key. A *sealed* value is `encoding/checksummed.rs`'s, and a large
//!   journal value is a zstd frame of that.
//! - An imported file below the database's folder is recorded by its path from there, with `/`.
//! - Fingerprints come from `model/identity/fingerprint.rs`, and the tokens in `search` from
//!   `model/search/tokenizer.rs`. A change to the tokens, or another version of the stemmer or of `any_ascii`, needs a
//!   migration that empties the index.
//! - An entry that is too large for the index has only the tokens of its role and `§§§`, and a profile of 0. That
//!   limit can change without a migration, since either kind of row is right for any entry.

mod activity;
mod catalog;
mod commit;
mod connection;
mod draft;
mod encoding;
mod imports;
mod open;
mod rewrite;
mod session;
mod snapshot;
mod survey;
mod tables;
mod upkeep;

pub(crate) use connection::database_file::is_database;
#[cfg(feature = "node")]
pub(crate) use connection::pool::close_idle_connections;
pub(crate) use open::{create_single, open};
