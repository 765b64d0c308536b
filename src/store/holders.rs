//! The rule for an entry that several sessions share: it counts once, for its *holder*.
//!
//! Among the sessions in question, that is the one which stored the entry, or else the oldest. But an imported session
//! that is older goes before even the one that stored it, which is then a fork whose file came in first.

use std::collections::BTreeMap;

use crate::engine::position::{gaps, log_of};
use crate::engine::{Holding, SessionKey};

/// For each log, the holder of each of its entries, in the order of the log.
pub(super) fn by_log(holdings: Vec<Holding>) -> BTreeMap<SessionKey, Vec<Holding>> {
    grouped(holdings).into_iter().map(|(log, holdings)| (log, firsts(log, holdings))).collect()
}

pub(super) fn grouped(holdings: Vec<Holding>) -> BTreeMap<SessionKey, Vec<Holding>> {
    let mut logs: BTreeMap<SessionKey, Vec<Holding>> = BTreeMap::new();
    for holding in holdings {
        logs.entry(log_of(holding.range.start)).or_default().push(holding);
    }
    logs
}

/// The holdings of one log, by precedence.
pub(super) fn in_order(log: SessionKey, mut holdings: Vec<Holding>) -> Vec<Holding> {
    let stored = holdings.iter().find(|holding| holding.session == log).map(|own| own.created);
    holdings.sort_by_key(|holding| {
        let is_earlier_import = holding.is_imported && stored.is_some_and(|stored| holding.created < stored);
        (!is_earlier_import, holding.session != log, holding.created, holding.session)
    });
    holdings
}

/// The holder of each entry of one log, in its order.
pub(super) fn firsts(log: SessionKey, holdings: Vec<Holding>) -> Vec<Holding> {
    let mut firsts: Vec<Holding> = Vec::new();
    for holding in in_order(log, holdings) {
        let free = gaps(holding.range.clone(), firsts.iter().map(|first| &first.range));
        firsts.extend(free.into_iter().map(|range| Holding { range, ..holding.clone() }));
        firsts.sort_by_key(|first| first.range.start);
    }
    firsts
}
