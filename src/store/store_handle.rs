//! A store of sessions.

use std::path::Path;
use std::sync::Arc;

use super::session;
use super::session::Session;
use crate::base::{Error, ErrorKind, OnProgress, Result, Text, files, time};
use crate::engine::{Consistency, Engine, SessionRef, Survey, WaitPolicy};
use crate::model::{Header, NewSession, Optimized};

/// Many sessions in one database. Clones share it, and any thread or process may use it at once.
#[derive(Clone)]
pub struct Store {
    pub(super) engine: Arc<dyn Engine>,
}

impl Store {
    /// The database's absolute path, `":memory:"`, or a URL without its password.
    pub fn path(&self) -> &str {
        &self.engine.info().name
    }

    /// Creates an empty session.
    pub fn create(&self, session: &NewSession) -> Result<Session> {
        let now = time::now();
        let header = Header::new(session, now)?;
        Ok(Session::new(&self.engine, self.ask(|engine| engine.create(&header, now))?))
    }

    /// Opens a session. That reads no entry.
    pub fn session(&self, id: &Text) -> Result<Session> {
        self.session_even_if_removed(id)?.unless_removed()
    }

    pub(crate) fn session_even_if_removed(&self, id: &Text) -> Result<Session> {
        self.open_session(id, WaitPolicy::Full)
    }

    pub(super) fn open_unless_deleted(&self, session: &SessionRef) -> Result<Option<Session>> {
        let opened = self
            .engine
            .open(&session.id, WaitPolicy::Full)?
            .filter(|opened| opened.record.key == session.key);
        Ok(opened.map(|opened| Session::new(&self.engine, opened)))
    }

    pub(super) fn open_session(&self, id: &Text, wait: WaitPolicy) -> Result<Session> {
        let opened =
            self.engine.open(id, wait).map_err(|error| session::name_in_error(error, &*self.engine, id))?;
        Ok(Session::new(&self.engine, opened.ok_or_else(|| Error::session_not_found(id))?))
    }

    /// Opens the session with this id, or creates it if there is none. Processes that race all get the same one.
    pub fn open_or_create(&self, session: &NewSession) -> Result<Session> {
        let Some(id) = &session.id else { return self.create(session) };
        match self.session(id) {
            Err(error) if error.kind() == ErrorKind::NotFound => match self.create(session) {
                Err(error) if error.kind() == ErrorKind::AlreadyExists => self.session(id),
                created => created,
            },
            opened => opened,
        }
    }

    /// The id of the session that the database was created for, or else the only one there is.
    pub(crate) fn main_session_id(&self) -> Result<Text> {
        match self.ask(<dyn Engine>::main_session_ids)?.as_slice() {
            [] => Err(Error::session_not_found(&self.path().into())),
            [id] => Ok(id.clone()),
            _ => Err(ErrorKind::InvalidSession
                .because(format!("{0} holds several sessions. Name one as {0}#<id>", self.path()))),
        }
    }

    /// Packs all history and returns free space.
    pub fn optimize(&self, on_progress: OnProgress) -> Result<Optimized> {
        self.ask(|engine| engine.optimize(on_progress))
    }

    /// Writes a consistent copy to a new file while the store stays in use, and returns its size.
    pub fn backup(&self, file: impl AsRef<Path>) -> Result<u64> {
        self.engine.backup(&files::absolute(file.as_ref())?)
    }

    /// Waits for calls in progress and folds the write-ahead log in. Later calls on the store, its
    /// clones and its sessions fail as closed. Dropping the last of them is as safe.
    pub fn close(&self) {
        self.engine.close();
    }

    /// Calls the engine, and names the store in a failure.
    pub(super) fn ask<T>(&self, call: impl FnOnce(&(dyn Engine + 'static)) -> Result<T>) -> Result<T> {
        call(&*self.engine).map_err(|error| self.name_in_error(error))
    }

    /// Unlike `ask`, it leaves a failure as it is.
    pub(super) fn survey<T>(
        &self,
        consistency: Consistency,
        mut work: impl FnMut(&dyn Survey) -> Result<T>,
    ) -> Result<T> {
        let mut answer = None;
        self.engine.survey(consistency, &mut |survey| work(survey).map(|value| answer = Some(value)))?;
        answer.ok_or_else(|| ErrorKind::Io.because("the engine gave no answer"))
    }

    pub(super) fn name_in_error(&self, error: Error) -> Error {
        error.within(|| self.path().to_owned())
    }

    pub(super) fn require_writable(&self) -> Result<()> {
        self.ask(|engine| engine.info().require_writable())
    }

    pub(super) fn find(&self, id: &Text) -> Result<Option<SessionRef>> {
        Ok(self.ask(|engine| engine.key_of(id))?.map(|key| SessionRef { key, id: id.clone() }))
    }
}

impl std::fmt::Debug for Store {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Store").field(&self.path()).finish()
    }
}
