//! Gathers which entries of each session have the terms of a search.
//!
//! An entry counts for its [holder](super::holders). It also counts for the latest few forks that have gone on from it, since
//! that is where the work may have been finished.

use std::collections::BTreeMap;

use foldhash::HashMap;

use super::coverage::SearchScope;
use super::screen::{Screen, lies_in};
use super::search::offer_unindexed;
use super::walk::Walk;
use crate::base::{Result, Text, abort, unless_damaged};
use crate::engine::{Holding, ListedSession, SessionKey};
use crate::model::{Clause, Document, Evidence, Profile, Sighting, role_clause};

/// More would crowd other conversations out of the results.
const MAX_HEIRS: usize = 3;

/// For each term, none if a document lacks it, and otherwise whether it matches exactly. Then the document's number of words.
pub(super) type Reader<'r> = &'r mut dyn FnMut(&Document) -> (Vec<Option<bool>>, usize);

pub(super) struct Gatherer<'a> {
    pub scope: &'a SearchScope<'a>,
    /// Those in the scope, newest activity first. Elsewhere a session is an index into these.
    pub sessions: &'a [ListedSession],
    pub screen: Screen<'a>,
    /// The session that asks.
    pub current: Option<usize>,
    by_key: HashMap<SessionKey, usize>,
}

impl<'a> Gatherer<'a> {
    pub fn new(
        scope: &'a SearchScope,
        sessions: &'a [ListedSession],
        mut screen: Screen<'a>,
        current: Option<&Text>,
    ) -> Self {
        for listed in sessions {
            screen.note_hints(listed.record.key, &listed.state.hints);
        }
        let by_key = sessions.iter().map(|listed| listed.record.key).zip(0..).collect();
        let current =
            current.and_then(|id| sessions.iter().position(|listed| listed.record.header.id == *id));
        Self { scope, sessions, screen, current, by_key }
    }

    /// Each term has the clause for its exact matches and that for its loose ones. `read` is for what the index lacks.
    pub fn gather(
        &mut self,
        index: &mut Walk,
        terms: Vec<[Clause; 2]>,
        read: Reader,
    ) -> Result<Vec<Evidence>> {
        let mut evidence: Vec<Evidence> = self.sessions.iter().map(|_| Evidence::default()).collect();
        for (term, clauses) in terms.into_iter().enumerate() {
            for (clause, is_exact) in
                clauses.into_iter().zip([true, false]).filter(|(clause, _)| !clause.is_empty())
            {
                let clauses: Vec<_> = [clause].into_iter().chain(self.scope.roles.map(role_clause)).collect();
                index.sightings(&clauses, &mut |key, entries| {
                    if let Some(&session) = self.by_key.get(&key) {
                        let seen = entries
                            .iter()
                            .map(|&(place, profile)| Sighting::new(place, term, is_exact, profile));
                        evidence[session].sightings.extend(seen);
                    }
                })?;
            }
        }
        self.add_unindexed(index, &mut evidence, read)?;
        for (listed, evidence) in self.sessions.iter().zip(&mut evidence) {
            evidence.words += index.coverage.words_of(listed.record.key);
        }
        self.pass_on_to_forks(index, &mut evidence);
        for (session, evidence) in
            evidence.iter_mut().enumerate().filter(|(_, found)| !found.sightings.is_empty())
        {
            self.sift(session, &mut evidence.sightings)?;
        }
        Ok(evidence)
    }

    fn add_unindexed(&mut self, index: &mut Walk, evidence: &mut [Evidence], read: Reader) -> Result<()> {
        offer_unindexed(index, self.scope.roles, &mut |candidate| {
            abort::check()?;
            if let Some((entry, &session)) =
                unless_damaged(candidate.entry)?.zip(self.by_key.get(&candidate.session))
                && let Some((_, document)) = self.screen.document(candidate.session, entry)?
            {
                let (found, words) = read(&document);
                let (place, profile) = (candidate.place, Profile::new(&document, words));
                let sighted =
                    |(term, found): (usize, Option<bool>)| Some(Sighting::new(place, term, found?, profile));
                evidence[session].sightings.extend(found.into_iter().enumerate().filter_map(sighted));
                evidence[session].words += profile.words();
            }
            Ok(())
        })
    }

    fn pass_on_to_forks(&self, index: &Walk, evidence: &mut [Evidence]) {
        let own: Vec<usize> = evidence.iter().map(|found| found.sightings.len()).collect();
        for (first, all) in index.coverage.shared() {
            let Some(&holder) = self.by_key.get(&first.session).filter(|&&holder| own[holder] > 0) else {
                continue;
            };
            let mut held = evidence[holder].sightings[..own[holder]].to_vec();
            held.retain(|seen| first.range.contains(&seen.place));
            let shares = self.heirs(first, all).filter_map(|(heir, holdings)| {
                let is_shared =
                    |seen: &&Sighting| holdings.iter().any(|holding| holding.range.contains(&seen.place));
                let share: Vec<Sighting> = held.iter().filter(is_shared).copied().collect();
                (!share.is_empty()).then_some((heir, share))
            });
            for (heir, share) in shares.take(MAX_HEIRS) {
                // A fork that has all that its source has must not rank lower for having gone on.
                let besides = if share.len() == own[holder] { 0.0 } else { evidence[heir].words };
                evidence[heir].words = evidence[holder].words + besides;
                evidence[heir].sightings.extend(share);
            }
        }
    }

    /// The other sessions that have some of a holder's entries and more besides, newest activity first.
    fn heirs<'h>(
        &self,
        first: &Holding,
        all: &'h [Holding],
    ) -> impl Iterator<Item = (usize, Vec<&'h Holding>)> {
        let mut others: BTreeMap<usize, (i64, Vec<&Holding>)> = BTreeMap::new();
        for holding in all.iter().filter(|holding| holding.session != first.session) {
            let common = holding.range.end.min(first.range.end) - holding.range.start.max(first.range.start);
            if let Some(&session) = self.by_key.get(&holding.session).filter(|_| common > 0) {
                let (length, holdings) = others.entry(session).or_default();
                *length += common;
                holdings.push(holding);
            }
        }
        others.retain(|&session, (length, _)| i64::from(self.sessions[session].state.count) > *length);
        others.into_iter().map(|(session, (_, holdings))| (session, holdings))
    }

    /// Drops what the session is not to show, and marks what it has abandoned.
    fn sift(&mut self, session: usize, sightings: &mut Vec<Sighting>) -> Result<()> {
        let ListedSession { record, state, .. } = &self.sessions[session];
        if state.hints.may_have_edits {
            let hidden = self.screen.hidden_places(record.key)?;
            sightings.retain(|seen| hidden.as_ref().is_some_and(|hidden| !hidden.contains(&seen.place)));
        }
        let abandoned = self.screen.abandoned(record.key)?;
        if !abandoned.is_empty() {
            sightings.iter_mut().filter(|seen| lies_in(abandoned, seen.place)).for_each(Sighting::abandon);
        }
        if self.current == Some(session) {
            let compacted = self.screen.compacted(record.key)?;
            sightings.retain(|seen| !seen.is_abandoned() && lies_in(&compacted, seen.place));
        }
        Ok(())
    }
}
