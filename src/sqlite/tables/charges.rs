//! Which spend is listed under which session.

use std::collections::{BTreeSet, HashSet};
use std::ops::Range;

use super::entry_map::EntryMap;
use super::holdings::Holding;
use super::payers::PayerRow;
use super::{holdings, payers, sessions};
use crate::base::{Result, abort};
use crate::engine::{Holder, SessionKey};
use crate::model::{MetadataFilter, Seq};
use crate::sqlite::connection::Transaction;
use crate::sqlite::encoding::{Pos, pos};

pub(crate) struct Charge {
    pub holder: Holder,
    pub source: SpendSource,
}

pub(crate) enum SpendSource {
    Entries(Range<Pos>),
    /// The rows of `kept_spend` for this log.
    Kept(SessionKey),
}

/// All the spend in the store, once.
pub(crate) fn all(tx: &Transaction) -> Result<Vec<Charge>> {
    let (mut charges, mut kept) = (Vec::new(), HashSet::new());
    for log in payers::candidates(tx, &MetadataFilter::default())? {
        if let Some(PayerRow { is_kept: true, payer: Some(payer), .. }) = PayerRow::load(tx, log)? {
            charges.push(Charge { holder: payer.holder(), source: SpendSource::Kept(log) });
            kept.insert(log);
        }
    }
    let logs: Vec<(SessionKey, Seq)> =
        tx.rows("SELECT key, length FROM logs WHERE length > 0", [], |row| Ok((row.get(0)?, row.get(1)?)))?;
    for (log, length) in logs.into_iter().filter(|(log, _)| !kept.contains(log)) {
        abort::check()?;
        charges.extend(holdings::firsts_of_log(tx, log)?.into_iter().map(
            |Holding { range, holder, .. }| Charge {
                holder,
                source: SpendSource::Entries(range.start..range.end.min(pos(log, length))),
            },
        ));
    }
    Ok(charges)
}

/// What the sessions that match have paid, deleted ones too. No session that does not match is named.
pub(crate) fn of(tx: &Transaction, filter: &MetadataFilter) -> Result<Vec<Charge>> {
    let (mut charges, mut matching, mut lenders) = (Vec::new(), HashSet::new(), BTreeSet::new());
    for (key, holder) in sessions::matching(tx, filter)? {
        charges.push(Charge { holder, source: SpendSource::Entries(holdings::extent(tx, key)?) });
        matching.insert(key);
        lenders.extend(EntryMap::load(tx, key)?.logs.into_iter().filter(|&log| log != key));
    }
    for log in payers::candidates(tx, filter)? {
        let Some(PayerRow { is_kept, payer: Some(payer), .. }) = PayerRow::load(tx, log)? else { continue };
        if !filter.matches(payer.metadata()) {
            continue;
        }
        if is_kept {
            charges.push(Charge { holder: payer.holder(), source: SpendSource::Kept(log) });
            continue;
        }
        for Holding { range, session, holder } in holdings::firsts_of_log(tx, log)? {
            let holder = if matching.contains(&session) { holder } else { payer.holder() };
            charges.push(Charge { holder, source: SpendSource::Entries(range) });
        }
    }
    // Version 1 kept no record of a deleted session, so there the first fork that has an entry pays for it.
    for log in lenders {
        if !sessions::is_visible(tx, log)? && PayerRow::load(tx, log)?.is_none() {
            let held = holdings::firsts_of_log(tx, log)?
                .into_iter()
                .filter(|first| matching.contains(&first.session));
            charges.extend(
                held.map(|first| Charge { holder: first.holder, source: SpendSource::Entries(first.range) }),
            );
        }
    }
    Ok(charges)
}
