//! The forms in which engines keep spend.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::position::Pos;
use super::record::SessionKey;
use super::sharing::{Holder, Holding};
use crate::base::{Json, Micros, Result, Text};
use crate::model::{Entry, EntrySpend, Header, Lineage, MetadataFilter};

/// Consecutive entries that make one tally.
pub(crate) struct Group {
    pub pos: Pos,
    pub entries: Vec<EntrySpend>,
}

impl Group {
    pub fn all_of(page: &[(Pos, Entry)]) -> Vec<Self> {
        let entries: Vec<&Entry> = page.iter().map(|(_, entry)| entry).collect();
        let mut groups: Vec<Self> = Vec::new();
        for (&(pos, _), next) in page.iter().zip(EntrySpend::of_each(&entries)) {
            match groups.last_mut() {
                Some(group) if group.is_continued_by(pos, &next) => group.entries.push(next),
                _ => groups.push(Self { pos, entries: vec![next] }),
            }
        }
        groups
    }

    fn is_continued_by(&self, pos: Pos, next: &EntrySpend) -> bool {
        usize::try_from(pos - self.pos) == Ok(self.entries.len())
            && self.entries[0].tally.slot() == next.tally.slot()
    }
}

/// Whose a deleted session was.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Payer {
    pub id: Text,
    pub cwd: Text,
    pub metadata: Option<Json>,
    /// When the session was last written.
    pub updated: Micros,
    pub is_imported: bool,
    pub lineage: Option<Lineage>,
}

impl Payer {
    pub fn new(
        header: &Header,
        updated: Micros,
        is_imported: bool,
        lineage: Option<Lineage>,
    ) -> Result<Self> {
        let metadata = header.host_metadata().map(Json::parse).transpose()?;
        Ok(Self { id: header.id.clone(), cwd: header.cwd.clone(), metadata, updated, is_imported, lineage })
    }

    pub fn is_due(&self, filter: &MetadataFilter, idle_since: Option<Micros>) -> bool {
        filter.matches(self.metadata()) && idle_since.is_none_or(|cutoff| self.updated < cutoff)
    }

    pub fn metadata(&self) -> Option<&str> {
        self.metadata.as_ref().map(Json::as_str)
    }

    pub fn holder(&self) -> Holder {
        Holder { id: self.id.clone(), cwd: self.cwd.clone(), is_removed: false }
    }
}

/// Spend, and the session that it is listed under.
pub(crate) struct Charge {
    pub holder: Holder,
    /// The session that `holder` names, which may be a deleted one.
    pub session: SessionKey,
    pub source: SpendSource,
}

impl From<Holding> for Charge {
    fn from(Holding { range, session, holder }: Holding) -> Self {
        Self { holder, session, source: SpendSource::Entries(range) }
    }
}

pub(crate) enum SpendSource {
    Entries(Range<Pos>),
    /// The rows of `kept_spend` for this log.
    Kept(SessionKey),
}
