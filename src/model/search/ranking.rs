//! Ranks sessions by what their entries have of a question.
//!
//! A session's score is the sum of four parts, in all of which a rare term weighs more:
//!
//! - **Subject**: BM25 over the whole session, so that one which is about the terms beats a long one that has them in passing.
//! - **Passage**: the terms in its best entry and that entry's neighbours.
//! - **Name**: the terms in its name.
//! - **Closeness**: the terms within a few words of each other. It takes reading, so only the best sessions get it.

use std::sync::LazyLock;

use super::profile::Profile;
use crate::base::json::number::float;

/// BM25's usual constants: how soon repeats stop counting, and how much length does.
const SATURATION: f64 = 1.2;
const LENGTH_PENALTY: f64 = 0.75;

/// What a match counts, against 1 for an exact one in a short message.
const LOOSE: f64 = 0.9;
const IN_OUTPUT: f64 = 0.6;
const ABANDONED: f32 = 0.3;
/// In the entry itself, and one and two entries away. A reply often leaves out the words of what it answers.
const BY_DISTANCE: [f64; 3] = [1.0, 0.6, 0.3];

/// In an entry with more words than this, a match counts less.
const SHORT_ENTRY: f64 = 120.0;

/// What the other parts count against the subject.
const PASSAGE: f64 = 0.6;
const NAME: f64 = 1.5;
const CLOSENESS: f64 = 0.15;

pub(crate) const HITS_PER_SESSION: usize = 3;

/// An engine's number for an entry. Neighbours in a session have consecutive ones.
pub(crate) type Place = i64;

/// That an entry has a term. There may be millions, so it is small, and has its weight worked out.
#[derive(Clone, Copy)]
pub(crate) struct Sighting {
    pub place: Place,
    strength: f32,
    term: u8,
    is_exact: bool,
    is_abandoned: bool,
}

impl Sighting {
    /// A question has far fewer than 256 terms.
    #[expect(clippy::cast_possible_truncation, reason = "the term fits, and the strength needs no precision")]
    pub fn new(place: Place, term: usize, is_exact: bool, profile: Profile) -> Self {
        static STRENGTHS: LazyLock<Vec<f32>> =
            LazyLock::new(|| (0..=u8::MAX).map(|byte| strength(Profile(byte)) as f32).collect());
        Self {
            place,
            strength: STRENGTHS[usize::from(profile.0)],
            term: term as u8,
            is_exact,
            is_abandoned: false,
        }
    }

    /// For an entry that is off its session's current branch.
    pub fn abandon(&mut self) {
        (self.is_abandoned, self.strength) = (true, self.strength * ABANDONED);
    }

    pub fn is_abandoned(self) -> bool {
        self.is_abandoned
    }

    fn term(self) -> usize {
        self.term.into()
    }
}

/// What a session has of a question.
#[derive(Default)]
pub(crate) struct Evidence {
    pub sightings: Vec<Sighting>,
    /// For each term, none if the session's name lacks it, and otherwise whether it matches exactly.
    pub in_name: Vec<Option<bool>>,
    pub words: f64,
}

impl Evidence {
    pub fn is_named(&self) -> bool {
        self.in_name.iter().any(Option::is_some)
    }
}

pub(crate) struct Scored {
    /// An index into the evidence.
    pub session: usize,
    pub score: f64,
    /// Whether any term matches exactly.
    pub has_exact: bool,
    /// Its best entries and their scores, best first.
    pub best: Vec<(Place, f64)>,
}

pub(crate) struct Ranking {
    /// For each term, how rare it is among entries and among sessions.
    pub entry_weights: Vec<f64>,
    session_weights: Vec<f64>,
    average_words: f64,
}

impl Ranking {
    /// `sessions` and `entries` are how many there are to search. It puts the sightings in order.
    pub fn new(evidence: &mut [Evidence], terms: usize, sessions: usize, entries: usize) -> Self {
        let (mut in_entries, mut in_sessions) = (vec![0; terms], vec![0; terms]);
        for Evidence { sightings, in_name, .. } in &mut *evidence {
            // They come term by term, exact ones first, and the sort keeps that order within an entry.
            sightings.sort_by_key(|sighting| sighting.place);
            sightings.dedup_by_key(|sighting| (sighting.place, sighting.term));
            let mut is_present: Vec<bool> =
                (0..terms).map(|term| in_name.get(term).is_some_and(Option::is_some)).collect();
            for sighting in sightings {
                in_entries[sighting.term()] += 1;
                is_present[sighting.term()] = true;
            }
            in_sessions
                .iter_mut()
                .zip(is_present)
                .for_each(|(count, is_present)| *count += usize::from(is_present));
        }
        let rarity = |all: usize| {
            move |&some: &usize| (1.0 + (float(all.saturating_sub(some)) + 0.5) / (float(some) + 0.5)).ln()
        };
        Self {
            entry_weights: in_entries.iter().map(rarity(entries)).collect(),
            session_weights: in_sessions.iter().map(rarity(sessions)).collect(),
            average_words: (evidence.iter().map(|session| session.words).sum::<f64>()
                / float(evidence.len()))
            .max(1.0),
        }
    }

