//! A handle on one session, and how its calls reach the engine.

use std::collections::HashMap;
use std::ops::BitOr;
use std::sync::Arc;

use parking_lot::Mutex;

use super::losses::{self, Loss, Witness};
use super::{consequences, echoes};
use crate::base::{Error, ErrorKind, Result, Text};
use crate::engine::{
    Change, Commit, Engine, OpenedSession, Owner, Reach, SessionAccess, SessionRecord, Snapshot, WaitPolicy,
};
use crate::model::{Edition, JournalStep, Metadata, OnConflict, Seq, Transition};

/// What others have put between two entries of a path.
#[derive(Debug, Clone, Copy, Default)]
#[expect(clippy::struct_excessive_bools, reason = "each is a fact of its own")]
pub(crate) struct Gains {
    pub has_entries: bool,
    /// Something that changes what the model sees.
    pub has_context: bool,
    /// A response or a result.
    pub has_answer: bool,
    /// A tool call or a result.
    pub has_tool_use: bool,
    /// The leaf has been moved, so that the first entry is not on the path at all.
    pub is_elsewhere: bool,
}

impl BitOr for Gains {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self {
            has_entries: self.has_entries | other.has_entries,
            has_context: self.has_context | other.has_context,
            has_answer: self.has_answer | other.has_answer,
            has_tool_use: self.has_tool_use | other.has_tool_use,
            is_elsewhere: self.is_elsewhere | other.is_elsewhere,
        }
    }
}

/// One session of a [`Store`](crate::Store).
///
/// Reads see everything committed by anyone. The leaf is the handle's own: it moves only by the
/// handle's appends, or by [`Session::refresh`].
pub struct Session {
    pub(super) engine: Arc<dyn Engine>,
    pub(super) record: SessionRecord,
    pub(super) metadata: Metadata,
    pub(super) leaf: Option<Text>,
    /// The entry count when this handle last appended or refreshed.
    pub(super) seen: Seq,
    /// What the leaf has passed since this handle's last message, on the way to a remark.
    pub(super) unseen: Gains,
    /// The last leaf of another's that this handle went on from without its caller asking for that.
    pub(super) carried_to: Option<Text>,
    /// A leaf whose context is known to have no tool call without a result.
    pub(super) answered: Option<Text>,
    /// The edition at its last attach or take.
    pub(super) landed_edition: Edition,
    /// The edition when it was opened, or last stored a prompt.
    pub(super) prompted_edition: Edition,
    pub(super) on_conflict: OnConflict,
    /// By run id, the proof of life of each run that this handle has started or queued and not yet ended.
    pub(super) owners: HashMap<Text, Arc<dyn Owner>>,
    /// The proof of life of the attempt that it makes for a worker.
    pub(super) worker: Option<Arc<dyn Owner>>,
    pub(super) witness: Mutex<Witness>,
    access: Box<dyn SessionAccess>,
    pub(super) wait: WaitPolicy,
}

impl Session {
    pub(super) fn new(engine: &Arc<dyn Engine>, opened: OpenedSession) -> Self {
        Self {
            engine: Arc::clone(engine),
            metadata: metadata_of(&opened.record, &**engine),
            record: opened.record,
            witness: Mutex::new(Witness::of(&opened.state, Loss::None)),
            leaf: opened.state.leaf,
            seen: opened.state.count,
            unseen: Gains::default(),
            carried_to: None,
            answered: None,
            landed_edition: opened.state.edition,
            prompted_edition: opened.state.edition,
            on_conflict: engine.info().options.on_conflict,
            owners: HashMap::new(),
            worker: None,
            access: opened.access,
            wait: WaitPolicy::Full,
        }
    }

    /// Takes over the leaf of whoever appended last.
    pub fn refresh(&mut self) -> Result<()> {
        self.take_over()?;
        self.carried_to = None;
        Ok(())
    }

