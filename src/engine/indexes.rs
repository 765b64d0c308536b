//! Questions across all sessions: search and spend. An engine may bring its indexes up to date when asked.
//!
//! An entry that several sessions share is given once, for its *holder*. Among the sessions that pass the
//! filters, that is the one which stored the entry, or else the oldest.

use std::ops::Range;

use crate::base::{Micros, OnProgress, Result, Text};
use crate::model::{Entry, MetadataFilter, Query, SearchOptions, Tally};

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
        on_progress: OnProgress,
        offer: &mut dyn FnMut(Candidate) -> Result<bool>,
    ) -> Result<()>;
}

pub(crate) trait SpendIndex {
    /// Gives tallies that cover every entry in `period` once, all from one snapshot. Each lies wholly inside
    /// the period or wholly outside it. Fails if it has to read a damaged entry.
    ///
    /// Kept spend is given for the deleted session. `metadata` is matched against the session that paid for an
    /// entry, which is the one that stored it, deleted or not; the time taken depends only on those that match.
    fn tallies(
        &self,
        period: &Range<Micros>,
        metadata: Option<&MetadataFilter>,
        on_progress: OnProgress,
        take: &mut dyn FnMut(&Holder, Tally),
    ) -> Result<()>;

    /// Removes the kept spend and the metadata of the deleted sessions that match, and were idle since then.
    /// What forks still share of them is from then on nobody's under a filter.
    fn forget_payers(&self, metadata: &MetadataFilter, idle_since: Option<Micros>) -> Result<()>;
}
