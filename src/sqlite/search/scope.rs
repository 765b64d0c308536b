//! Which entries a search covers, and for which session each is found.

use std::collections::BTreeMap;

use foldhash::HashMap;

use crate::base::Result;
use crate::engine::{Holder, SearchScope, SessionKey};
use crate::model::Profile;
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

    /// An entry's holder and profile, if it is in the scope.
    pub fn of(&mut self, pos: Pos) -> Result<Option<(&Holding, Profile)>> {
        let key = log_of(pos);
        if !self.loaded.contains_key(&key) {
            let log = self.load(key)?;
            self.loaded.insert(key, log);
        }
        let log = &self.loaded[&key];
        let (profile, time) = log.profiles.get(pos);
        let is_in_period =
            self.scope.period.as_ref().zip(time).is_none_or(|(period, time)| period.contains(&time));
        Ok(holder_of(&log.firsts, pos).filter(|_| is_in_period).map(|holding| (holding, profile)))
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

fn holder_of(firsts: &[Holding], pos: Pos) -> Option<&Holding> {
    firsts
        .get(firsts.partition_point(|first| first.range.end <= pos))
        .filter(|first| first.range.contains(&pos))
}

fn passes(scope: &SearchScope, holder: &Holder) -> bool {
    scope.cwds.as_ref().is_none_or(|cwds| cwds.contains(&holder.cwd))
        && scope.session_id.is_none_or(|id| *id == holder.id)
}
