//! Stands between an index and a search's answers, so that those have only what a model may see, and say what is abandoned.

use std::borrow::Cow;
use std::collections::hash_map;
use std::ops::Range;

use foldhash::{HashMap, HashSet};

use super::coverage::SearchScope;
use super::{hints, lookup};
use crate::base::{Result, Text, unless_damaged};
use crate::engine::position::Pos;
use crate::engine::{EntryMap, SessionKey, SessionRef, Snapshot, Survey};
use crate::model::hints::Hints;
use crate::model::{Document, Entry, Place, Seq, State, Visibility, tree};

pub(super) struct Screen<'a> {
    scope: &'a SearchScope<'a>,
    sessions: &'a dyn Survey,
    /// None for a session whose edits cannot be read, and of which nothing is shown.
    known: HashMap<SessionKey, Option<Visibility>>,
    /// In rising order.
    abandoned: HashMap<SessionKey, Vec<Range<Pos>>>,
    /// The hints that it had to find out.
    pub learnt: Vec<(SessionRef, State)>,
}

impl<'a> Screen<'a> {
    pub fn new(scope: &'a SearchScope, sessions: &'a dyn Survey) -> Self {
        Self { scope, sessions, known: HashMap::default(), abandoned: HashMap::default(), learnt: Vec::new() }
    }

    /// Saves reading a session that has no edit, or only one branch.
    pub fn note_hints(&mut self, session: SessionKey, hints: &Hints) {
        if !hints.may_have_edits {
            self.known.insert(session, Some(Visibility::default()));
        }
        if hints.abandoned.as_ref().is_some_and(Vec::is_empty) {
            self.abandoned.insert(session, Vec::new());
        }
    }

    /// The places of the entries that are off the session's current branch. A damaged session has none.
    pub fn abandoned(&mut self, session: SessionKey) -> Result<&[Range<Pos>]> {
        if !self.abandoned.contains_key(&session) {
            let found = read(self.sessions, session, |snapshot, map| {
                let mut state = snapshot.state().clone();
                if state.hints.abandoned.is_none() {
                    state = hints::completed(snapshot)?;
                    self.learnt.push((snapshot.record()?.reference(), state.clone()));
                }
                Ok(places_of(map, state.hints.abandoned.into_iter().flatten()))
            })?;
            self.abandoned.insert(session, found.unwrap_or_default());
        }
        Ok(&self.abandoned[&session])
    }

    /// The places of the entries from before the session's context, in rising order.
    pub fn compacted(&self, session: SessionKey) -> Result<Vec<Range<Pos>>> {
        let found = read(self.sessions, session, |snapshot, map| {
            let leaf = snapshot.state().leaf.clone();
            let start = tree::live_path(snapshot, leaf.as_ref()).ok().and_then(|path| Some(path.first()?.0));
            Ok(places_of(map, start.map(|start| 0..start)))
        })?;
        Ok(found.unwrap_or_default())
    }

    /// The text that a search may find in an entry, and the entry that a hit is to name: for an edit, its target.
    pub fn document(&mut self, session: SessionKey, entry: Entry) -> Result<Option<(Entry, Document)>> {
        let (scope, sessions) = (self.scope, self.sessions);
        let is_in_period =
            scope.period.as_ref().is_none_or(|period| period.contains(&entry.time().unwrap_or_default()));
        let Some(document) = is_in_period.then(|| Document::of(&entry)).flatten() else { return Ok(None) };
        let found = if scope.includes_hidden || (document.role.escaped() == "system" && !document.is_excluded)
        {
            Some((entry, document))
        } else {
            let Some(visibility) = self.visibility(session)? else { return Ok(None) };
            if let Some(id) = visibility.target_of(&entry) {
                let target = read(sessions, session, |snapshot, _| snapshot.find(id))?.flatten();
                let shown = target.and_then(|(_, target)| Some(visibility.show(&target)?.into_owned()));
                shown.and_then(|shown| Document::of(&shown).map(|document| (shown, document)))
            } else {
                let is_as_stored = matches!(visibility.show(&entry), Some(Cow::Borrowed(_)));
                is_as_stored.then_some((entry, document))
            }
        };
        Ok(found.filter(|(_, document)| scope.admits_role(&document.role)))
    }

    /// The places at which the index has words that edits have taken back. None if they cannot be told.
    pub fn hidden_places(&mut self, session: SessionKey) -> Result<Option<HashSet<Place>>> {
        let (sessions, mut hidden) = (self.sessions, HashSet::default());
        if self.scope.includes_hidden {
            return Ok(Some(hidden));
        }
        let Some(visibility) = self.visibility(session)? else { return Ok(None) };
        let ids: Vec<&Text> = visibility.affected_ids().collect();
        if ids.is_empty() {
            return Ok(Some(hidden));
        }
        let find_all = |snapshot: &mut dyn Snapshot, map: &EntryMap| {
            let nodes = ids.iter().filter_map(|id| snapshot.find(id).transpose());
            nodes
                .map(|node| node.map(|(seq, entry)| (map.range_at(seq).pos, entry)))
                .collect::<Result<Vec<_>>>()
        };
        let Some(affected) = read(sessions, session, find_all)? else { return Ok(None) };
        for (place, entry) in affected {
            if self.document(session, entry)?.is_none() {
                hidden.insert(place);
            }
        }
        Ok(Some(hidden))
    }

    fn visibility(&mut self, session: SessionKey) -> Result<Option<&Visibility>> {
        Ok(match self.known.entry(session) {
            hash_map::Entry::Occupied(known) => known.into_mut(),
            hash_map::Entry::Vacant(unknown) => {
                unknown.insert(read(self.sessions, session, |snapshot, _| lookup::visibility(snapshot))?)
            }
        }
        .as_ref())
    }
}

/// None if the session is damaged.
fn read<T>(
    sessions: &dyn Survey,
    session: SessionKey,
    mut work: impl FnMut(&mut dyn Snapshot, &EntryMap) -> Result<T>,
) -> Result<Option<T>> {
    let mut answer = None;
    unless_damaged(sessions.session(session, &mut |snapshot, map| {
        answer = Some(work(snapshot, map)?);
        Ok(())
    }))?;
    Ok(answer)
}

fn places_of(map: &EntryMap, ranges: impl IntoIterator<Item = Range<Seq>>) -> Vec<Range<Pos>> {
    let mut places: Vec<_> =
        ranges.into_iter().flat_map(|seqs| map.ranges(seqs)).map(|range| range.positions()).collect();
    places.sort_by_key(|range| range.start);
    places
}

/// The ranges rise.
pub(super) fn lies_in(ranges: &[Range<Pos>], place: Pos) -> bool {
    ranges.get(ranges.partition_point(|range| range.end <= place)).is_some_and(|range| range.contains(&place))
}
