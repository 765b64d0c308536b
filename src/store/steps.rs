//! The steps of a request. Each is one call, and one commit at most.
//!
//! 1. *Open* reads the header and the state, and no entry.
//! 2. *Attach* reads the status and the context at one moment.
//! 3. *Take* claims the session, and tells whether its leaf has moved or calls are open.
//! 4. The *prompt* is stored with the turn's start, and the *response* with its calls and a checkpoint.
//! 5. A tool's *start* is journalled before the tool is entered. Its *result* is stored with the call's end, which has
//!    a write of its own if the response has several calls, or subscribers run before the message.
//! 6. *End* lets the session go. Neither this nor the take is synced, since a power cut that undoes them loses no
//!    message and reruns no tool.

use serde::Serialize;

use super::append::Terms;
use super::appender::Appended;
use super::claim::{Claim, Manners};
use super::notes::Step;
use super::placement::Placement;
use super::recovery::Status;
use super::session::Session;
use super::{lookup, recovery, standing};
use crate::base::{ErrorKind, Result, Text};
use crate::engine::{Change, Commit, Reach, Snapshot, WaitPolicy};
use crate::model::recovery::{closes_calls, find_unanswered};
use crate::model::{
    ContextMessage, Edition, Entry, Message, Record, RecordKey, Records, RunState, RunStatus, Seq,
    Transition, Unfinished, View, journal, limits, tree,
};

/// The most that is read of a context on a thread that may not block.
const QUICK_BYTES: usize = 256 << 10;

/// What [`Session::attach`] has found.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Attached {
    /// Where the session stands.
    pub status: Status,
    /// The messages that a model is given there.
    pub context: Vec<ContextMessage>,
    pub(crate) landing: Landing,
}

/// What came of [`Session::take`].
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
#[cfg_attr(feature = "node", derive(ts_rs::TS))]
pub struct Taken {
    /// Whether the run has started, and what other runs there were.
    pub claim: Claim,
    /// Whether there are tool calls to [recover](Session::plan_recovery) before the run goes on.
    pub has_open_calls: bool,
    /// Whether the request that it was taken for has been stored before, and how far its run has come.
    pub repeat: Option<Repeat>,
    /// Whether the model may be owed no answer although the context awaits one, which [`Session::status`] tells.
    pub(crate) may_be_cancelled: bool,
    /// None unless it was granted.
    pub(crate) landing: Option<Landing>,
}

/// How far the run of a request has come that is sent again.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
#[cfg_attr(feature = "node", derive(ts_rs::TS))]
pub enum Repeat {
    /// It is live or interrupted. Whoever is granted the session goes on with it, and stores no prompt.
    Unfinished,
    /// There is nothing to wait for: it has ended, parked or been given up.
    Over,
}

impl Taken {
    /// Whether the leaf has moved or an entry was redacted, so that the context has to be read again.
    pub fn has_moved(&self) -> bool {
        self.landing.as_ref().is_some_and(|landing| landing.has_moved)
    }
}

/// Where a step has left the handle.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[cfg_attr(feature = "node", derive(ts_rs::TS))]
pub(crate) struct Landing {
    leaf_id: Option<Text>,
    has_moved: bool,
    edition: Edition,
    /// An id that no entry has, if a write has made sure of that.
    next_id: Option<Text>,
}

/// What a run sees as it takes the session.
struct Sight {
    end: End,
    has_open_calls: bool,
    is_new_request: bool,
    was_cancelled: bool,
    next_id: Text,
}

fn repeat_of(journal: &dyn Records, request_id: &Text) -> Result<Option<Repeat>> {
    let Some(Record::Request(request)) = journal.record(&RecordKey::Request(request_id.clone()))? else {
        return Ok(None);
    };
    let is_open = journal::run(journal, &request.run_id)?.is_some_and(|run| run.status == RunStatus::Running);
    let goes_on = |work: Unfinished| work.run_id == request.run_id && work.state() == RunState::Interrupted;
    Ok(Some(if is_open || journal::unfinished(journal)?.is_some_and(goes_on) {
        Repeat::Unfinished
    } else {
        Repeat::Over
    }))
}

/// The end of a session at one moment.
struct End {
    leaf: Option<Text>,
    count: Seq,
    is_answered: bool,
}

impl End {
    fn of(snapshot: &dyn Snapshot, is_answered: bool) -> Self {
        Self { leaf: snapshot.state().leaf.clone(), count: snapshot.state().count, is_answered }
    }
}

