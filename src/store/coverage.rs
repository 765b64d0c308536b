//! Which entries a search covers, and what the index knows of each without reading it.

use std::collections::BTreeMap;
use std::ops::Range;

use foldhash::HashMap;

use super::holders;
use crate::base::{Micros, Text};
use crate::engine::position::{Pos, log_of, seq_of};
use crate::engine::{Holder, Holding, ProfileRow, SessionKey};
use crate::model::{MetadataFilter, Profile};

/// Where to search. No removed session is in it.
pub(crate) struct SearchScope<'a> {
    /// Only in the sessions of these directories.
    pub cwds: Option<Vec<Text>>,
    pub session_id: Option<&'a Text>,
    pub metadata: Option<&'a MetadataFilter>,
    /// Only in the entries of this time.
    pub period: Option<Range<Micros>>,
    /// Only in the entries of these roles. With none, in all but system messages.
    pub roles: Option<&'a [Text]>,
    /// Also in what pi keeps from the model.
    pub includes_hidden: bool,
}

/// Hears of some entries of a session.
pub(crate) type TakeSightings<'a> = &'a mut dyn FnMut(SessionKey, &[(Pos, Profile)]);

impl SearchScope<'_> {
    pub fn admits(&self, holder: &Holder) -> bool {
        !holder.is_removed
            && self.cwds.as_ref().is_none_or(|cwds| cwds.contains(&holder.cwd))
            && self.session_id.is_none_or(|id| *id == holder.id)
    }

    pub fn admits_role(&self, role: &Text) -> bool {
        self.roles.map_or(role.escaped() != "system", |roles| roles.contains(role))
    }

    /// False only if the entry is known to lie outside, without reading it.
    fn may_admit(&self, profiles: &Profiles, pos: Pos) -> bool {
        profiles.may_lie_in(pos, self.period.as_ref())
            && match profiles.get(pos) {
                Profile::SYSTEM => self.admits_role(&"system".into()),
                Profile::EXCLUDED => self.includes_hidden,
                _ => true,
            }
    }
}

/// The logs that a search has met.
pub(crate) struct Coverage<'a> {
    pub scope: &'a SearchScope<'a>,
    /// For each, every entry's first holder in the scope.
    logs: HashMap<SessionKey, (Vec<Holding>, Profiles)>,
    words: HashMap<SessionKey, f64>,
    /// All the holdings of the logs that several sessions have entries of.
    shared: BTreeMap<SessionKey, Vec<Holding>>,
}

impl<'a> Coverage<'a> {
    pub fn new(scope: &'a SearchScope) -> Self {
        Self { scope, logs: HashMap::default(), words: HashMap::default(), shared: BTreeMap::new() }
    }

    pub fn knows(&self, log: SessionKey) -> bool {
        self.logs.contains_key(&log)
    }

    pub fn has_holder_in(&self, log: SessionKey) -> bool {
        self.logs.get(&log).is_some_and(|(firsts, _)| !firsts.is_empty())
    }

    pub fn add(&mut self, log: SessionKey, holdings: Vec<Holding>, rows: Vec<ProfileRow>) {
        if holdings.len() > 1 {
            self.shared.insert(log, holdings.clone());
        }
        let (firsts, profiles) = (holders::firsts(log, holdings), Profiles { rows });
        for first in &firsts {
            *self.words.entry(first.session).or_default() += profiles.words_in(&first.range);
        }
        self.logs.insert(log, (firsts, profiles));
    }

    /// Each range that a holder may share, with all the holdings of its log. Older logs come first.
    pub fn shared(&self) -> impl Iterator<Item = (&Holding, &[Holding])> {
        self.shared.iter().flat_map(|(log, all)| self.logs[log].0.iter().map(|first| (first, all.as_slice())))
    }

    /// None for an entry outside the scope.
    pub fn holder_of(&self, pos: Pos) -> Option<&Holding> {
        let (firsts, profiles) = self.logs.get(&log_of(pos))?;
        let holding = firsts.get(firsts.partition_point(|first| first.range.end <= pos));
        holding.filter(|first| first.range.contains(&pos) && self.scope.may_admit(profiles, pos))
    }

    /// Gives those of the entries that are in the scope, by holder. They are in rising order.
    pub fn sort_out(&self, entries: &[Pos], take: TakeSightings) {
        for entries in entries.chunk_by(|&left, &right| log_of(left) == log_of(right)) {
            let Some((firsts, profiles)) = self.logs.get(&log_of(entries[0])) else { continue };
            for Holding { range, session, .. } in firsts {
                let [from, to] =
                    [range.start, range.end].map(|edge| entries.partition_point(|&pos| pos < edge));
                let held =
                    entries[from..to.max(from)].iter().filter(|&&pos| self.scope.may_admit(profiles, pos));
                take(*session, &held.map(|&pos| (pos, profiles.get(pos))).collect::<Vec<_>>());
            }
        }
    }

    /// Of the session's entries in the logs that are known.
    pub fn words_of(&self, session: SessionKey) -> f64 {
        self.words.get(&session).copied().unwrap_or_default()
    }
}

struct Profiles {
    /// Those of one log, in its order.
    rows: Vec<ProfileRow>,
}

impl Profiles {
    fn get(&self, pos: Pos) -> Profile {
        self.row_of(pos)
            .and_then(|(at, profiles, _)| profiles.get(at).copied())
            .map_or(Profile::TYPICAL, Profile)
    }

    /// False only if the entry's time is known to lie outside.
    fn may_lie_in(&self, pos: Pos, period: Option<&Range<Micros>>) -> bool {
        let time = || {
            self.row_of(pos)
                .and_then(|(at, _, times)| times.as_chunks().0.get(at).copied())
                .map(Micros::from_le_bytes)
        };
        period.is_none_or(|period| time().is_none_or(|time| period.contains(&time)))
    }

    /// The row that may have an entry, and the entry's index there.
    fn row_of(&self, pos: Pos) -> Option<(usize, &[u8], &[u8])> {
        let (start, profiles, times) =
            self.rows[..self.rows.partition_point(|(start, ..)| *start <= pos)].last()?;
        Some((seq_of(pos - start) as usize, profiles, times))
    }

    /// About how many words the entries in `range` have.
    fn words_in(&self, range: &Range<Pos>) -> f64 {
        let within = |(start, profiles, _): &(Pos, Vec<u8>, _)| {
            let [from, to] = [range.start, range.end]
                .map(|pos| usize::try_from(pos - start).unwrap_or(0).min(profiles.len()));
            profiles[from..to.max(from)].iter().map(|&profile| Profile(profile).words()).sum::<f64>()
        };
        self.rows.iter().map(within).sum()
    }
}
