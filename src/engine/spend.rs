//! The forms in which engines keep spend.

use serde::{Deserialize, Serialize};

use super::imports::SourceRecord;
use super::position::{Pos, log_of};
use super::record::SessionKey;
use crate::base::{Micros, Text};
use crate::model::{Entry, EntrySpend, HashedMetadata, Header, Lineage};

/// What an error calls it when it is damaged.
pub(crate) const KEPT_SPEND: &str = "a deleted session's spend";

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
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Payer {
    pub id: Text,
    pub cwd: Text,
    pub metadata: HashedMetadata,
    /// When the session was last written.
    pub updated: Micros,
    pub is_imported: bool,
    pub lineage: Option<Lineage>,
}

impl Payer {
    pub fn new(header: &Header, updated: Micros, is_imported: bool, lineage: Option<Lineage>) -> Self {
        let metadata = header.hashed_metadata();
        Self { id: header.id.clone(), cwd: header.cwd.clone(), metadata, updated, is_imported, lineage }
    }
}

/// What a store knows of a deleted session, while its spend is kept or others share its entries.
#[derive(Clone)]
pub(crate) struct DeletedSession {
    pub key: SessionKey,
    /// None once it has been forgotten.
    pub payer: Option<Payer>,
    /// Whether its spend is in tallies of its own, and no longer read from its log.
    pub keeps_spend: bool,
}

/// What is stored in a session's place.
pub(crate) struct Removal {
    pub session: DeletedSession,
    /// Sessions that were deleted before, and whose spend is kept from now on.
    pub others: Vec<DeletedSession>,
    pub tallies: Vec<Group>,
    /// Whether its import sources go.
    pub forgets_sources: bool,
    /// Otherwise, what replaces them.
    pub sources: Vec<SourceRecord>,
}

impl Removal {
    pub fn of(session: DeletedSession) -> Self {
        Self { session, others: Vec::new(), tallies: Vec::new(), forgets_sources: false, sources: Vec::new() }
    }

    /// Whether the tally at this position is to be stored.
    pub fn keeps(&self, pos: Pos) -> bool {
        self.others
            .iter()
            .chain([&self.session])
            .any(|deleted| deleted.keeps_spend && deleted.key == log_of(pos))
    }
}
