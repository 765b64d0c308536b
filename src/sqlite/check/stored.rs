//! A session's derived state as the database has it, to compare with a rebuild.

use std::collections::HashSet;

use crate::entry::Seq;
use crate::sqlite::catalog::{self, Listing};
use crate::sqlite::derived;
use crate::sqlite::head::{Head, IdHash, index_id};
use crate::sqlite::layout::Layout;
use crate::sqlite::position::{Key, seq_of, whole};
use crate::sqlite::tx::Tx;
use crate::state::Derived;
use crate::{Result, json, time};

type IndexedId = (Key, IdHash, Seq);

pub(super) struct Stored {
    listing: Listing,
    pub layout: Layout,
    pub count: Seq,
    /// None if any of it is damaged.
    derived: Option<(Derived, HashSet<IndexedId>)>,
}

impl Stored {
    pub fn load(tx: &Tx, key: Key) -> Result<Option<Self>> {
        let Some(listing) = Listing::by_key(tx, key)? else { return Ok(None) };
        let layout = listing.layout(tx)?;
        let head = Head::load(tx, &listing.identity());
        // Of several witnesses the highest counts, so that a lost entry is reported and never forgotten.
        let logged = tx.value::<Seq>("SELECT length FROM logs WHERE key = ?1", [key]).unwrap_or_default();
        let count = head
            .as_ref()
            .map_or(logged.unwrap_or_default(), |head| head.state.count)
            .max(entries_present(tx, &layout)?);
        let derived = head.and_then(|head| {
            let mut ids: HashSet<IndexedId> = head.recent().map(|(hash, seq)| (key, hash, seq)).collect();
            for &log in &layout.logs {
                ids.extend(tx.rows("SELECT hash, seq FROM entry_ids WHERE log = ?1", [log], |row| {
                    Ok((log, row.get(0)?, row.get(1)?))
                })?);
            }
            Ok((derived::load(tx, key, head.state)?, ids))
        });
        Ok(Some(Self { listing, layout, count, derived: derived.ok().filter(|_| logged == Some(count)) }))
    }

    pub fn agrees_with(&self, rebuilt: &Derived, ids: &[IndexedId]) -> bool {
        self.derived.as_ref().is_some_and(|(stored, indexed)| {
            // As text, so that a total of NaN equals itself.
            json::encode(&stored.state) == json::encode(&rebuilt.state)
                && (&stored.labels, &stored.marks) == (&rebuilt.labels, &rebuilt.marks)
                && ids.iter().all(|id| indexed.contains(id))
        })
    }

    /// False if the session has changed since it was read.
    pub fn replace(&self, tx: &Tx, rebuilt: &Derived, ids: &[IndexedId]) -> Result<bool> {
        let (key, range) = (self.listing.key, whole(self.listing.key));
        if !catalog::is_visible(tx, key)? || entries_present(tx, &self.layout)? != self.count {
            return Ok(false);
        }
        tx.run("DELETE FROM labels WHERE session = ?1", [key])?;
        tx.run("DELETE FROM marks WHERE pos >= ?1 AND pos < ?2", [range.start, range.end])?;
        let mut write_next = derived::writer(key, rebuilt);
        while write_next(tx)? {}
        ids.iter().try_for_each(|&(log, hash, seq)| index_id(tx, log, (hash, seq)))?;
        Head::reset(tx, &self.listing.identity(), rebuilt.state.clone(), time::now()).map(|()| true)
    }
}

fn entries_present(tx: &Tx, layout: &Layout) -> Result<Seq> {
    const SQL: &str = "SELECT pos + count FROM chunks WHERE pos >= ?1 AND pos < ?2 ORDER BY pos DESC LIMIT 1";
    let own = tx.value(SQL, [whole(layout.key).start, whole(layout.key).end])?.map_or(0, seq_of);
    Ok(own.max(layout.loans.last().map_or(0, |loan| loan.seq.saturating_add(loan.length))))
}