    /// All but the closeness.
    pub fn score(&self, session: usize, evidence: &Evidence) -> Scored {
        let (passage, best) = self.passages(&evidence.sightings);
        let named = evidence.in_name.iter().enumerate().filter_map(|(term, found)| {
            Some(quality((*found)?) * (self.session_weights[term] + PASSAGE * self.entry_weights[term]))
        });
        let has_exact = evidence.sightings.iter().any(|sighting| sighting.is_exact)
            || evidence.in_name.contains(&Some(true));
        Scored {
            session,
            score: self.subject(evidence) + PASSAGE * passage + NAME * named.sum::<f64>(),
            has_exact,
            best,
        }
    }

    /// What an entry's closeness adds to its score, and the best of them to its session's.
    pub fn bonus(closeness: f64, profile: Profile) -> f64 {
        CLOSENESS * closeness * if profile.is_output() { IN_OUTPUT } else { 1.0 }
    }

    fn subject(&self, evidence: &Evidence) -> f64 {
        let mut counts_by_term = vec![(0.0, false); self.session_weights.len()];
        for sighting in &evidence.sightings {
            let (count, is_exact) = &mut counts_by_term[sighting.term()];
            *count += f64::from(sighting.strength);
            *is_exact |= sighting.is_exact;
        }
        let length = 1.0 - LENGTH_PENALTY + LENGTH_PENALTY * evidence.words / self.average_words;
        let saturated = |count: f64| count * (SATURATION + 1.0) / (count + SATURATION * length);
        let terms = counts_by_term.iter().zip(&self.session_weights);
        terms.map(|(&(count, is_exact), weight)| weight * quality(is_exact) * saturated(count)).sum()
    }

    /// The score of the best passage, and the best entries. One of those is on the current branch, if any is.
    fn passages(&self, sightings: &[Sighting]) -> (f64, Vec<(Place, f64)>) {
        let reach = Place::try_from(BY_DISTANCE.len()).unwrap_or_default();
        let (mut from, mut by_term) = (0, vec![0.0_f64; self.entry_weights.len()]);
        let (mut best, mut best_current) = (Vec::<(Place, f64)>::new(), None::<(Place, f64)>);
        for of_entry in sightings.chunk_by(|left, right| left.place == right.place) {
            let (place, mut score) = (of_entry[0].place, 0.0);
            from += sightings[from..].iter().take_while(|near| near.place <= place - reach).count();
            let passage = sightings[from..].iter().take_while(|near| near.place < place + reach);
            for near in passage.clone() {
                let nearness = BY_DISTANCE[usize::try_from(near.place.abs_diff(place)).unwrap_or_default()];
                by_term[near.term()] =
                    by_term[near.term()].max(nearness * quality(near.is_exact) * f64::from(near.strength));
            }
            for near in passage {
                score += std::mem::take(&mut by_term[near.term()]) * self.entry_weights[near.term()];
            }
            if !of_entry[0].is_abandoned && best_current.is_none_or(|(_, better)| score > better) {
                best_current = Some((place, score));
            }
            if best.get(HITS_PER_SESSION - 1).is_none_or(|(_, last)| score > *last) {
                best.insert(best.partition_point(|(_, better)| *better >= score), (place, score));
                best.truncate(HITS_PER_SESSION);
            }
        }
        if let Some(current) = best_current.filter(|current| !best.contains(current)) {
            best.pop();
            best.push(current);
        }
        (best.first().map_or(0.0, |(_, score)| *score), best)
    }
}

fn quality(is_exact: bool) -> f64 {
    if is_exact { 1.0 } else { LOOSE }
}

/// How much it says that an entry has a word. A file's whole text has most.
fn strength(profile: Profile) -> f64 {
    (SHORT_ENTRY / profile.words().max(SHORT_ENTRY)).sqrt().sqrt()
        * if profile.is_output() { IN_OUTPUT } else { 1.0 }
}
