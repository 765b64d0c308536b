//! Stopping a session's work for good, from any process.

use std::thread;
use std::time::{Duration, Instant};

use crate::base::{Result, Text, abort};
use crate::engine::{Change, SessionKey, SessionRef};
use crate::model::{JournalBatch, Outcome, Run, RunState, RunStatus, Transition, Unfinished, journal};
use crate::store::session::Session;
use crate::store::store_handle::Store;
use crate::store::{consequences, lookup};

const PAUSE: Duration = Duration::from_millis(25);
/// How long a delete waits for a run to stop.
const GRACE: Duration = Duration::from_secs(2);

impl Session {
    /// Cancels whatever run is unfinished, and blocks until that has stopped. No call starts from then on, and nobody resumes
    /// it. Returns whether there was any. An [`AbortHandle`](crate::AbortHandle) ends the wait, but not the cancel.
    pub fn cancel(&mut self) -> Result<bool> {
        let Some(mut stopping) = self.ask_to_stop(None)? else { return Ok(false) };
        while !stopping.is_empty() {
            abort::check()?;
            thread::sleep(PAUSE);
            stopping = self.still_stopping(&stopping)?;
        }
        Ok(true)
    }

    /// Of the runs that were asked to stop, those that are still live. It ends those that have died.
    pub(crate) fn still_stopping(&mut self, ids: &[Text]) -> Result<Vec<Text>> {
        let open = self.read(|snapshot| {
            let runs = snapshot.journal().open_runs()?.into_iter().filter(|(run, _)| ids.contains(&run.id));
            Ok(runs.map(|(run, owner)| (run.id, snapshot.journal().is_alive(owner))).collect::<Vec<_>>())
        })?;
        if open.iter().all(|(_, is_alive)| *is_alive) {
            return Ok(open.into_iter().map(|(id, _)| id).collect());
        }
        Ok(self.ask_to_stop(Some(ids))?.unwrap_or_default())
    }

    /// Returns the runs that have yet to stop, or none if there was nothing to cancel. A run that nobody watches over is
    /// ended at once.
    pub(crate) fn ask_to_stop(&mut self, only: Option<&[Text]>) -> Result<Option<Vec<Text>>> {
        self.require_ordinary("Abort a conversation of its Harness")?;
        let (stopping, ended) = self.write(|snapshot| {
            let view = lookup::end_of_session(snapshot)?;
            let (journal, seq) = (snapshot.journal(), snapshot.state().count);
            let mut open = journal.open_runs()?;
            open.retain(|(run, _)| only.is_none_or(|ids| ids.contains(&run.id)));
            let stored = journal::unfinished(journal)?
                .filter(|work| work.is_pending() || open.iter().any(|(run, _)| run.is_cancelled));
            let work = stored
                .filter(|_| only.is_none() || !open.is_empty())
                .or_else(|| open.first().map(|(run, _)| Unfinished::of(run)));
            let Some(work) = work else { return Ok((Change::default(), (None, Vec::new()))) };
            let (mut batch, mut change) = (JournalBatch::new(journal), Change::default());
            consequences::cancel_at(&mut batch, &view, work.clone())?;
            if open.is_empty() {
                consequences::tell(&mut batch, &work.run_id, RunState::Cancelled, seq);
            }
            let (mut stopping, mut ended) = (Vec::new(), Vec::new());
            for (Run { id, is_guarded, .. }, owner) in open {
                batch.push(Transition::CancelRun { run_id: id.clone() }, None)?;
                let is_alive = journal.is_alive(owner);
                if is_alive && is_guarded {
                    stopping.push(id);
                } else {
                    ended.push(Transition::EndRun { run_id: id, outcome: Outcome::Cancelled });
                    change.dead_owners.extend((!is_alive).then_some(owner));
                }
            }
            ended.iter().try_for_each(|end| batch.push(end.clone(), None))?;
            Ok((Change { journal: batch.steps, ..change }, (Some(stopping), ended)))
        })?;
        self.release_ended(&ended);
        Ok(stopping)
    }
}

impl Store {
    /// Goes before a delete, and gives the live runs of its sessions a moment to store what they have spent. It fails no delete.
    pub(in crate::store) fn stop_runs(&self, sessions: &[SessionRef]) {
        let ask = |reference: &SessionRef| {
            abort::check().ok()?;
            let mut session = self.open_unless_deleted(reference).ok()??;
            let open = session.read(|snapshot| snapshot.journal().open_runs()).ok()?.into_iter();
            let ids: Vec<Text> = open.filter(|(run, _)| run.is_guarded).map(|(run, _)| run.id).collect();
            let stopping = (!ids.is_empty()).then(|| session.ask_to_stop(Some(&ids)))?.ok()??;
            Some((session, stopping))
        };
        let (mut live, start) = (sessions.iter().filter_map(ask).collect::<Vec<_>>(), Instant::now());
        while !live.is_empty() && start.elapsed() < GRACE && abort::check().is_ok() {
            thread::sleep(PAUSE);
            live.retain_mut(|(session, ids)| session.still_stopping(ids).is_ok_and(|ids| !ids.is_empty()));
        }
    }

    /// For each of these runs, whether it should stop, since it is cancelled or its session is gone.
    pub(crate) fn are_cancelled(&self, runs: &[(SessionKey, Text)]) -> Result<Vec<bool>> {
        let must_stop = |(found, (key, _)): (Option<Run>, &(SessionKey, Text))| match found {
            Some(run) => Ok(run.is_cancelled || run.status == RunStatus::Cancelled),
            None => Ok(self.entry_counts(&[*key])? == [None]),
        };
        self.ask(|engine| engine.runs(runs))?.into_iter().zip(runs).map(must_stop).collect()
    }
}
