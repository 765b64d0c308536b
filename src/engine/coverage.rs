//! What a search index keeps of entries, and for which session of a scope each is found.

use std::ops::Range;

use foldhash::HashMap;

use super::indexes::{SearchScope, TakeSightings};
use super::position::{Pos, log_of, seq_of};
use super::record::SessionKey;
use super::sharing::{Holder, Holding, firsts};
use crate::base::{Micros, Text};
use crate::model::{Document, Entry, Profile, Tokenizer};

/// For the entries from a position on, a byte of profile and eight of time each. The times may be left out.
pub(crate) type ProfileRow = (Pos, Vec<u8>, Vec<u8>);

pub(crate) struct IndexedPage {
    /// The tokens of each entry that has text.
    pub documents: Vec<(Pos, String)>,
    pub profiles: Vec<ProfileRow>,
}

impl IndexedPage {
    pub fn of(tokenizer: &mut Tokenizer, page: &[(Pos, Entry)]) -> Self {
        let (mut documents, mut rows) = (Vec::new(), Vec::new());
        for neighbours in page.chunk_by(|(left, _), (right, _)| left + 1 == *right) {
            let (mut profiles, mut times) = (Vec::new(), Vec::new());
            for (pos, entry) in neighbours {
                let profile = Document::of(entry).map(|document| {
                    let (tokens, profile) = tokenizer.tokens(&document);
                    documents.push((*pos, tokens));
                    profile
                });
                profiles.push(profile.unwrap_or_default().0);
                times.extend(entry.time().unwrap_or_default().to_le_bytes());
            }
            rows.push((neighbours[0].0, profiles, times));
        }
        Self { documents, profiles: rows }
    }
}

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
}

impl<'a> Coverage<'a> {
    pub fn new(scope: &'a SearchScope) -> Self {
        Self { scope, logs: HashMap::default(), words: HashMap::default() }
    }

    pub fn knows(&self, log: SessionKey) -> bool {
        self.logs.contains_key(&log)
    }

    /// `holdings` are those that the scope admits, in the order of precedence.
    pub fn add(&mut self, log: SessionKey, holdings: Vec<Holding>, rows: Vec<ProfileRow>) {
        let (firsts, profiles) = (firsts(holdings), Profiles { rows });
        for first in &firsts {
            *self.words.entry(first.session).or_default() += profiles.words_in(&first.range);
        }
        self.logs.insert(log, (firsts, profiles));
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
