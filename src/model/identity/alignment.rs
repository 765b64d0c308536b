//! Pairs the entries of a file with those of a stored session.

use std::collections::HashMap;

use super::contents::{Content, Contents, Kind};
use super::fingerprint::Fingerprint;

pub(crate) struct Alignment<'a> {
    pub file: &'a Contents,
    pub stored: &'a Contents,
    /// For each entry of the file, the stored one that it is.
    pub pairs: Vec<Option<usize>>,
    /// For each entry of the file, whether a tool has changed its content since it was stored.
    pub is_edited: Vec<bool>,
    is_taken: Vec<bool>,
}

impl<'a> Alignment<'a> {
    pub fn new(file: &'a Contents, stored: &'a Contents) -> Self {
        let (pairs, is_edited) = (vec![None; file.entries.len()], vec![false; file.entries.len()]);
        let mut alignment =
            Self { file, stored, pairs, is_edited, is_taken: vec![false; stored.entries.len()] };
        alignment.pair_by_id();
        alignment.pair_edited_payments();
        alignment.pair_edited_parents();
        alignment.pair_by_content();
        alignment
    }

    /// Whether the two have a message in common that also follows the same one, or opens both. In the very file
    /// that the session came from, one with a signature may follow a masked one.
    pub fn is_one_conversation(&self, is_same_file: bool) -> bool {
        self.file.entries.iter().enumerate().any(|(at, entry)| {
            let follows_masked = entry.follows.is_some_and(|before| self.is_edited[before]);
            let is_intact = entry.is_conversation()
                && !self.is_edited[at]
                && (!follows_masked || (is_same_file && entry.signature.is_some()));
            is_intact && self.pairs[at].is_some_and(|stored| self.follow_alike(entry, stored))
        })
    }

    /// Whether the first messages differ, and may have the same id by chance rather than because one was masked.
    pub fn opens_differently(&self) -> bool {
        self.file
            .entries
            .iter()
            .position(Content::is_conversation)
            .is_some_and(|first| self.is_edited[first] && self.file.entries[first].signature.is_none())
    }

    /// The stored entries that the file lacks.
    pub fn only_stored(&self) -> impl Iterator<Item = &Content> {
        self.stored
            .entries
            .iter()
            .zip(&self.is_taken)
            .filter(|(_, is_taken)| !**is_taken)
            .map(|(entry, _)| entry)
    }

    /// The places of the stored entries that the file has as they are.
    pub fn intact(&self) -> impl Iterator<Item = usize> {
        self.pairs.iter().zip(&self.is_edited).filter_map(|(pair, is_edited)| pair.filter(|_| !is_edited))
    }

    fn pair(&mut self, at: usize, stored: usize) {
        (self.pairs[at], self.is_taken[stored]) = (Some(stored), true);
    }

    fn pair_by_id(&mut self) {
        for (at, entry) in self.file.entries.iter().enumerate() {
            let same_id = self.stored.find(&entry.id);
            if let Some(stored) =
                same_id.filter(|&stored| self.stored.entries[stored].fingerprint == entry.fingerprint)
            {
                self.pair(at, stored);
            }
        }
    }

    /// A response with a stored one's signature is that response, and must not be paid for again.
    fn pair_edited_payments(&mut self) {
        for (at, entry) in self
            .file
            .entries
            .iter()
            .enumerate()
            .filter(|(_, entry)| entry.is_paid && entry.signature.is_some())
        {
            let same_id = self.stored.find(&entry.id).filter(|_| self.pairs[at].is_none());
            if let Some(stored) =
                same_id.filter(|&stored| self.stored.entries[stored].signature == entry.signature)
            {
                self.pair(at, stored);
                self.is_edited[at] = true;
            }
        }
    }

    /// An entry with a stored one's id, time and child is that entry, masked or shortened. A name is meant to change.
    fn pair_edited_parents(&mut self) {
        for at in (0..self.pairs.len()).rev() {
            let stored_parent = self.pairs[at].and_then(|stored| self.stored.entries[stored].parent);
            let Some((parent, stored)) = self.file.entries[at].parent.zip(stored_parent) else { continue };
            let (now, before) = (&self.file.entries[parent], &self.stored.entries[stored]);
            if self.pairs[parent].is_none()
                && now.id == before.id
                && now.time == before.time
                && now.kind != Kind::Name
            {
                self.pair(parent, stored);
                self.is_edited[parent] = true;
            }
        }
    }

    fn pair_by_content(&mut self) {
        // The free entries, the earliest last, and for a fingerprint that only one of them has, that one.
        let mut by_place: HashMap<(Fingerprint, Option<usize>), Vec<usize>> = HashMap::new();
        let mut unique: HashMap<Fingerprint, Option<usize>> = HashMap::new();
        for (stored, entry) in
            self.stored.entries.iter().enumerate().rev().filter(|(at, _)| !self.is_taken[*at])
        {
            by_place.entry((entry.fingerprint, entry.follows)).or_default().push(stored);
            unique.entry(entry.fingerprint).and_modify(|only| *only = None).or_insert(Some(stored));
        }
        for (at, entry) in self.file.entries.iter().enumerate() {
            if self.pairs[at].is_some() {
                continue;
            }
            let place = entry.follows.map_or(Some(None), |before| self.pairs[before].map(Some));
            let in_place = place.and_then(|place| by_place.get_mut(&(entry.fingerprint, place))?.pop());
            // One side may have lost the line before. If each has a line of its own there, they are two branches.
            let after_gap = || {
                let stored = (*unique.get(&entry.fingerprint)?)?;
                let has_own_line =
                    self.stored.entries[stored].follows.is_some_and(|before| !self.is_taken[before]);
                (place.is_some() == has_own_line).then_some(stored)
            };
            if let Some(stored) = in_place.or_else(after_gap).filter(|&stored| !self.is_taken[stored]) {
                self.pair(at, stored);
            }
        }
    }

    fn follow_alike(&self, entry: &Content, stored: usize) -> bool {
        entry.follows.map(|before| self.pairs[before]) == self.stored.entries[stored].follows.map(Some)
    }
}
