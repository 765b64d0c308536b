//! A session's appends.

use std::borrow::Cow;

use super::appender::{Appended, Appender};
use super::notes::Step;
use super::placement::{Placement, Role};
use super::recording::Recording;
use super::session::{Gains, Session};
use super::{lookup, placement, update};
use crate::base::{Error, ErrorKind, Json, Result, Text};
use crate::engine::{Change, Snapshot};
use crate::model::{Compaction, Entry, OnConflict, Seq, Transition, limits};

/// What a write asks for beside its entries.
#[derive(Clone, Copy, Default)]
pub(crate) struct Terms<'a> {
    pub placement: Placement,
    /// The entry count that the session must have. A caller that names it has seen every entry.
    pub expected_count: Option<Seq>,
    pub transitions: &'a [Transition],
    /// In place of transitions.
    pub step: Option<Step<'a>>,
}

impl Terms<'_> {
    pub fn placed(placement: Placement) -> Self {
        Self { placement, ..Self::default() }
    }
}

impl Session {
    /// Puts an entry behind the newest leaf, whoever has appended that, and returns its id. `fields` is an object
    /// with a `type` and no `parentId`. It gets an `id` and a `timestamp` if it has none. With an `id`, repeating the
    /// call has no effect.
    pub fn append(&mut self, fields: &Json) -> Result<Text> {
        Ok(self.append_fields(fields.as_str())?.first.map(|first| first.id).unwrap_or_default())
    }

    pub(crate) fn append_fields(&mut self, fields: &str) -> Result<Appended> {
        let (draft, has_id) = Entry::draft(fields)?;
        limits::check_entry(&draft)?;
        let fill = |appender: &mut Appender<'_, 'static>| {
            let id = if has_id { draft.id().clone() } else { appender.unused_id()? };
            if has_id
                && let Some((_, stored)) = appender.snapshot.find(&id)?
                && stored.equals_apart_from(&draft, &["parentId", "timestamp"])
            {
                return appender.push_own(stored);
            }
            appender.push_own(draft.relinked(&id, appender.leaf_id())?)
        };
        let (terms, role) = (Terms::placed(Placement::Newest), Role::of([&draft]));
        match self.append_at_leaf(terms, role, fill) {
            Err(error)
                if error.kind() == ErrorKind::Conflict && role != Role::Summary && self.has_met_loss() =>
            {
                self.take_over().and_then(|()| self.append_at_leaf(terms, role, fill))
            }
            outcome => outcome,
        }
    }

    /// Commits all of the entries or none. `expected_count`, if given, must be the session's entry count.
    pub fn append_entries(&mut self, entries: &[Entry], expected_count: Option<u32>) -> Result<Appended> {
        self.append_with_transitions(entries, expected_count, &[])
    }

    /// Like [`Session::append_entries`], with journal transitions that are committed or refused along with them.
    pub fn append_with_transitions(
        &mut self,
        entries: &[Entry],
        expected_count: Option<u32>,
        transitions: &[Transition],
    ) -> Result<Appended> {
        self.append_on_terms(entries, Terms { expected_count, transitions, ..Terms::default() })
    }

    pub(crate) fn append_on_terms(&mut self, entries: &[Entry], terms: Terms) -> Result<Appended> {
        let is_on_purpose = terms.expected_count.is_some() || entries.iter().any(|entry| entry.is("leaf"));
        let placement = if is_on_purpose { Placement::Given } else { terms.placement };
        let role = Role::of(entries);
        self.commit_append(terms, role, |session, snapshot| {
            let new = session.without_repeats(snapshot, entries)?;
            let parent = new.first().map_or(session.leaf.as_ref(), |first| first.parent_id());
            let spot = session.place(
                snapshot,
                if new.is_empty() { Placement::Given } else { placement },
                parent,
                role,
            )?;
            let is_moved = spot.parent.as_ref() != parent;
            if is_moved && new.windows(2).any(|pair| pair[1].parent_id() != Some(pair[0].id())) {
                return Err(placement::hiding());
            }
            let mut appender = Appender::new(snapshot, session.leaf.clone());
            appender.prompted_edition = session.prompted_edition;
            appender.skip(entries.len() - new.len());
            for (index, &entry) in new.iter().enumerate() {
                if is_moved && index == 0 {
                    appender.push_own(entry.relinked(entry.id(), spot.parent.as_ref())?)?;
                } else if !appender.push(Cow::Borrowed(entry))? {
                    continue;
                }
                limits::check_entry(entry)?;
            }
            Ok((appender, spot))
        })
    }