    /// The same, on behalf of an agent. The program may still name the old leaf as a parent, and mean no branch.
    pub(crate) fn take_over(&mut self) -> Result<()> {
        let (leaf, count) =
            self.read(|snapshot| Ok((snapshot.state().leaf.clone(), snapshot.state().count)))?;
        self.carry_to(leaf, count);
        Ok(())
    }

    pub(super) fn carry_to(&mut self, leaf: Option<Text>, count: Seq) {
        if leaf != self.leaf {
            self.carried_to.clone_from(&leaf);
        }
        (self.leaf, self.seen, self.unseen) = (leaf, count, Gains::default());
        if self.has_met_loss() {
            // That was the store's doing, and hides nobody's messages.
            (self.witness.get_mut().loss, self.carried_to, self.answered) = (Loss::Past, None, None);
        }
    }

    /// Whether the store has lost entries that this handle saw since it was last refreshed.
    pub(super) fn has_met_loss(&self) -> bool {
        self.witness.lock().loss == Loss::Pending
    }

    /// True only if the leaf is known to name an entry without asking, as it is unless it has been moved.
    pub(crate) fn has_known_leaf(&self) -> bool {
        self.leaf.is_none() || self.witness.lock().last_id == self.leaf
    }

    /// As of its last call.
    pub(crate) fn edition(&self) -> Edition {
        self.witness.lock().edition
    }

    pub(crate) fn current_edition(&self) -> Result<Edition> {
        self.read(|snapshot| Ok(snapshot.state().edition))
    }

    pub(crate) fn leaf(&self) -> Option<&Text> {
        self.leaf.as_ref()
    }

    /// Whether it is in a run or a queue, so that dropping it is work for the database.
    pub(crate) fn has_owners(&self) -> bool {
        !self.owners.is_empty() || self.worker.is_some()
    }

    /// Fails unless all that this handle has read is still there.
    pub(super) fn require_no_loss(&self) -> Result<()> {
        self.read(|_| Ok(()))?;
        if self.has_met_loss() { Err(self.name_in_error(losses::lost())) } else { Ok(()) }
    }

    /// Goes before a call that has no meaning for a storage of pi-durable.
    pub(super) fn require_ordinary(&self, advice: &str) -> Result<()> {
        if self.record.header.is_durable() { Err(self.name_in_error(no_meaning(advice))) } else { Ok(()) }
    }

    /// Has this handle branch where the store would have it follow, or ends that.
    pub(crate) fn set_branching(&mut self, is_branching: bool) {
        self.on_conflict = match self.engine.info().options.on_conflict {
            OnConflict::Follow if is_branching => OnConflict::Branch,
            usual => usual,
        };
    }

