//! Finds the sessions that a plain question is about.

use foldhash::HashMap;

use super::coverage::SearchScope;
use super::screen::Screen;
use super::search::{exact_first, hit, offer_unindexed};
use super::store_handle::Store;
use super::walk::Walk;
use crate::base::{OnProgress, Result, abort, unless_damaged};
use crate::engine::{Holder, ListQuery, ListedSession, SessionKey};
use crate::model::{
    Evidence, Hit, Lexicon, Profile, Question, Ranking, Scored, SearchOptions, SessionMatch,
    SessionSearchOptions, Sighting, role_clause,
};

const DEFAULT_LIMIT: u32 = 10;

/// So many sessions beyond those asked for are read, since closeness may lift them.
const RUNNERS_UP: usize = 5;

impl Store {
    /// Ranks whole sessions for a plain question, best first. Not every word need occur.
    pub fn search_sessions(
        &self,
        text: &str,
        options: &SessionSearchOptions,
        on_progress: OnProgress,
    ) -> Result<Vec<SessionMatch>> {
        let question = Question::parse(text)?;
        let SessionSearchOptions { cwd, follow_links, role, include_hidden, metadata, since, until, limit } =
            options.clone();
        let filters = SearchOptions {
            cwd,
            follow_links,
            role,
            include_hidden,
            metadata,
            since,
            until,
            ..SearchOptions::default()
        };
        let scope = self.search_scope(&filters)?;
        if question.terms.is_empty() {
            return Ok(Vec::new());
        }
        let sessions = self
            .list_in(scope.cwds.as_deref(), ListQuery { metadata: scope.metadata, ..ListQuery::default() })?;
        let best = self.walk(&scope, on_progress, |walk| {
            let mut search =
                SessionSearch::new(&question, &scope, &sessions, Screen::new(&scope, walk.survey));
            search.run(walk, limit.unwrap_or(DEFAULT_LIMIT) as usize)
        })?;
        let with_summary = |Found { session, score, hits }| SessionMatch {
            summary: self.summary(sessions[session].clone()),
            score,
            hits,
        };
        Ok(best.into_iter().map(with_summary).collect())
    }
}

struct Found {
    /// An index into the sessions.
    session: usize,
    score: f64,
    hits: Vec<Hit>,
}

struct SessionSearch<'a> {
    question: &'a Question,
    scope: &'a SearchScope<'a>,
    /// Those in the scope, newest activity first.
    sessions: &'a [ListedSession],
    by_key: HashMap<SessionKey, usize>,
    screen: Screen<'a>,
    lexicon: Lexicon,
}

impl<'a> SessionSearch<'a> {
    fn new(
        question: &'a Question,
        scope: &'a SearchScope,
        sessions: &'a [ListedSession],
        mut screen: Screen<'a>,
    ) -> Self {
        for listed in sessions.iter().filter(|listed| !listed.state.hints.may_have_edits) {
            screen.note_unedited(listed.record.key);
        }
        let by_key = sessions.iter().map(|listed| listed.record.key).zip(0..).collect();
        Self { question, scope, sessions, by_key, screen, lexicon: Lexicon::default() }
    }

    fn run(&mut self, index: &mut Walk, limit: usize) -> Result<Vec<Found>> {
        let gathered = self.gather(index)?.into_iter().enumerate();
        let has_any = |evidence: &Evidence| !evidence.sightings.is_empty() || evidence.is_named();
        let (sessions, mut evidence): (Vec<usize>, Vec<Evidence>) =
            gathered.filter(|(_, evidence)| has_any(evidence)).unzip();
        let entries = self.sessions.iter().map(|listed| listed.state.count as usize).sum();
        let ranking = Ranking::new(&mut evidence, self.question.terms.len(), self.sessions.len(), entries);
        let mut scored: Vec<Scored> = sessions
            .iter()
            .zip(&evidence)
            .map(|(&session, evidence)| ranking.score(session, evidence))
            .collect();
        scored.sort_by(|left, right| {
            self.ordered(right.score, right).total_cmp(&self.ordered(left.score, left))
        });
        scored.truncate(limit.max(DEFAULT_LIMIT as usize).saturating_add(RUNNERS_UP));
        let mut found = scored
            .iter()
            .map(|scored| self.read_best(index, &ranking, scored))
            .collect::<Result<Vec<_>>>()?;
        // The index may have taken an entry for a match that is none.
        let is_named = |session| sessions.binary_search(&session).is_ok_and(|at| evidence[at].is_named());
        found.retain(|found| !found.hits.is_empty() || is_named(found.session));
        found.sort_by(|left, right| right.score.total_cmp(&left.score));
        found.truncate(limit);
        Ok(found)
    }

