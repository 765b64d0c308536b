//! Facts about many sessions at once, from which the store works out searches, spend and what a delete keeps.

use std::ops::Range;

use super::caches::{Cache, ProfileRow};
use super::position::Pos;
use super::record::{SessionKey, SessionRecord};
use super::session::Snapshot;
use super::sharing::{EntryMap, Holding};
use super::spend::DeletedSession;
use crate::base::{Micros, Result, Text};
use crate::model::{Clause, Entry, EntrySpend, Fingerprint, MetadataFilter, Tally};

/// Whether a survey's answers must fit together.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Consistency {
    OneMoment,
    /// Each may be of another moment, which lets an engine ask again after a lost connection. It is for a few short reads.
    Loose,
}

#[derive(Clone, Copy)]
pub(crate) enum Which<'a> {
    All,
    /// Those of these logs.
    Logs(&'a [SessionKey]),
    /// Those of the sessions that match. The time taken depends on no other session.
    Matching(&'a MetadataFilter),
}

impl Which<'_> {
    /// For an engine whose index of metadata finds too many.
    pub fn admits(self, deleted: &DeletedSession) -> bool {
        let Self::Matching(filter) = self else { return true };
        deleted.payer.as_ref().is_some_and(|payer| filter.matches_hashed(&payer.metadata))
    }
}

/// Where to look in the search index. An engine may find more than lies there, but never less.
#[derive(Clone, Copy, Default)]
pub(crate) struct Within<'a> {
    /// In rising order. Unless matches are ranked, the time taken depends on no other log.
    pub logs: Option<&'a [SessionKey]>,
    /// In what the sessions of these directories have.
    pub cwds: Option<&'a [Text]>,
    pub session_id: Option<&'a Text>,
}

/// Where a visible session came from.
pub(crate) struct Provenance {
    pub record: SessionRecord,
    pub map: Result<EntryMap>,
    /// As it was published with.
    pub parent_alias: Option<String>,
    /// Its id in the files that it was imported from, if there are any.
    pub origin: Option<Text>,
    /// When it was last written.
    pub updated: Micros,
}

/// Each of these returns whether to go on.
pub(crate) type TakeEntry<'a> = &'a mut dyn FnMut(Pos, Result<Entry>) -> Result<bool>;
pub(crate) type TakeScores<'a> = &'a mut dyn FnMut(&[(Pos, f64)]) -> Result<bool>;

/// Where a log may have [copies](crate::model::redaction::copies) of something.
#[derive(Default)]
pub(crate) struct Copies {
    pub indexed: Vec<Pos>,
    /// What an earlier format stored, which had no such index.
    pub unindexed: Vec<Range<Pos>>,
}

pub(crate) trait Survey {
    /// The ranges that visible sessions have, in any order: each one's own log, and what it shares. With a filter,
    /// damaged sessions are left out.
    fn holdings(&self, which: Which) -> Result<Vec<Holding>>;

    /// By key. A session that was deleted in a SQLite store of version 1 is not among them.
    fn deleted(&self, which: Which) -> Result<Vec<DeletedSession>>;

    /// Those of these sessions that are visible, in any order.
    fn visible(&self, sessions: &[SessionKey]) -> Result<Vec<SessionKey>>;

    /// None unless the session is visible.
    fn provenance(&self, session: SessionKey) -> Result<Option<Provenance>>;

    /// Fails as `Corrupt` if the session is damaged or not visible.
    fn session(
        &self,
        session: SessionKey,
        work: &mut dyn FnMut(&mut dyn Snapshot, &EntryMap) -> Result<()>,
    ) -> Result<()>;

    /// A few megabytes of what a log has in `range`, passing over holes. Shortens `range` by as much. A page ends
    /// before damage, so a failure is always about the entry that `range` then starts with.
    fn next_page(&self, range: &mut Range<Pos>) -> Result<Vec<(Pos, Entry)>>;

    /// In the order given. One that is damaged or missing comes as `Corrupt`.
    fn each_entry(&self, positions: &[Pos], take: TakeEntry) -> Result<()>;

    /// Where these logs may have copies with one of the keys. An entry that is named may have been cleared away.
    fn copies(&self, logs: &[SessionKey], keys: &[u32]) -> Result<Copies>;

    /// What a cache lacks of these logs, or of all, by log.
    fn behind(&self, cache: Cache, logs: Option<&[SessionKey]>) -> Result<Vec<Range<Pos>>>;

    /// Up to `limit` indexed entries that have every clause, in rising order.
    fn matches(&self, clauses: &[Clause], within: Within, limit: usize) -> Result<Vec<Pos>>;

    /// All such entries with their BM25 in the whole store, as many at a time as are best read together. The best come
    /// first, and of equal ones the later.
    fn ranked(&self, clauses: &[Clause], within: Within, take: TakeScores) -> Result<()>;

    /// In rising order, if the logs are.
    fn profiles(&self, logs: &[SessionKey], with_times: bool) -> Result<Vec<ProfileRow>>;

    /// The cached tallies that start in these ranges, or the kept ones, in any order. A damaged one is none.
    fn tallies(&self, ranges: &[Range<Pos>], are_kept: bool) -> Result<Vec<(Pos, Option<Tally>)>>;

    /// Of the entries of a cached tally. None if they are damaged.
    fn fingerprints(&self, tally: Pos) -> Result<Option<Vec<Fingerprint>>>;

    /// The entries of each kept tally that starts in `range`, in order.
    fn kept(&self, range: Range<Pos>) -> Result<Vec<Vec<EntrySpend>>>;
}
