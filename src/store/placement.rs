//! Where new entries go when others have been appended since their writer looked.
//!
//! The rule: a message leaves the branch only when a caller moves the leaf on purpose. So a late entry goes behind
//! the newest leaf, and one that would be wrong there is refused.

use serde::Deserialize;

use super::session::{Gains, Session};
use super::{lookup, losses};
use crate::base::{Error, ErrorKind, Result, Text};
use crate::engine::Snapshot;
use crate::model::{Entry, Message, OnConflict, context, recovery, tree};

/// Who has chosen the first entry's parent, and so what becomes of it if that is no longer the leaf.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "camelCase")]
#[cfg_attr(feature = "node", derive(ts_rs::TS))]
pub(crate) enum Placement {
    /// The program, which may also mean to start a branch.
    #[default]
    Caller,
    /// A host that means just that parent.
    Given,
    /// Nobody: the entries go behind the newest leaf.
    Newest,
    /// A run, which goes on behind what was added, or on its own branch if the leaf has been moved away.
    Run,
    /// A run that is over. The entries are kept on its branch, and the leaf stays.
    Aside,
}

/// What new entries need of those before them.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    /// A label, a name, a setting or the like, which the model does not see. It can follow anything.
    Remark,
    /// So can a message that neither asks nor answers.
    Note,
    /// It must not come between another's tool calls and their results.
    Prompt,
    /// A response or a result, which belongs behind what it answers.
    Answer,
    /// It stands in for all that is before it, and so must have seen that.
    Summary,
}

impl Role {
    pub fn of<'e>(entries: impl IntoIterator<Item = &'e Entry>) -> Self {
        let mut role = Self::Remark;
        for entry in entries {
            if entry.retained_tail().is_some() {
                return Self::Summary;
            } else if role == Self::Remark && context::is_affected_by(entry) {
                role = match Message::of(entry) {
                    Some(message) if message.is_response() || message.has_role("toolResult") => Self::Answer,
                    Some(message) if message.has_role("user") => Self::Prompt,
                    _ if entry.is("compaction") => Self::Answer,
                    _ => Self::Note,
                };
            }
        }
        role
    }
}

/// Where new entries go.
pub(super) struct Spot {
    pub parent: Option<Text>,
    /// What lies between there and the parent that was asked for.
    pub gains: Gains,
    /// Whether the session's leaf is to stay where it is.
    pub is_aside: bool,
}

impl Spot {
    fn at(parent: Option<&Text>) -> Self {
        Self { parent: parent.cloned(), gains: Gains::default(), is_aside: false }
    }
}

impl Session {
    /// The leaf that this handle's entries go behind.
    pub(super) fn end(&self, snapshot: &dyn Snapshot) -> Option<Text> {
        if self.on_conflict == OnConflict::Follow { snapshot.state().leaf.clone() } else { self.leaf.clone() }
    }

    pub(super) fn place(
        &self,
        snapshot: &mut dyn Snapshot,
        placement: Placement,
        parent: Option<&Text>,
        role: Role,
    ) -> Result<Spot> {
        let follows = self.on_conflict == OnConflict::Follow;
        match placement {
            Placement::Caller if follows => self.place_for_caller(snapshot, parent, role),
            Placement::Caller | Placement::Given => Ok(Spot::at(parent)),
            Placement::Aside => Ok(Spot { is_aside: true, ..Spot::at(parent) }),
            Placement::Newest => {
                let newest = snapshot.state().leaf.clone();
                let gains = gains(snapshot, parent, newest.as_ref())?;
                if role == Role::Summary && (gains | self.unseen).has_context {
                    return Err(uncovered());
                }
                Ok(Spot { parent: newest, gains, is_aside: false })
            }
            Placement::Run => {
                let end = self.end(snapshot);
                let gains = gains(snapshot, parent, end.as_ref())?;
                match role {
                    _ if follows && gains.is_elsewhere => Ok(Spot { is_aside: true, ..Spot::at(parent) }),
                    Role::Summary if gains.has_context => Err(uncovered()),
                    Role::Answer if follows && gains.has_tool_use => Err(overtaken()),
                    _ => Ok(Spot { parent: end, gains, is_aside: false }),
                }
            }
        }
    }