    /// Among several terms a loose match only counts a little less. For a single one, exact matches come first.
    fn ordered(&self, score: f64, scored: &Scored) -> f64 {
        if self.question.terms.len() == 1 { exact_first(score, scored.has_exact) } else { score }
    }

    /// What each session has of the question.
    fn gather(&mut self, index: &mut Walk) -> Result<Vec<Evidence>> {
        let mut evidence: Vec<Evidence> = self.sessions.iter().map(|_| Evidence::default()).collect();
        for (number, term) in self.question.terms.iter().enumerate() {
            for (clause, is_exact) in [(vec![term.exact_lookup()], true), (term.loose_lookups(), false)] {
                if clause.is_empty() {
                    continue;
                }
                let clauses: Vec<_> = [clause].into_iter().chain(self.scope.roles.map(role_clause)).collect();
                index.sightings(&clauses, &mut |key, entries| {
                    if let Some(&session) = self.by_key.get(&key) {
                        evidence[session].sightings.extend(
                            entries
                                .iter()
                                .map(|&(place, profile)| Sighting::new(place, number, is_exact, profile)),
                        );
                    }
                })?;
            }
        }
        for (listed, Evidence { sightings, .. }) in self.sessions.iter().zip(&mut evidence) {
            if !sightings.is_empty() && listed.state.hints.may_have_edits {
                let hidden = self.screen.hidden_places(listed.record.key)?;
                sightings.retain(|seen| hidden.as_ref().is_some_and(|hidden| !hidden.contains(&seen.place)));
            }
        }
        offer_unindexed(index, self.scope.roles, &mut |candidate| {
            abort::check()?;
            if let Some((entry, &session)) =
                unless_damaged(candidate.entry)?.zip(self.by_key.get(&candidate.session))
                && let Some((_, document)) = self.screen.document(candidate.session, entry)?
            {
                let reading = self.question.read(&mut self.lexicon, &document.text, &[]);
                let (place, profile) = (candidate.place, Profile::new(&document, reading.words));
                let sighted = |(term, found): (usize, &Option<bool>)| {
                    Some(Sighting::new(place, term, (*found)?, profile))
                };
                evidence[session].sightings.extend(reading.found.iter().enumerate().filter_map(sighted));
                evidence[session].words += profile.words();
            }
            Ok(())
        })?;
        let counts_names = self.scope.admits_role(&"session_info".into());
        for (listed, evidence) in self.sessions.iter().zip(&mut evidence) {
            evidence.words += index.coverage.words_of(listed.record.key);
            let was_active = self.scope.period.as_ref().is_none_or(|period| {
                listed.record.header.created() < period.end && listed.updated >= period.start
            });
            if let Some(name) =
                listed.name().filter(|_| counts_names && (was_active || !evidence.sightings.is_empty()))
            {
                evidence.in_name = self.question.read(&mut self.lexicon, &name.to_string_lossy(), &[]).found;
            }
        }
        Ok(evidence)
    }

    /// Reads a session's best entries, for their snippets and their closeness.
    fn read_best(&mut self, index: &Walk, ranking: &Ranking, scored: &Scored) -> Result<Found> {
        abort::check()?;
        let record = &self.sessions[scored.session].record;
        let holder = Holder::from(record.clone());
        let (mut hits, mut best_bonus) = (Vec::new(), 0.0_f64);
        let (places, weights): (Vec<_>, Vec<f64>) = scored.best.iter().copied().unzip();
        let mut weights = weights.into_iter();
        index.survey.each_entry(&places, &mut |_, entry| {
            let score = weights.next().unwrap_or_default();
            let shown = unless_damaged(entry)?.map(|entry| self.screen.document(record.key, entry));
            let Some((entry, document)) = shown.transpose()?.flatten() else { return Ok(true) };
            let reading = self.question.read(&mut self.lexicon, &document.text, &ranking.entry_weights);
            if reading.found.iter().any(Option::is_some) {
                let bonus = Ranking::bonus(reading.closeness, Profile::new(&document, reading.words));
                best_bonus = best_bonus.max(bonus);
                hits.push(hit(&holder, &entry, document.role, reading.snippet, score + bonus));
            }
            Ok(true)
        })?;
        hits.sort_by(|left, right| right.score.total_cmp(&left.score));
        Ok(Found { session: scored.session, score: self.ordered(scored.score + best_bonus, scored), hits })
    }
}
