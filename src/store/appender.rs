//! Prepares an append: refuses reused ids, and works out what each entry changes.

use std::borrow::Cow;
use std::collections::HashMap;

use serde::Serialize;

use super::{echoes, lookup};
use crate::base::{ErrorKind, Result, Text, json};
use crate::engine::{Append, Snapshot};
use crate::model::{
    Edition, Effects, Entry, Node, Seq, SettingsSnapshot, State, Tree, id_or_null, identity, tree,
};

/// What an append did.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
#[expect(clippy::struct_excessive_bools, reason = "each is a fact of its own")]
pub struct Appended {
    /// How many entries were new.
    pub added: usize,
    /// The session's entry count afterwards.
    pub count: u32,
    /// Whether the entries branch off from what another handle had appended, as [`OnConflict::Branch`](crate::OnConflict)
    /// has it.
    pub branched: bool,
    /// The handle's leaf afterwards.
    pub leaf_id: Option<Text>,
    /// Whether the paths to the leaf are now the former ones followed by exactly the entries given.
    pub(crate) extends_path: bool,
    /// Whether each new entry has the settings of its parent.
    pub(crate) keeps_settings: bool,
    /// An id that no entry had afterwards, which saves the next append a transaction of its own.
    pub(crate) next_id: Text,
    /// The first new entry, if the store has made or moved it.
    pub(crate) first: Option<Link>,
    /// Whether the entries went behind messages that their writer had not seen.
    pub(crate) gains_context: bool,
    /// Whether a caller's `leaf` entry is among them.
    pub(crate) moves_leaf: bool,
    /// Whether there were entries, and an earlier attempt had stored them all.
    pub(crate) is_repeat: bool,
    pub(crate) edition: Edition,
}

/// An entry's place in the tree.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[cfg_attr(feature = "node", derive(ts_rs::TS))]
pub(crate) struct Link {
    pub id: Text,
    pub parent_id: Option<Text>,
}

/// Gathers new entries on top of a snapshot. Nothing is stored until the engine commits the result.
pub(super) struct Appender<'s, 'e> {
    pub snapshot: &'s mut dyn Snapshot,
    /// The session's state after the entries so far.
    pub state: State,
    /// The session's edition at the writer's last prompt. By default the present one.
    pub prompted_edition: Edition,
    entries: Vec<(Cow<'e, Entry>, Effects)>,
    by_id: HashMap<Text, Pending>,
    /// The last of `entries` that changed the settings.
    last_settings_change: Option<usize>,
    outcome: Appended,
}

/// Indexes into [`Appender::entries`].
#[derive(Clone, Copy)]
struct Pending {
    index: usize,
    /// The entry whose effects hold this one's settings. With none, they are those of the last stored entry.
    settings_change: Option<usize>,
}

impl<'s, 'e> Appender<'s, 'e> {
    /// `leaf_id` is the parent of the entries that the appender makes itself.
    pub fn new(snapshot: &'s mut dyn Snapshot, leaf_id: Option<Text>) -> Self {
        Self {
            state: snapshot.state().clone(),
            prompted_edition: snapshot.state().edition,
            snapshot,
            entries: Vec::new(),
            by_id: HashMap::new(),
            last_settings_change: None,
            outcome: Appended { leaf_id, extends_path: true, keeps_settings: true, ..Appended::default() },
        }
    }

    pub fn leaf_id(&self) -> Option<&Text> {
        self.outcome.leaf_id.as_ref()
    }

    /// Whether the entry with `entry`'s id has the same content. None if there is no such entry.
    pub fn compare_with_existing(&mut self, entry: &Entry) -> Result<Option<bool>> {
        let is_same = |existing: &Entry| {
            json::equivalent(existing.as_json(), entry.as_json())
                || identity::is_redacted_form(existing, entry)
        };
        if let Some(pending) = self.by_id.get(entry.id()) {
            return Ok(Some(is_same(&self.entries[pending.index].0)));
        } else if self.snapshot.is_unused(entry.id())? {
            return Ok(None);
        }
        Ok(self.snapshot.find(entry.id())?.map(|(_, existing)| is_same(&existing)))
    }

    /// False if the session has the entry already.
    pub fn push(&mut self, entry: Cow<'e, Entry>) -> Result<bool> {
        match self.compare_with_existing(&entry)? {
            Some(true) => {
                self.outcome.extends_path = false;
                return Ok(false);
            }
            Some(false) => {
                return Err(ErrorKind::InvalidEntry
                    .about_entry(entry.id(), "already exists with other content. Give this one a new `id`"));
            }
            None => {}
        }
        let entry = self.without_redacted_text(entry)?;
        let inherited = entry.parent_id().map(|parent| self.settings_of(parent)).transpose()?.flatten();
        let effects = self.state.apply(&entry, inherited.clone())?;
        self.outcome.keeps_settings &=
            inherited.is_some_and(|settings| settings == self.state.last_settings && !settings.has_gap());
        self.outcome.extends_path &= tree::extends_path(self.leaf_id(), &entry);
        self.outcome.leaf_id = entry.leaf_after();
        self.outcome.moves_leaf |= entry.is("leaf");
        let index = self.entries.len();
        if effects.settings.is_some() {
            self.last_settings_change = Some(index);
        }
        self.by_id.insert(entry.id().clone(), Pending { index, settings_change: self.last_settings_change });
        self.entries.push((entry, effects));
        Ok(true)
    }