    fn place_for_caller(
        &self,
        snapshot: &mut dyn Snapshot,
        parent: Option<&Text>,
        role: Role,
    ) -> Result<Spot> {
        let (own, newest) = (self.leaf.as_ref(), snapshot.state().leaf.clone());
        if parent != own && parent == newest.as_ref() {
            return Ok(Spot::at(parent));
        }
        let gains = gains(snapshot, own, newest.as_ref())?;
        let unseen = gains | self.unseen;
        if parent != own {
            let hides_others = gains.has_context || self.was_carried_past(snapshot, parent)?;
            // Beside a run on this handle, the leaf can move between reading it and appending.
            let is_late = hides_others || own != newest.as_ref() || !self.owners.is_empty();
            match role {
                Role::Remark if is_late => {}
                _ if hides_others => return Err(hiding()),
                _ => return Ok(Spot::at(parent)),
            }
        }
        match role {
            Role::Summary if unseen.has_context => Err(uncovered()),
            Role::Answer if unseen.has_answer || unseen.is_elsewhere => Err(overtaken()),
            Role::Prompt if unseen.has_context && has_open_calls(snapshot, newest.as_ref())? => {
                Err(mid_turn())
            }
            _ => Ok(Spot { parent: newest, gains, is_aside: false }),
        }
    }

    /// Whether `parent` lies above entries that the leaf has passed without the caller asking for that.
    fn was_carried_past(&self, snapshot: &mut dyn Snapshot, parent: Option<&Text>) -> Result<bool> {
        let Some(floor) = &self.carried_to else { return Ok(false) };
        let Some(parent) = parent else { return Ok(true) };
        let floor = lookup::place_of(snapshot, floor)?;
        Ok(lookup::place_of(snapshot, parent)?.is_some_and(|place| Some(place) < floor))
    }

    /// Goes on from what others have added to this handle's branch, unless they are amid their tool calls. If the leaf
    /// has been moved away it follows too, but not while the model owes this branch an answer.
    pub(crate) fn catch_up(&mut self) -> Result<Gains> {
        if self.on_conflict != OnConflict::Follow {
            return self.current_edition().map(|_| Gains::default());
        }
        let (own, mut gained) = (self.leaf.as_ref(), Gains::default());
        let newest = self.read(|snapshot| {
            let (newest, count) = (snapshot.state().leaf.clone(), snapshot.state().count);
            gained = gains(snapshot, own, newest.as_ref())?;
            let stays = (gained.is_elsewhere
                && recovery::awaits_model(&lookup::end_of_context(snapshot, own)?))
                || ((gained | self.unseen).has_tool_use && has_open_calls(snapshot, newest.as_ref())?);
            Ok((!stays).then_some((newest, count)))
        });
        if self.has_met_loss() {
            // A run has gone on from what is lost, and must not pass that over in silence.
            if !self.owners.is_empty() {
                return Err(self.name_in_error(losses::lost()));
            }
            self.take_over()?;
            return Ok(Gains {
                has_entries: true,
                has_context: true,
                is_elsewhere: true,
                ..Gains::default()
            });
        }
        let Some((newest, count)) = newest? else { return Ok(Gains::default()) };
        self.carry_to(newest, count);
        Ok(gained)
    }
}

/// What the path to `end` has below `start`. It reads only what was appended after that.
fn gains(snapshot: &mut dyn Snapshot, start: Option<&Text>, end: Option<&Text>) -> Result<Gains> {
    let mut gains = Gains::default();
    if start == end {
        return Ok(gains);
    }
    let place = start.map(|id| lookup::place_of(snapshot, id)).transpose()?.flatten();
    let reached = tree::visit_after(snapshot, end, place, |entry| {
        let message = Message::of(entry);
        let is_result = message.as_ref().is_some_and(|message| message.has_role("toolResult"));
        gains.has_context |= context::is_affected_by(entry);
        gains.has_answer |= is_result || message.as_ref().is_some_and(Message::is_response);
        gains.has_tool_use |= is_result || message.is_some_and(|message| !message.calls().is_empty());
    })?;
    gains.is_elsewhere = reached.as_ref() != start;
    gains.has_context |= gains.is_elsewhere;
    gains.has_entries = true;
    Ok(gains)
}

fn has_open_calls(snapshot: &mut dyn Snapshot, leaf: Option<&Text>) -> Result<bool> {
    let view = lookup::end_of_context(snapshot, leaf)?;
    Ok(recovery::find_unanswered(&view).is_some_and(|open| !open.is_overtaken))
}

fn refusal(reason: &str) -> Error {
    ErrorKind::Conflict.because(format!("{reason}. Nothing was stored: call refresh() and try again"))
}

fn uncovered() -> Error {
    refusal("another writer has added messages that this has not taken into account")
}

fn overtaken() -> Error {
    refusal("another writer has answered first or moved the leaf, so this answer would be out of place")
}

fn mid_turn() -> Error {
    refusal("another writer's tool calls still lack their results, and this prompt would come between them")
}

pub(super) fn hiding() -> Error {
    ErrorKind::Conflict.because(
        "this `parentId` would hide what another writer has added. Use append(), or to branch on purpose, setLeafId() first",
    )
}
