//! What is remembered of a deleted session: the fingerprints and signatures of its entries.

use std::collections::{HashMap, HashSet};

use super::contents::{Content, Contents};
use super::fingerprint::{fingerprint, redacted_fingerprint, signature};
use crate::base::json;
use crate::model::entry::Entry;
use crate::model::header::Header;

pub(crate) struct Tombstone(pub Vec<u64>);

impl Tombstone {
    pub fn new(header: &Header) -> Self {
        Self(vec![of_header(header)])
    }

    pub fn of_file(header: &Header, contents: &Contents) -> Self {
        let hashes =
            contents.entries.iter().flat_map(|entry| [Some(entry.fingerprint), entry.signature]).flatten();
        Self([of_header(header)].into_iter().chain(hashes).collect())
    }

    pub fn push(&mut self, entry: &Entry) {
        self.0.extend(
            [Some(fingerprint(entry)), redacted_fingerprint(entry), signature(entry)].into_iter().flatten(),
        );
    }

    /// Whether a file has nothing that the session lacked. An entry that is there twice must have been there twice.
    pub fn covers(&self, header: &Header, contents: &Contents) -> bool {
        let hashes: HashSet<u64> = self.0.iter().copied().collect();
        let is_known = |entry: &Content| entry.is_conversation() && hashes.contains(&entry.fingerprint);
        if !(contents.entries.iter().any(is_known)
            || (!contents.has_conversation() && hashes.contains(&of_header(header))))
        {
            return false;
        }
        let is_masked =
            |entry: &Content| entry.signature.is_some_and(|signature| hashes.contains(&signature));
        let mut missing: HashMap<u64, i64> = HashMap::new();
        for entry in contents.entries.iter().filter(|entry| !entry.is_made() && !is_masked(entry)) {
            *missing.entry(entry.fingerprint).or_default() += 1;
        }
        for hash in &self.0 {
            missing.entry(*hash).and_modify(|count| *count -= 1);
        }
        missing.values().all(|&count| count <= 0)
    }
}

/// All that tells two sessions with one id apart while they have no messages.
fn of_header(header: &Header) -> u64 {
    json::combine(0, header.created().cast_unsigned())
}