impl Session {
    /// Takes over the newest leaf, and reads the status and the context there, all at one moment.
    ///
    /// It is the first step of a request:
    ///
    /// ```
    /// use pi_session_sqlite::journal::{Outcome, Transition};
    /// use pi_session_sqlite::{Entry, NewSession, Store, StoreOptions};
    ///
    /// let store = Store::open(":memory:", StoreOptions::default())?;
    /// let mut session = store.create(&NewSession { cwd: "/".into(), ..NewSession::default() })?;
    /// let (run, turn) = ("run".into(), "turn".into());
    /// assert!(session.attach()?.context.is_empty());
    /// assert!(session.take(&run)?.claim.is_granted);
    ///
    /// let prompt = Entry::parse(
    ///     r#"{"type":"message","id":"a","parentId":null,"timestamp":"2026-03-02T09:00:00.000Z",
    ///         "message":{"role":"user","content":"Hello"}}"#,
    /// )?;
    /// session.append_in_run(&run, &[prompt], &[Transition::StartTurn { run_id: run.clone(), turn_id: turn }])?;
    /// session.note(&[Transition::EndRun { run_id: run, outcome: Outcome::Cancelled }])?;
    /// assert!(session.attach()?.status.can_continue);
    /// # Ok::<(), pi_session_sqlite::Error>(())
    /// ```
    pub fn attach(&mut self) -> Result<Attached> {
        self.attach_with(true)
    }

    /// Without the context, it reads only the end of that.
    pub(crate) fn attach_with(&mut self, has_context: bool) -> Result<Attached> {
        self.require_ordinary("Open it with openDurableStorage()")?;
        let (status, context, end) = self.read_as(Reach::End, |snapshot| {
            let leaf = snapshot.state().leaf.clone();
            let view = if has_context {
                self.whole_view(snapshot, leaf.as_ref())?
            } else {
                self.require_blocking_allowed()?;
                lookup::end_of_context(snapshot, leaf.as_ref())?
            };
            let (status, end) =
                (recovery::status_of(snapshot, &view)?, End::of(snapshot, find_unanswered(&view).is_none()));
            Ok((status, if has_context { view.messages } else { Vec::new() }, end))
        })?;
        Ok(Attached { status, context, landing: self.land(end, None) })
    }

    /// [`Journal::claim`](crate::Journal::claim), and if that is granted [`Session::refresh`], as one step. It waits for
    /// no sync, since a run that has stored nothing leaves nothing to recover.
    pub fn take(&mut self, run_id: &Text) -> Result<Taken> {
        self.take_with(run_id, Manners::default(), None)
    }

    /// The same for [`Journal::claim_in_turn`](crate::Journal::claim_in_turn).
    pub fn take_in_turn(&mut self, run_id: &Text) -> Result<Taken> {
        self.take_with(run_id, Manners { queues: true, ..Manners::default() }, None)
    }

    /// The same for a prompt that its sender has given an id. Unless that is a [repeat](Taken::repeat), store the prompt with the
    /// note [`Transition::AcceptRequest`].
    pub fn take_for_request(&mut self, run_id: &Text, request_id: &Text) -> Result<Taken> {
        self.take_with(run_id, Manners { queues: true, ..Manners::default() }, Some(request_id))
    }

    pub(crate) fn take_with(
        &mut self,
        run_id: &Text,
        manners: Manners,
        request_id: Option<&Text>,
    ) -> Result<Taken> {
        request_id.map_or(Ok(()), limits::check_request_id)?;
        let (claim, sight) = self.claim(run_id, manners, Commit::Unsynced, |session, snapshot| {
            session.look(snapshot, request_id)
        })?;
        // Read afterwards, since the claim may have ended the first run.
        let repeat = match request_id.filter(|_| sight.as_ref().is_none_or(|sight| !sight.is_new_request)) {
            Some(id) => self
                .read(|snapshot| repeat_of(snapshot.journal(), id))
                .inspect_err(|_| _ = self.owners.remove(run_id))?,
            None => None,
        };
        let has_open_calls = sight.as_ref().is_some_and(|sight| sight.has_open_calls);
        let may_be_cancelled =
            sight.as_ref().is_some_and(|sight| sight.was_cancelled) || !claim.interrupted_runs.is_empty();
        let landing = sight.map(|sight| self.land(sight.end, Some(sight.next_id)));
        Ok(Taken { claim, has_open_calls, repeat, may_be_cancelled, landing })
    }

