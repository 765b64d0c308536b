//! What is going on across a store: unfinished runs, approvals, and responses as they stream. Each call costs what it
//! returns, however many sessions there are, and is one statement however many it is asked about.

use super::record::{SessionKey, SessionRecord};
use crate::base::{Micros, Result, Text};
use crate::model::{Delta, DeltaBatch, List, MetadataFilter, Record, Run, Seq};

/// Orders the lists: when a record came on its list, its session, and the transition that made it.
pub(crate) type ListPlace = (Micros, SessionKey, i64);

pub(crate) struct PendingQuery<'a> {
    pub lists: &'a [List],
    /// The engine may also return sessions that do not match.
    pub metadata: Option<&'a MetadataFilter>,
    pub after: ListPlace,
    pub limit: usize,
}

/// A record that is [on a list](Record::listing), with its session at the same moment.
pub(crate) struct Pending {
    pub session: SessionRecord,
    pub record: Record,
    /// The session's open runs, oldest first, and its `Unfinished`. Each comes with whether its owner or worker is alive.
    pub runs: Vec<(Record, bool)>,
}

/// Names a session from one call to the next, even if a database that has lost it gives its key out again.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct SessionTag {
    pub key: SessionKey,
    pub created: Micros,
}

impl SessionRecord {
    pub fn tag(&self) -> SessionTag {
        SessionTag { key: self.key, created: self.header.created() }
    }
}

/// A session at one moment.
pub(crate) struct News {
    pub count: Seq,
    /// One more than the number of its last transition, or 0.
    pub next_transition: i64,
    /// Whether it has open runs, and none is alive. False unless that was asked.
    pub is_cut_off: bool,
    /// With their numbers, in order.
    pub deltas: Vec<(u32, Delta)>,
}

pub(crate) trait Activity {
    /// By their places, up to each list's [horizon](List::horizon). Those of a damaged or deleted session come as none.
    fn pending(&self, query: &PendingQuery) -> Result<Vec<(ListPlace, Option<Pending>)>>;

    /// Each of these runs, if its session has it.
    fn runs(&self, wanted: &[(SessionKey, Text)]) -> Result<Vec<Option<Run>>>;

    /// Stores each batch whose run is open and whose session is at that edition. A batch may be sent again, and one behind a gap may be dropped.
    /// It waits for no sync, and is no write to the session: it overtakes none.
    fn add_deltas(&self, batches: &[DeltaBatch]) -> Result<()>;

    /// For each session, with its deltas from a number on. None once it is deleted.
    fn news(&self, wanted: &[(SessionTag, u32)], checks_owners: bool) -> Result<Vec<Option<News>>>;
}
