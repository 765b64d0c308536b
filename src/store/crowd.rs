//! Serving many sessions at once: one commit for the writes that are waiting, and one poll for all who watch.

use super::appender::Appended;
use super::session::Session;
use super::store_handle::Store;
use crate::base::{ErrorKind, Result};
use crate::engine::{SessionKey, WaitPolicy};
use crate::model::Entry;

impl Store {
    /// Appends to many of this store's sessions with one commit, and so one sync. One's refusal fails no other.
    pub fn append_together(&self, appends: &mut [(&mut Session, &[Entry])]) -> Vec<Result<Appended>> {
        let (mut sessions, batches): (Vec<&mut Session>, Vec<&[Entry]>) =
            appends.iter_mut().map(|(session, entries)| (&mut **session, *entries)).unzip();
        let append = |index: usize, session: &mut Session| session.append_entries(batches[index], None);
        self.write_together(&mut sessions, append).unwrap_or_else(|| {
            sessions.iter_mut().enumerate().map(|(index, session)| append(index, session)).collect()
        })
    }

    /// Makes one call on each of this store's `sessions`, and commits what they write at once.
    ///
    /// If that fails nothing is stored, and the handles are as they were. Then it returns none, so that each call can be
    /// made by itself and meet its own fate, unless the store was locked for as long as any of them may wait.
    pub(crate) fn write_together<T>(
        &self,
        sessions: &mut [&mut Session],
        mut call: impl FnMut(usize, &mut Session) -> Result<T>,
    ) -> Option<Vec<Result<T>>> {
        if self.engine.info().is_remote() {
            return None;
        }
        // These also keep the owner of a run that ends alive until its end is committed.
        let before: Vec<_> = sessions
            .iter()
            .map(|session| {
                let Session { leaf, seen, unseen, carried_to, owners, witness, .. } = &**session;
                (leaf.clone(), *seen, *unseen, carried_to.clone(), owners.clone(), witness.lock().clone())
            })
            .collect();
        let mut answers = Vec::new();
        let Err(error) = self.engine.write_together(&mut || {
            answers = sessions.iter_mut().enumerate().map(|(index, session)| call(index, session)).collect();
        }) else {
            return Some(answers);
        };
        for (session, before) in sessions.iter_mut().zip(before) {
            (
                session.leaf,
                session.seen,
                session.unseen,
                session.carried_to,
                session.owners,
                *session.witness.get_mut(),
            ) = before;
            session.answered = None;
        }
        (error.kind() == ErrorKind::Busy)
            .then(|| sessions.iter().map(|session| Err(session.name_in_error(error.clone()))).collect())
    }

    /// How many calls its server answers at once.
    pub(crate) fn connections(&self) -> Option<u32> {
        self.engine.info().connections
    }

    pub(crate) fn revision(&self) -> Result<u64> {
        self.ask(|engine| engine.revision(WaitPolicy::Full))
    }

    /// None if it would have to wait, or fails.
    pub(crate) fn revision_without_waiting(&self) -> Option<u64> {
        if self.engine.info().is_remote() { None } else { self.engine.revision(WaitPolicy::Never).ok() }
    }

    pub(crate) fn entry_counts(&self, keys: &[SessionKey]) -> Result<Vec<Option<u32>>> {
        self.ask(|engine| engine.entry_counts(keys))
    }
}

impl Session {
    /// Unlike its id, it is never another session's.
    pub(crate) fn key(&self) -> SessionKey {
        self.record.key
    }
}