    fn look(&self, snapshot: &mut dyn Snapshot, request_id: Option<&Text>) -> Result<Sight> {
        let (leaf, next_id) = (snapshot.state().leaf.clone(), lookup::unused_entry_id(snapshot)?);
        let is_new_request =
            request_id.map_or(Ok(true), |id| snapshot.journal().lacks(&RecordKey::Request(id.clone())))?;
        let was_cancelled =
            journal::unfinished(snapshot.journal())?.is_some_and(|work| work.state() == RunState::Cancelled);
        let (end, has_open_calls) = if is_new_request
            && leaf.is_some()
            && leaf == self.answered
            && snapshot.state().count == self.seen
        {
            (End::of(snapshot, true), false)
        } else {
            self.require_blocking_allowed()?;
            let view = lookup::end_of_context(snapshot, leaf.as_ref())?;
            (
                End::of(snapshot, find_unanswered(&view).is_none()),
                standing::open_calls(snapshot.journal(), &view)?.is_some(),
            )
        };
        Ok(Sight { end, has_open_calls, is_new_request, was_cancelled, next_id })
    }

    /// Stores a run's prompt, response or results behind whatever has been added beside the run. A response's tool
    /// calls are journalled as requested, and its turn gets the checkpoint `run_tools`. Record a call's
    /// [start](Transition::StartTool) before you run it.
    ///
    /// `notes` go first, in the same commit: turns' starts, checkpoints and ends, tools' results and runs' ends. One
    /// that the journal's rules refuse is left out.
    pub fn append_in_run(
        &mut self,
        run_id: &Text,
        entries: &[Entry],
        notes: &[Transition],
    ) -> Result<Appended> {
        self.append_step(entries, Placement::Run, Step { run_id: Some(run_id), notes })
    }

    pub(crate) fn append_step(
        &mut self,
        entries: &[Entry],
        placement: Placement,
        step: Step,
    ) -> Result<Appended> {
        let appended =
            self.append_on_terms(entries, Terms { step: Some(step), ..Terms::placed(placement) })?;
        self.release_ended(step.notes);
        let is_answer = |entry: &&Entry| {
            Message::of(entry).is_some_and(|message| closes_calls(&message) && message.is_final_response())
        };
        self.answered = entries.last().filter(is_answer).map(|entry| entry.id().clone());
        Ok(appended)
    }

    /// Stores the notes of [`Session::append_in_run`] by themselves, as at a run's end. It waits for no sync, so a power
    /// cut may undo them until the store's next write.
    pub fn note(&mut self, notes: &[Transition]) -> Result<()> {
        let outcome = self.write_as(Commit::Unsynced, |snapshot| {
            Ok((
                Change {
                    journal: Step { run_id: None, notes }.journal(snapshot, None)?,
                    ..Change::default()
                },
                (),
            ))
        });
        // A run that has been taken from this handle is over too, and its owner would fence off every later write.
        if outcome
            .as_ref()
            .err()
            .is_none_or(|error| matches!(error.kind(), ErrorKind::Conflict | ErrorKind::NotFound))
        {
            self.release_ended(notes);
        }
        outcome
    }

    fn whole_view(&self, snapshot: &mut dyn Snapshot, leaf: Option<&Text>) -> Result<View> {
        lookup::require_leaf(snapshot, leaf)?;
        let limit = if self.wait == WaitPolicy::Never { QUICK_BYTES } else { usize::MAX };
        let (mut ends_live_path, mut bytes) = (tree::end_of_live_path(), 0);
        let path = tree::walk(snapshot, leaf, |entry| {
            bytes += entry.as_json().len();
            bytes > limit || ends_live_path(entry)
        })?;
        if bytes > limit {
            self.require_blocking_allowed()?;
        }
        View::of(snapshot, &tree::entries(path))
    }

    fn land(&mut self, End { leaf, count, is_answered }: End, next_id: Option<Text>) -> Landing {
        let edition = self.edition();
        let is_redacted = std::mem::replace(&mut self.landed_edition, edition) != edition;
        let has_moved = leaf != self.leaf || is_redacted || self.has_met_loss();
        self.answered = leaf.clone().filter(|_| is_answered);
        self.carry_to(leaf.clone(), count);
        Landing { leaf_id: leaf, has_moved, edition, next_id }
    }
}