    /// Runs one call only if it needs no waiting, syncing or large read. Otherwise it returns none,
    /// having changed nothing, and the call can be made again on a thread that may block.
    pub(crate) fn without_waiting<T>(
        &mut self,
        call: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Option<Result<T>> {
        if self.engine.info().is_remote() {
            return None;
        }
        self.wait = WaitPolicy::Never;
        let mut session = scopeguard::guard(self, |session| session.wait = WaitPolicy::Full);
        match call(&mut session) {
            Err(error) if error.kind() == ErrorKind::Busy => None,
            outcome => Some(outcome),
        }
    }

    /// Goes before slow work, to send a call made by [`Session::without_waiting`] to another thread.
    pub(super) fn require_blocking_allowed(&self) -> Result<()> {
        if self.wait == WaitPolicy::Never {
            return Err(ErrorKind::Busy.because("the call needs a thread that may block"));
        }
        Ok(())
    }

    pub(super) fn read<T>(&self, work: impl FnMut(&mut dyn Snapshot) -> Result<T>) -> Result<T> {
        self.read_as(Reach::Any, work)
    }

    pub(super) fn read_as<T>(
        &self,
        reach: Reach,
        mut work: impl FnMut(&mut dyn Snapshot) -> Result<T>,
    ) -> Result<T> {
        let (before, mut now, mut answer) = (self.witness.lock().clone(), None, None);
        let outcome = self.access.read(self.wait, reach, &mut |snapshot| {
            let now = now.insert(before.after(snapshot)?);
            answer = Some(work(snapshot).map_err(|error| now.explain(error))?);
            Ok(())
        });
        self.answer_of(outcome, answer, now)
    }

    /// Commits the change that `prepare` makes, and returns its other value. `prepare` may run more than once.
    pub(super) fn write<'e, T>(
        &self,
        prepare: impl FnMut(&mut dyn Snapshot) -> Result<(Change<'e>, T)>,
    ) -> Result<T> {
        self.write_as(Commit::Synced, prepare)
    }

    pub(super) fn write_as<'e, T>(
        &self,
        commit: Commit,
        mut prepare: impl FnMut(&mut dyn Snapshot) -> Result<(Change<'e>, T)>,
    ) -> Result<T> {
        let (before, mut now, mut next, mut answer) = (self.witness.lock().clone(), None, None, None);
        let outcome = self.access.write(self.wait, commit, &mut |snapshot| {
            let now = now.insert(before.after(snapshot)?);
            let (mut change, value) = prepare(snapshot).map_err(|error| now.explain(error))?;
            if self.record.header.is_durable() {
                fits_storage(&change)
                    .then_some(())
                    .ok_or_else(|| no_meaning("Only its Harness writes to it"))?;
            } else {
                let own_runs: Vec<_> = self.owners.keys().collect();
                consequences::add(snapshot, &mut change, &own_runs, || self.require_blocking_allowed())?;
            }
            echoes::remove_from_journal(snapshot, self.prompted_edition, &mut change)?;
            change.append.as_ref().map_or(Ok(()), |append| now.check(snapshot, append))?;
            next = change.append.as_ref().map(|append| Witness::of(&append.state, now.loss));
            answer = Some(value);
            let ended = change.journal.iter().filter_map(|step| step.stored.transition.ended_run());
            let released = ended.filter_map(|run_id| Some(self.owners.get(run_id)?.id()));
            let (released, fence) =
                (released.collect(), self.owners.values().map(|owner| owner.id()).collect());
            Ok(Change { fence, released, ..change })
        });
        let seen = next.filter(|_| outcome.is_ok()).or(now);
        self.answer_of(outcome, answer, seen)
    }

    fn answer_of<T>(&self, outcome: Result<()>, answer: Option<T>, seen: Option<Witness>) -> Result<T> {
        if let Some(seen) = seen {
            *self.witness.lock() = seen;
        }
        outcome
            .and_then(|()| answer.ok_or_else(|| ErrorKind::Io.because("the engine gave no answer")))
            .map_err(|error| self.name_in_error(error))
    }

    pub(super) fn name_in_error(&self, error: Error) -> Error {
        name_in_error(error, &*self.engine, &self.metadata.id)
    }
}

impl std::fmt::Debug for Session {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Session").field(&self.metadata.path).finish()
    }
}

/// Whether a change comes from the owner of a storage, a worker, an update or a redaction.
fn fits_storage(change: &Change) -> bool {
    let is_about_owners = |step: &JournalStep| {
        use Transition::{EndRun, Hold, SetUnfinished};
        matches!(step.stored.transition, Hold { .. } | EndRun { .. } | SetUnfinished { .. })
    };
    change.append.is_some() == change.items.is_some()
        && change.host_value.is_none()
        && change.journal.iter().all(is_about_owners)
}

fn no_meaning(advice: &str) -> Error {
    ErrorKind::InvalidSession
        .because(format!("it is a storage of pi-durable, for which this call has no meaning. {advice}"))
}

pub(super) fn name_in_error(error: Error, engine: &dyn Engine, id: &Text) -> Error {
    error.within(|| format!("Session {id} in {}", engine.info().name))
}

pub(super) fn metadata_of(record: &SessionRecord, engine: &dyn Engine) -> Metadata {
    let path_of = |id: &Text| id.between(&format!("{}#", engine.info().name), "");
    let mut metadata = record.header.metadata(path_of(&record.header.id));
    if let Some(parent) = &record.imported_parent {
        metadata.parent_session_path = Some(path_of(parent));
    }
    metadata
}