    /// Leaves out what an earlier attempt has stored, under its own parent or behind a newer leaf. Only entries that
    /// are not about to follow the leaf can be such, so the usual append looks nothing up.
    fn without_repeats<'e>(
        &self,
        snapshot: &mut dyn Snapshot,
        entries: &'e [Entry],
    ) -> Result<Vec<&'e Entry>> {
        let follows_leaf =
            entries.first().is_some_and(|first| first.parent_id() == snapshot.state().leaf.as_ref());
        let mut stored = 0;
        while let Some(entry) = entries.get(stored).filter(|_| !follows_leaf)
            && self.on_conflict == OnConflict::Follow
            && lookup::has_stored(snapshot, entry)?
        {
            stored += 1;
        }
        Ok(entries[stored..].iter().collect())
    }

    /// Appends a `leaf` entry.
    pub(crate) fn move_leaf(&mut self, target: Option<&Text>) -> Result<Appended> {
        self.append_at_leaf(Terms::placed(Placement::Given), Role::Remark, |appender| {
            if let Some(target) = target
                && lookup::place_of(appender.snapshot, target)?.is_none()
            {
                return Err(ErrorKind::NotFound.missing_entry(target));
            }
            appender.push_leaf(target)
        })
    }

    /// Appends a compaction that needs nothing before it. Fails as `Conflict` if that would hide messages which
    /// another handle has added.
    pub fn replace_history(&mut self, compaction: &Compaction) -> Result<Appended> {
        self.replace_history_as(compaction, Placement::Caller)
    }

    pub(crate) fn replace_history_as(
        &mut self,
        compaction: &Compaction,
        placement: Placement,
    ) -> Result<Appended> {
        let fields = compaction.fields()?;
        self.append_at_leaf(Terms::placed(placement), Role::Summary, |appender| {
            appender.push_new("compaction", appender.leaf_id().cloned().as_ref(), &fields)
        })
    }

    /// For entries that the store makes itself. The appender's leaf is where they go.
    pub(super) fn append_at_leaf(
        &mut self,
        terms: Terms,
        role: Role,
        fill: impl Fn(&mut Appender<'_, 'static>) -> Result<()>,
    ) -> Result<Appended> {
        self.commit_append(terms, role, |session, snapshot| {
            let spot = session.place(snapshot, terms.placement, session.leaf.as_ref(), role)?;
            let mut appender = Appender::new(snapshot, spot.parent.clone());
            appender.prompted_edition = session.prompted_edition;
            fill(&mut appender)?;
            Ok((appender, spot))
        })
    }

    fn commit_append<'e>(
        &mut self,
        terms: Terms,
        role: Role,
        fill: impl for<'s> Fn(&Self, &'s mut dyn Snapshot) -> Result<(Appender<'s, 'e>, placement::Spot)>,
    ) -> Result<Appended> {
        let recording = Recording::new(self, terms.transitions)?;
        let (outcome, spot) = self.write(|snapshot| {
            let (count, end) = (snapshot.state().count, self.end(snapshot));
            if let Some(expected) = terms.expected_count.filter(|&expected| expected != count) {
                return Err(conflict(expected, count));
            }
            let (mut appender, spot) = fill(self, snapshot)?;
            if spot.is_aside {
                appender.return_to(end.as_ref(), terms.placement == Placement::Run)?;
            }
            let (append, mut outcome) = appender.finish()?;
            let is_unaware = terms.expected_count.is_none() && terms.placement != Placement::Newest;
            outcome.branched = self.on_conflict != OnConflict::Follow
                && outcome.added > 0
                && is_unaware
                && count != self.seen;
            if outcome.branched && self.on_conflict == OnConflict::Reject {
                return Err(conflict(self.seen, count));
            }
            outcome.gains_context |= outcome.added > 0 && spot.gains.has_context;
            let record = update::record_after(snapshot, append.as_ref())?;
            let journal = match terms.step {
                Some(step) => step.journal(snapshot, append.as_ref())?,
                // The attempt that stored the entries has also stored what goes with them.
                None if outcome.is_repeat => Vec::new(),
                None => recording.steps(snapshot)?,
            };
            Ok((Change { append, record, journal, ..Change::default() }, (outcome, spot)))
        })?;
        recording.finish(self);
        if role == Role::Prompt {
            self.prompted_edition = outcome.edition;
        }
        if outcome.added > 0 {
            (self.leaf, self.seen) = (outcome.leaf_id.clone(), outcome.count);
            // A message takes up what lies before it, but a remark says nothing of what its writer has seen.
            self.unseen = if role == Role::Remark { self.unseen | spot.gains } else { Gains::default() };
            if outcome.moves_leaf {
                (self.unseen, self.carried_to) = (Gains::default(), None);
            } else if spot.gains.has_entries {
                self.carried_to = spot.parent;
            }
        }
        Ok(outcome)
    }
}

fn conflict(seen: Seq, count: Seq) -> Error {
    ErrorKind::Conflict.because(format!(
        "it has {count} entries where {seen} were expected, so another writer came first. Call refresh() and try again"
    ))
}
