//! Which entries a search covers, and for which session each is found.

use std::collections::BTreeMap;

use foldhash::HashMap;

use crate::base::Result;
use crate::engine::{Holder, SearchScope, SessionKey, TakeSightings};
use crate::sqlite::connection::Transaction;
use crate::sqlite::encoding::{Pos, log_of, whole};
use crate::sqlite::tables::{EntryMap, Holding, Profiles, holdings, sessions};

/// The logs that a scope's sessions have entries in, with their holders in the order of precedence.
pub(super) type Logs = BTreeMap<SessionKey, Vec<Holding>>;

/// None for a scope that has no metadata filter, where any log may matter.
pub(super) fn filtered_logs(tx: &Transaction, scope: &SearchScope) -> Result<Option<Logs>> {
    let Some(filter) = scope.metadata.filter(|filter| !filter.is_empty()) else { return Ok(None) };
    let mut logs = Logs::new();
    for (session, holder) in
        sessions::matching(tx, filter)?.into_iter().filter(|(_, holder)| passes(scope, holder))
    {
        let holding = |range| Holding { range, session, holder: holder.clone() };
        logs.entry(session).or_default().insert(0, holding(whole(session)));
        for shared in EntryMap::load(tx, session)?.shared {
            logs.entry(log_of(shared.pos)).or_default().push(holding(shared.positions()));
        }
    }
    Ok(Some(logs))
}

#[derive(Default)]
struct Log {
    /// Each entry's first holder in the scope.
    firsts: Vec<Holding>,
    profiles: Profiles,
}

pub(super) struct Coverage<'a> {
    tx: &'a Transaction<'a>,
    scope: &'a SearchScope<'a>,
    pub filtered: Option<Logs>,
    /// Whether the index is in use, and with it the profiles.
    has_index: bool,
    loaded: HashMap<SessionKey, Log>,
    words: HashMap<SessionKey, f64>,
}

impl<'a> Coverage<'a> {
    pub fn new(tx: &'a Transaction, scope: &'a SearchScope, has_index: bool) -> Result<Self> {
        let filtered = filtered_logs(tx, scope)?;
        Ok(Self { tx, scope, filtered, has_index, loaded: HashMap::default(), words: HashMap::default() })
    }

    /// None for an entry outside the scope.
    pub fn holder_of(&mut self, pos: Pos) -> Result<Option<&Holding>> {
        let (period, Log { firsts, profiles }) = (self.scope.period.as_ref(), self.log(log_of(pos))?);
        let holding = firsts.get(firsts.partition_point(|first| first.range.end <= pos));
        Ok(holding.filter(|first| first.range.contains(&pos) && profiles.may_lie_in(pos, period)))
    }

    /// Gives those of one log's entries that are in the scope, by holder. `entries` are in rising order.
    pub fn sort_out(&mut self, entries: &[Pos], take: TakeSightings) -> Result<()> {
        let (period, Log { firsts, profiles }) = (self.scope.period.as_ref(), self.log(log_of(entries[0]))?);
        for Holding { range, session, .. } in firsts {
            let [from, to] = [range.start, range.end].map(|edge| entries.partition_point(|&pos| pos < edge));
            let held = entries[from..to.max(from)].iter().filter(|&&pos| profiles.may_lie_in(pos, period));
            take(*session, &held.map(|&pos| (pos, profiles.get(pos))).collect::<Vec<_>>());
        }
        Ok(())
    }

    fn log(&mut self, key: SessionKey) -> Result<&Log> {
        if !self.loaded.contains_key(&key) {
            let log = self.load(key)?;
            self.loaded.insert(key, log);
        }
        Ok(&self.loaded[&key])
    }

    /// Of the session's entries in the logs that have been asked about.
    pub fn words_of(&self, session: SessionKey) -> f64 {
        self.words.get(&session).copied().unwrap_or_default()
    }

    fn load(&mut self, key: SessionKey) -> Result<Log> {
        let mut all = match &self.filtered {
            Some(logs) => logs.get(&key).cloned().unwrap_or_default(),
            None => holdings::of_log(self.tx, key)?,
        };
        all.retain(|holding| passes(self.scope, &holding.holder));
        let mut log = Log { firsts: holdings::firsts(all), ..Log::default() };
        if self.has_index && !log.firsts.is_empty() {
            log.profiles = Profiles::load(self.tx, key, self.scope.period.is_some())?;
        }
        for first in &log.firsts {
            *self.words.entry(first.session).or_default() += log.profiles.words_in(&first.range);
        }
        Ok(log)
    }
}

fn passes(scope: &SearchScope, holder: &Holder) -> bool {
    scope.cwds.as_ref().is_none_or(|cwds| cwds.contains(&holder.cwd))
        && scope.session_id.is_none_or(|id| *id == holder.id)
}
