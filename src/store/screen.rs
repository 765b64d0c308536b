//! Stands between an index and a search's answers, so that those have only what a model may see.

use std::borrow::Cow;
use std::collections::hash_map;

use foldhash::{HashMap, HashSet};

use super::coverage::SearchScope;
use super::lookup;
use crate::base::{Result, Text, unless_damaged};
use crate::engine::{EntryMap, SessionKey, Snapshot, Survey};
use crate::model::{Document, Entry, Place, Visibility};

pub(super) struct Screen<'a> {
    scope: &'a SearchScope<'a>,
    sessions: &'a dyn Survey,
    /// None for a session whose edits cannot be read, and of which nothing is shown.
    known: HashMap<SessionKey, Option<Visibility>>,
}

impl<'a> Screen<'a> {
    pub fn new(scope: &'a SearchScope, sessions: &'a dyn Survey) -> Self {
        Self { scope, sessions, known: HashMap::default() }
    }

    /// Saves reading a session that is known to have no edit.
    pub fn note_unedited(&mut self, session: SessionKey) {
        self.known.insert(session, Some(Visibility::default()));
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
