//! Finds the sessions that a plain question is about.

use super::by_file::Touches;
use super::evidence::Gatherer;
use super::screen::{Screen, lies_in};
use super::search::{exact_first, hit};
use super::store_handle::Store;
use super::walk::Walk;
use crate::base::{OnProgress, Result, abort, unless_damaged};
use crate::engine::{Holder, ListQuery};
use crate::model::{
    Document, Evidence, FileQuery, Hit, Lexicon, Profile, Question, Ranking, Scored, SessionMatch,
    SessionSearchOptions,
};

const DEFAULT_LIMIT: u32 = 10;
/// So many sessions beyond those asked for are read, since closeness may lift them.
const RUNNERS_UP: usize = 5;

impl Store {
    /// Ranks whole sessions for a plain question, best first. Not every word need occur. If none does, they are tried as prefixes.
    pub fn search_sessions(
        &self,
        text: &str,
        options: &SessionSearchOptions,
        on_progress: OnProgress,
    ) -> Result<Vec<SessionMatch>> {
        let (question, file) =
            (Question::parse(text)?, options.file.as_ref().map(FileQuery::parse).transpose()?);
        let filters = options.filters();
        let scope = self.search_scope(&filters)?;
        if question.terms.is_empty() && file.is_none() {
            return Ok(Vec::new());
        }
        let sessions = self
            .list_in(scope.cwds.as_deref(), ListQuery { metadata: scope.metadata, ..ListQuery::default() })?;
        let best = self.walk(&scope, on_progress, |walk| {
            let screen = Screen::new(&scope, walk.survey);
            let mut gatherer = Gatherer::new(&scope, &sessions, screen, options.current_session_id.as_ref());
            let touches = file.as_ref().map(|file| Touches::gather(file, &mut gatherer, walk)).transpose()?;
            let limit = options.limit.unwrap_or(DEFAULT_LIMIT) as usize;
            SessionSearch { gatherer, touches, limit, lexicon: Lexicon::default() }.run(&question, walk)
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
    gatherer: Gatherer<'a>,
    /// If only the sessions count that have touched a file.
    touches: Option<Touches<'a>>,
    limit: usize,
    lexicon: Lexicon,
}

impl SessionSearch<'_> {
    fn run(&mut self, question: &Question, index: &mut Walk) -> Result<Vec<Found>> {
        if question.terms.is_empty() {
            return self.latest_with_file(index);
        }
        let found = self.rank(question, index)?;
        question
            .as_prefixes()
            .filter(|_| found.is_empty())
            .map_or(Ok(found), |prefixes| self.rank(&prefixes, index))
    }

    fn latest_with_file(&mut self, index: &Walk) -> Result<Vec<Found>> {
        let mut found = Vec::new();
        for session in 0..self.gatherer.sessions.len() {
            if let Some(touches) = self.touches.as_ref().filter(|_| found.len() < self.limit) {
                let hits = touches.hits(session, &mut self.gatherer, index)?;
                found.extend((!hits.is_empty()).then_some(Found { session, score: 1.0, hits }));
            }
        }
        Ok(found)
    }

    fn rank(&mut self, question: &Question, index: &mut Walk) -> Result<Vec<Found>> {
        let gathered = self.gather(question, index)?.into_iter().enumerate();
        let has_any = |evidence: &Evidence| !evidence.sightings.is_empty() || evidence.is_named();
        let (sessions, mut evidence): (Vec<usize>, Vec<Evidence>) =
            gathered.filter(|(_, evidence)| has_any(evidence)).unzip();
        let all = self.gatherer.sessions;
        let entries = all.iter().map(|listed| listed.state.count as usize).sum();
        let ranking = Ranking::new(&mut evidence, question.terms.len(), all.len(), entries);
        let mut scored: Vec<Scored> = sessions
            .iter()
            .zip(&evidence)
            .map(|(&session, evidence)| ranking.score(session, evidence))
            .collect();
        scored.sort_by(|left, right| {
            ordered(question, right.score, right).total_cmp(&ordered(question, left.score, left))
        });
        let (mut found, wanted) =
            (Vec::new(), self.limit.max(DEFAULT_LIMIT as usize).saturating_add(RUNNERS_UP));
        for scored in &scored {
            if found.len() == wanted {
                break;
            } else if self.has_touched_file(scored.session, index)? {
                found.push(self.read_best(question, index, &ranking, scored)?);
            }
        }
        // The index may have taken an entry for a match that is none.
        let is_named = |session| sessions.binary_search(&session).is_ok_and(|at| evidence[at].is_named());
        found.retain(|found| !found.hits.is_empty() || is_named(found.session));
        found.sort_by(|left, right| right.score.total_cmp(&left.score));
        found.truncate(self.limit);
        Ok(found)
    }

    /// True also if no file is asked for.
    fn has_touched_file(&mut self, session: usize, index: &Walk) -> Result<bool> {
        let Some(touches) = &self.touches else { return Ok(true) };
        Ok(!touches.hits(session, &mut self.gatherer, index)?.is_empty())
    }

    /// What each session has of the question.
    fn gather(&mut self, question: &Question, index: &mut Walk) -> Result<Vec<Evidence>> {
        let terms =
            question.terms.iter().map(|term| [vec![term.exact_lookup()], term.loose_lookups()]).collect();
        let mut evidence = self.gatherer.gather(index, terms, &mut |document: &Document| {
            let reading = question.read(&mut self.lexicon, &document.text, &[]);
            (reading.found, reading.words)
        })?;
        let Gatherer { scope, sessions, current, .. } = self.gatherer;
        let counts_names = scope.admits_role(&"session_info".into());
        for (session, (listed, evidence)) in sessions.iter().zip(&mut evidence).enumerate() {
            let was_active = scope.period.as_ref().is_none_or(|period| {
                listed.record.header.created() < period.end && listed.updated >= period.start
            });
            let counts = !evidence.sightings.is_empty() || (was_active && current != Some(session));
            if let Some(name) = listed.name().filter(|_| counts_names && counts) {
                evidence.in_name = question.read(&mut self.lexicon, &name.to_string_lossy(), &[]).found;
            }
        }
        Ok(evidence)
    }

    /// Reads a session's best entries, for their snippets and their closeness.
    fn read_best(
        &mut self,
        question: &Question,
        index: &Walk,
        ranking: &Ranking,
        scored: &Scored,
    ) -> Result<Found> {
        abort::check()?;
        let (record, screen) = (&self.gatherer.sessions[scored.session].record, &mut self.gatherer.screen);
        let holder = Holder::from(record.clone());
        let (mut hits, mut best_bonus) = (Vec::new(), 0.0_f64);
        let (places, weights): (Vec<_>, Vec<f64>) = scored.best.iter().copied().unzip();
        let mut weights = weights.into_iter();
        index.survey.each_entry(&places, &mut |place, entry| {
            let score = weights.next().unwrap_or_default();
            let shown = unless_damaged(entry)?.map(|entry| screen.document(record.key, entry));
            let Some((entry, document)) = shown.transpose()?.flatten() else { return Ok(true) };
            let reading = question.read(&mut self.lexicon, &document.text, &ranking.entry_weights);
            if reading.found.iter().any(Option::is_some) {
                let bonus = Ranking::bonus(reading.closeness, Profile::new(&document, reading.words));
                let abandoned = lies_in(screen.abandoned(record.key)?, place);
                best_bonus = best_bonus.max(if abandoned { 0.0 } else { bonus });
                hits.push(hit(&holder, &entry, document.role, reading.snippet, score + bonus, abandoned));
            }
            Ok(true)
        })?;
        hits.sort_by(|left, right| right.score.total_cmp(&left.score));
        Ok(Found {
            session: scored.session,
            score: ordered(question, scored.score + best_bonus, scored),
            hits,
        })
    }
}

/// Among several terms a loose match only counts a little less. For a single one, exact matches come first.
fn ordered(question: &Question, score: f64, scored: &Scored) -> f64 {
    if question.terms.len() == 1 { exact_first(score, scored.has_exact) } else { score }
}
