//! Finds entries. The index offers candidates, and a matcher confirms them.

use std::collections::HashSet;

use super::coverage::SearchScope;
use super::folder::Folder;
use super::screen::{Screen, lies_in};
use super::store_handle::Store;
use super::walk::{Candidate, Walk};
use crate::base::dates::{self, Moment};
use crate::base::{Error, ErrorKind, OnProgress, Result, Text, abort, unless_damaged};
use crate::engine::Holder;
use crate::model::{Document, Entry, Hit, Lexicon, Place, Query, SearchOptions, oversize_clauses};

const DEFAULT_LIMIT: u32 = 20;

impl Store {
    /// Finds the entries that hold every word and "quoted phrase" of `text`: first those on a current branch, among
    /// them those that have the words exactly, and within each kind the best first.
    pub fn search(&self, text: &str, options: &SearchOptions, on_progress: OnProgress) -> Result<Vec<Hit>> {
        if let Some(id) = &options.session_id {
            self.find(id)?.ok_or_else(|| Error::session_not_found(id))?;
        }
        let query = Query::parse(text)?;
        let scope = self.search_scope(options)?;
        if query.is_empty() {
            return Ok(Vec::new());
        }
        let (hits, learnt) = self.walk(&scope, on_progress, |walk| {
            let mut search = Search {
                query: &query,
                scope: &scope,
                screen: Screen::new(&scope, walk.survey),
                limit: options.limit.unwrap_or(DEFAULT_LIMIT) as usize,
                lexicon: Lexicon::default(),
                hits: Vec::new(),
                confirmed: HashSet::new(),
                current: 0,
            };
            search.run(walk)?;
            Ok((search.hits, search.screen.learnt))
        })?;
        self.keep_hints(learnt);
        Ok(hits.into_iter().map(|(_, hit)| hit).collect())
    }

    pub(super) fn search_scope<'a>(&self, options: &'a SearchOptions) -> Result<SearchScope<'a>> {
        let [since, until] = [options.since, options.until].map(|end| end.map(Moment::from_millis));
        let period = dates::period(since.as_ref(), until.as_ref())?;
        let roles = options.role.as_ref().map(|roles| &roles.0[..]);
        if roles.is_some_and(<[_]>::is_empty) {
            return Err(ErrorKind::InvalidArgument.because("`role` must name at least one role"));
        }
        Ok(SearchScope {
            cwds: options
                .cwd
                .as_ref()
                .map(|cwd| self.names_of_folder(Folder::new(cwd, options.follow_links, options.same_project)))
                .transpose()?,
            session_id: options.session_id.as_ref(),
            metadata: options.metadata.as_ref(),
            period: options.since.or(options.until).map(|_| period),
            roles,
            includes_hidden: options.include_hidden,
        })
    }
}

struct Search<'a> {
    query: &'a Query,
    scope: &'a SearchScope<'a>,
    screen: Screen<'a>,
    limit: usize,
    lexicon: Lexicon,
    hits: Vec<(Place, Hit)>,
    confirmed: HashSet<Place>,
    /// How many of those are on a current branch.
    current: usize,
}

impl Search<'_> {
    fn run(&mut self, index: &mut Walk) -> Result<()> {
        let [exact, loose] = [false, true].map(|is_loose| self.query.clauses(self.scope.roles, is_loose));
        index.candidates(&exact, &mut |candidate| self.offer(candidate))?;
        if self.current < self.limit && loose != exact {
            index.candidates(&loose, &mut |candidate| self.offer(candidate))?;
        }
        offer_unindexed(index, self.scope.roles, &mut |candidate| self.offer(candidate).map(drop))?;
        self.keep_best();
        Ok(())
    }

    /// Returns whether more hits are wanted.
    fn offer(&mut self, candidate: Candidate) -> Result<bool> {
        abort::check()?;
        let place = candidate.place;
        if !self.confirmed.contains(&place)
            && let Some(hit) = self.confirm(candidate)?
        {
            self.confirmed.insert(place);
            self.current += usize::from(!hit.abandoned);
            self.hits.push((place, hit));
        }
        if self.hits.len() > self.limit.saturating_mul(2) {
            self.keep_best();
        }
        Ok(self.current < self.limit)
    }

    /// Of equal hits, the later comes first.
    fn keep_best(&mut self) {
        self.hits.sort_by(|left, right| right.1.score.total_cmp(&left.1.score).then(right.0.cmp(&left.0)));
        self.hits.truncate(self.limit);
    }

    /// A damaged entry fails only a search that names its session.
    fn confirm(
        &mut self,
        Candidate { place, session, holder, entry, score }: Candidate,
    ) -> Result<Option<Hit>> {
        let entry = match self.scope.session_id {
            Some(id) => Some(entry.map_err(|error| error.within(|| format!("session {id}")))?),
            None => unless_damaged(entry)?,
        };
        let shown = entry.map(|entry| self.screen.document(session, entry)).transpose()?.flatten();
        let Some((entry, Document { role, text, .. })) = shown else { return Ok(None) };
        let Some(found) = self.query.find_in(&mut self.lexicon, &text) else { return Ok(None) };
        let score = exact_first(score.unwrap_or(found.density), found.is_exact);
        Ok(Some(hit(
            holder,
            &entry,
            role,
            found.snippet,
            score,
            lies_in(self.screen.abandoned(session)?, place),
        )))
    }
}

/// Offers the entries whose words the index lacks: those that have too many, and those that it has not reached.
/// Some of them may have another role.
pub(super) fn offer_unindexed(
    index: &mut Walk,
    roles: Option<&[Text]>,
    offer: &mut dyn FnMut(Candidate) -> Result<()>,
) -> Result<()> {
    let mut offer_all = |candidate: Candidate| offer(Candidate { score: None, ..candidate }).map(|()| true);
    index.candidates(&oversize_clauses(roles), &mut offer_all)?;
    index.unindexed(&mut offer_all)
}

/// Keeps the order of scores, and puts every exact match above every loose one.
pub(super) fn exact_first(score: f64, is_exact: bool) -> f64 {
    score / (1.0 + score) + f64::from(u8::from(is_exact))
}

/// An abandoned one gets a score below all the others, and keeps its order among its like.
pub(super) fn hit(
    holder: &Holder,
    entry: &Entry,
    role: Text,
    snippet: String,
    score: f64,
    abandoned: bool,
) -> Hit {
    Hit {
        session_id: holder.id.clone(),
        cwd: holder.cwd.clone(),
        entry_id: entry.id().clone(),
        role,
        timestamp: entry.fields().text("timestamp").unwrap_or_default(),
        snippet,
        score: if abandoned { -1.0 / (1.0 + score) } else { score },
        abandoned,
    }
}
