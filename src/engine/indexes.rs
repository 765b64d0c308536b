//! Questions across all sessions: search and spend. An engine may bring its indexes up to date when asked.
//!
//! An entry that several sessions share is given once, for its *holder*. Among the sessions that pass the
//! filters, that is the one which stored the entry, unless an imported one is older, or else the oldest.

use std::rc::Rc;

use super::record::SessionKey;
use crate::base::{Micros, OnProgress, Result, Text};
use crate::model::{Entry, EntrySpend, Fingerprint, Lineage, MetadataFilter, Query, SearchOptions, Tally};

#[derive(Debug, Clone)]
pub(crate) struct Holder {
    pub id: Text,
    pub cwd: Text,
}

/// An entry that may match a query. The store confirms it, so an engine may offer too many but never too few.
pub(crate) struct Candidate<'a> {
    pub holder: &'a Holder,
    /// Fails as `Corrupt` for a damaged entry.
    pub entry: Result<Entry>,
    /// Higher is better. None if the engine has not ranked it.
    pub score: Option<f64>,
}

pub(crate) trait SearchIndex {
    /// Offers the candidates in the sessions that `options` allow, all from one snapshot: first those with
    /// a score, best first, until `offer` returns false, and then all that have none.
    fn candidates(
        &self,
        query: &Query,
        options: &SearchOptions,
        cwds: Option<&[Text]>,
        on_progress: OnProgress,
        offer: &mut dyn FnMut(Candidate) -> Result<bool>,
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
