//! What copying a store needs beyond the sessions themselves.

use super::record::{SessionKey, SessionRef};
use super::sharing::EntryMap;
use super::spend::Payer;
use crate::base::Result;
use crate::model::EntrySpend;

/// Where a session's entries came from.
pub(crate) struct Provenance {
    pub map: EntryMap,
    /// As it was published with.
    pub parent_alias: Option<String>,
}

/// A deleted session whose spend is kept, or whose entries others share.
pub(crate) struct DeletedSession {
    pub key: SessionKey,
    /// None once it has been forgotten.
    pub payer: Option<Payer>,
}

pub(crate) trait Transfer {
    /// None if the session has been deleted.
    fn provenance(&self, session: SessionKey) -> Result<Option<Provenance>>;

    /// By key.
    fn deleted_sessions(&self) -> Result<Vec<DeletedSession>>;

    /// The entries of each tally that was kept of a deleted session.
    fn kept_spend(&self, session: SessionKey) -> Result<Vec<Vec<EntrySpend>>>;

    /// Deletes a session as if it had been `payer`'s, and had `kept` as its kept spend.
    fn delete_as(&self, session: &SessionRef, payer: Option<Payer>, kept: Vec<Vec<EntrySpend>>)
    -> Result<()>;
}
