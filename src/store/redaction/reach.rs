//! The rule for an entry that several sessions share: a redaction in the one that stored it reaches them all, and any other
//! reaches only the sessions that it was asked for.

use std::collections::{BTreeMap, BTreeSet};

use crate::base::Result;
use crate::engine::position::{Pos, log_of};
use crate::engine::{Holding, SessionKey, Survey, Which};
use crate::store::holders;

/// The sessions that have some logs' entries, by precedence.
pub(super) struct Reach(BTreeMap<SessionKey, Vec<Holding>>);

/// The sessions that have one entry.
pub(super) struct Sides<'a> {
    pub redacted: Vec<&'a Holding>,
    pub spared: Vec<&'a Holding>,
}

impl Reach {
    pub fn of(survey: &dyn Survey, positions: &[Pos]) -> Result<Self> {
        let logs = Vec::from_iter(positions.iter().copied().map(log_of).collect::<BTreeSet<_>>());
        let by_log = holders::grouped(survey.holdings(Which::Logs(&logs))?);
        Ok(Self(by_log.into_iter().map(|(log, holdings)| (log, holders::in_order(log, holdings))).collect()))
    }

    pub fn sides(&self, pos: Pos, targets: &BTreeSet<SessionKey>) -> Sides<'_> {
        let of_log = self.0.get(&log_of(pos)).into_iter().flatten();
        let all: Vec<&Holding> = of_log.filter(|holding| holding.range.contains(&pos)).collect();
        // Once the session with the log is deleted, those that are left are all forks.
        let storer = all.first().filter(|_| all.iter().any(|holding| holding.session == log_of(pos)));
        let reaches_all = storer.is_some_and(|storer| targets.contains(&storer.session));
        let (redacted, spared) =
            all.into_iter().partition(|holding| reaches_all || targets.contains(&holding.session));
        Sides { redacted, spared }
    }
}

/// The logs that these sessions have entries in.
pub(super) fn logs_of(survey: &dyn Survey, sessions: &BTreeSet<SessionKey>) -> Result<Vec<SessionKey>> {
    let mut logs = BTreeSet::new();
    for &key in sessions {
        if let Some(found) = survey.provenance(key)? {
            logs.extend(found.map?.logs);
        }
    }
    Ok(Vec::from_iter(logs))
}