    /// Makes an entry with a new id and the present time.
    pub fn push_new(
        &mut self,
        kind: &str,
        parent_id: Option<&Text>,
        fields: &[(&str, Option<String>)],
    ) -> Result<()> {
        let entry = Entry::compose(kind, &self.unused_id()?, parent_id, fields)?;
        self.push_own(entry)
    }

    /// Repeats an entry at the leaf, under a new id.
    pub fn push_copy(&mut self, entry: &Entry) -> Result<()> {
        let copy = entry.relinked(&self.unused_id()?, self.leaf_id())?;
        self.push_own(copy)
    }

    /// Notes that so many of the caller's entries are stored already.
    pub fn skip(&mut self, count: usize) {
        self.outcome.extends_path &= count == 0;
        self.outcome.is_repeat = count > 0;
    }

    /// Puts the session's leaf back after entries that went on another branch. The handle's may stay on that branch.
    pub fn return_to(&mut self, leaf: Option<&Text>, keeps_own_leaf: bool) -> Result<()> {
        let Appended { leaf_id, moves_leaf, .. } = self.outcome.clone();
        if !self.entries.is_empty() {
            self.push_leaf(leaf)?;
        }
        self.outcome.moves_leaf = moves_leaf;
        if keeps_own_leaf {
            self.outcome.leaf_id = leaf_id;
        }
        Ok(())
    }

    pub fn push_own(&mut self, entry: Entry) -> Result<()> {
        if self.entries.is_empty() {
            self.outcome.first = Some(Link { id: entry.id().clone(), parent_id: entry.parent_id().cloned() });
        }
        self.push(Cow::Owned(entry))?;
        // The caller does not have this entry, so it cannot add it to a path that it keeps.
        self.outcome.extends_path = false;
        Ok(())
    }

    pub fn push_leaf(&mut self, target: Option<&Text>) -> Result<()> {
        self.push_new("leaf", self.leaf_id().cloned().as_ref(), &[("targetId", Some(id_or_null(target)))])
    }

    pub fn unused_id(&mut self) -> Result<Text> {
        loop {
            let id = lookup::unused_entry_id(self.snapshot)?;
            if !self.by_id.contains_key(&id) {
                return Ok(id);
            }
        }
    }

    pub fn finish(mut self) -> Result<(Option<Append<'e>>, Appended)> {
        let next_id = self.unused_id()?;
        let Self { entries, state, outcome, .. } = self;
        let is_repeat = outcome.is_repeat && entries.is_empty();
        let outcome = Appended {
            added: entries.len(),
            count: state.count,
            next_id,
            is_repeat,
            edition: state.edition,
            ..outcome
        };
        let append = if entries.is_empty() { None } else { Some(Append { entries, state }) };
        Ok((append, outcome))
    }

    fn without_redacted_text(&mut self, entry: Cow<'e, Entry>) -> Result<Cow<'e, Entry>> {
        let Some(redacted) = echoes::of_entry(self.snapshot, self.prompted_edition, &entry)? else {
            return Ok(entry);
        };
        // Its writer has to read the context again.
        (self.outcome.extends_path, self.outcome.gains_context) = (false, true);
        Ok(Cow::Owned(redacted))
    }

    fn settings_of(&mut self, id: &Text) -> Result<Option<SettingsSnapshot>> {
        match self.by_id.get(id).map(|pending| pending.settings_change) {
            Some(Some(change)) => Ok(self.entries[change].1.settings.clone()),
            Some(None) => Ok(Some(self.snapshot.state().last_settings.clone())),
            None => lookup::stored_settings(self.snapshot, id),
        }
    }
}

/// The session as it will be, for rules that judge the result.
impl Tree for Appender<'_, '_> {
    fn at(&mut self, seq: Seq) -> Result<Entry> {
        match self.entries.iter().find(|(_, effects)| effects.seq == seq) {
            Some((entry, _)) => Ok(entry.clone().into_owned()),
            None => self.snapshot.at(seq),
        }
    }

    fn find(&mut self, id: &Text) -> Result<Option<Node>> {
        match self.by_id.get(id).map(|pending| &self.entries[pending.index]) {
            Some((entry, effects)) => Ok(Some((effects.seq, entry.clone().into_owned()))),
            None => self.snapshot.find(id),
        }
    }
}
