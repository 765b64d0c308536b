//! Which spend is listed under which session.

use std::collections::{BTreeSet, HashSet};

use super::payers::PayerRow;
use super::{holdings, payers, sessions};
use crate::base::{Result, abort};
use crate::engine::{Charge, EntryMap, Holding, SessionKey, SpendSource};
use crate::model::{MetadataFilter, Seq};
use crate::sqlite::connection::Transaction;
use crate::sqlite::encoding::{Pos, pos};

/// All the spend in the store, once.
pub(crate) fn all(tx: &Transaction) -> Result<Vec<Charge>> {
    let (mut charges, mut kept) = (Vec::new(), HashSet::new());
    for log in payers::candidates(tx, &MetadataFilter::ANY)? {
        if let Some(PayerRow { is_kept: true, payer: Some(payer), .. }) = PayerRow::load(tx, log)? {
            charges.push(Charge { holder: payer.holder(), session: log, source: SpendSource::Kept(log) });
            kept.insert(log);
        }
    }
    let logs: Vec<(SessionKey, Seq)> =
        tx.rows("SELECT key, length FROM logs WHERE length > 0", [], |row| Ok((row.get(0)?, row.get(1)?)))?;
    for (log, length) in logs.into_iter().filter(|(log, _)| !kept.contains(log)) {
        abort::check()?;
        charges.extend(of_log(tx, log, pos(log, length))?.map(Charge::from));
    }
    Ok(charges)
}

/// What the sessions that match have paid, deleted ones too. No session that does not match is named.
pub(crate) fn of(tx: &Transaction, filter: &MetadataFilter) -> Result<Vec<Charge>> {
    let (mut charges, mut matching, mut logs) = (Vec::new(), HashSet::new(), BTreeSet::new());
    for (key, _) in sessions::matching(tx, filter)? {
        matching.insert(key);
        logs.extend(EntryMap::load(tx, key)?.logs);
    }
    // Version 1 kept no record of a deleted session, so there the first fork that has an entry pays for it.
    for log in logs {
        if matching.contains(&log) || PayerRow::load(tx, log)?.is_none() {
            let held = of_log(tx, log, holdings::extent(tx, log)?.end)?;
            charges.extend(held.filter(|first| matching.contains(&first.session)).map(Charge::from));
        }
    }
    for log in payers::candidates(tx, filter)? {
        let Some(PayerRow { is_kept, payer: Some(payer), .. }) = PayerRow::load(tx, log)? else { continue };
        if !filter.matches(payer.metadata()) {
            continue;
        }
        let to_payer = |source| Charge { holder: payer.holder(), session: log, source };
        if is_kept {
            charges.push(to_payer(SpendSource::Kept(log)));
            continue;
        }
        for first in holdings::firsts_of_log(tx, log)? {
            let is_named = matching.contains(&first.session);
            charges.push(if is_named { first.into() } else { to_payer(SpendSource::Entries(first.range)) });
        }
    }
    Ok(charges)
}

/// The first holders of a log's entries, which end at `end`.
fn of_log(tx: &Transaction, log: SessionKey, end: Pos) -> Result<impl Iterator<Item = Holding>> {
    let firsts = holdings::firsts_of_log(tx, log)?.into_iter();
    Ok(firsts.map(move |first| Holding { range: first.range.start..first.range.end.min(end), ..first }))
}
