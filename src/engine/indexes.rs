//! Questions across all sessions: search and spend. An engine may bring its indexes up to date when asked.
//!
//! An entry that several sessions share is given once, for its *holder*. Among the sessions that pass the
//! filters, that is the one which stored the entry, unless an imported one is older, or else the oldest.

use std::ops::Range;
use std::rc::Rc;

use super::record::SessionKey;
use super::session::Snapshot;
use super::sharing::{EntryMap, Holder};
use crate::base::{Micros, OnProgress, Result, Text};
use crate::model::{Clause, Entry, EntrySpend, Fingerprint, Lineage, MetadataFilter, Place, Profile, Tally};

/// Up to so many logs and matches together, a search with a metadata filter leaves its candidates unranked.
pub(crate) const MAX_UNRANKED: usize = 10_000;

/// Where to search. No removed session is in it.
pub(crate) struct SearchScope<'a> {
    /// Only in the sessions of these directories.
    pub cwds: Option<Vec<Text>>,
    pub session_id: Option<&'a Text>,
    /// The time taken depends only on the sessions that match.
    pub metadata: Option<&'a MetadataFilter>,
    /// Only in the entries of this time.
    pub period: Option<Range<Micros>>,
    /// Only in the entries of these roles. With none, in all but system messages.
    pub roles: Option<&'a [Text]>,
    /// Also in what pi keeps from the model.
    pub includes_hidden: bool,
}

/// An entry that may match. The store confirms it, so an engine may offer too many but never too few.
pub(crate) struct Candidate<'a> {
    pub place: Place,
    pub session: SessionKey,
    pub holder: &'a Holder,
    /// Fails as `Corrupt` for a damaged entry.
    pub entry: Result<Entry>,
    /// Higher is better, and above 0. None if the engine has not ranked it.
    pub score: Option<f64>,
}

/// Hears of some entries of a session.
pub(crate) type TakeSightings<'a> = &'a mut dyn FnMut(SessionKey, &[(Place, Profile)]);

/// The entries in a scope at one moment. An index holds the [tokens](crate::model::Tokenizer::tokens) of each.
pub(crate) trait SearchSnapshot {
    /// Offers the indexed entries that have every clause: either with a score, best first, until `offer` returns
    /// false, or all of them with none.
    fn candidates(
        &mut self,
        clauses: &[Clause],
        offer: &mut dyn FnMut(Candidate) -> Result<bool>,
    ) -> Result<()>;

    /// Gives every indexed entry that has every clause, several of a session at a time, without reading any.
    fn sightings(&mut self, clauses: &[Clause], take: TakeSightings) -> Result<()>;

    /// Offers all the entries that the index lacks, because the store is read-only or they follow damage.
    fn unindexed(&mut self, offer: &mut dyn FnMut(Candidate) -> Result<()>) -> Result<()>;

    /// About how many words the index has of a session in which something was sighted.
    fn words_of(&self, session: SessionKey) -> f64;

    fn entry(&self, place: Place) -> Result<Entry>;
}

/// The sessions at the moment of a [`SearchSnapshot`].
pub(crate) trait SessionReader {
    /// Fails as `Corrupt` if the session is damaged.
    fn read(
        &self,
        session: SessionKey,
        work: &mut dyn FnMut(&mut dyn Snapshot, &EntryMap) -> Result<()>,
    ) -> Result<()>;
}

pub(crate) trait SearchIndex {
    fn read_index(
        &self,
        scope: &SearchScope,
        on_progress: OnProgress,
        work: &mut dyn FnMut(&mut dyn SearchSnapshot, &dyn SessionReader) -> Result<()>,
    ) -> Result<()>;
}

/// A tally, and whose it is.
pub(crate) struct Item {
    pub holder: Rc<Holder>,
    /// The session that it is counted for, which may be a deleted one.
    pub session: SessionKey,
    pub tally: Tally,
}

/// The store's spend at one moment. Every stored entry is in one item, and the methods take an item's index.
pub(crate) trait SpendSnapshot {
    /// Those of one session are in append order.
    fn items(&self) -> &[Item];

    /// Of each of the item's entries. It is much quicker than [`SpendSnapshot::entries`].
    fn fingerprints(&self, item: usize) -> Result<Vec<Fingerprint>>;

    fn entries(&self, item: usize) -> Result<Vec<EntrySpend>>;

    /// Whether the item's session has taken anything from a file.
    fn is_imported(&self, item: usize) -> Result<bool>;

    /// Of the item's session. None if it is damaged.
    fn lineage(&self, item: usize) -> Result<Option<Lineage>>;
}

pub(crate) trait SpendIndex {
    /// Runs `work` on the spend of the store. Fails if it has to read a damaged entry.
    ///
    /// Kept spend is given for the deleted session. `metadata` is matched against the session that paid for an
    /// entry, which is the one that stored it, deleted or not; the time taken depends only on those that match.
    fn read_spend(
        &self,
        metadata: Option<&MetadataFilter>,
        on_progress: OnProgress,
        work: &mut dyn FnMut(&dyn SpendSnapshot) -> Result<()>,
    ) -> Result<()>;

    /// Removes the kept spend and the metadata of the deleted sessions that match, and were idle since then.
    /// What forks still share of them is from then on nobody's under a filter.
    fn forget_payers(&self, metadata: &MetadataFilter, idle_since: Option<Micros>) -> Result<()>;
}
