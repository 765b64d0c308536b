//! Which entries a search with a metadata filter covers.

use std::collections::BTreeMap;

use crate::base::Result;
use crate::engine::{EntryMap, Holding, SearchScope, SessionKey};
use crate::sqlite::connection::Transaction;
use crate::sqlite::encoding::{log_of, whole};
use crate::sqlite::tables::sessions;

/// The logs that a scope's sessions have entries in, with their holders in the order of precedence.
pub(super) type Logs = BTreeMap<SessionKey, Vec<Holding>>;

/// None for a scope that has no metadata filter, where any log may matter.
pub(super) fn filtered_logs(tx: &Transaction, scope: &SearchScope) -> Result<Option<Logs>> {
    let Some(filter) = scope.metadata else { return Ok(None) };
    let mut logs = Logs::new();
    for (session, holder) in
        sessions::matching(tx, filter)?.into_iter().filter(|(_, holder)| scope.admits(holder))
    {
        let holding = |range| Holding { range, session, holder: holder.clone() };
        logs.entry(session).or_default().insert(0, holding(whole(session)));
        for shared in EntryMap::load(tx, session)?.shared {
            logs.entry(log_of(shared.pos)).or_default().push(holding(shared.positions()));
        }
    }
    Ok(Some(logs))
}
