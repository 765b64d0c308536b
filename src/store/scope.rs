//! A store for one user. It has only the calls that are written out here, so a new call of the store leaks nothing.

use std::path::Path;

use super::runs::{Approval, PendingOptions, RunsOptions, UnfinishedRun};
use super::session::Session;
use super::store_handle::Store;
use crate::base::{Error, ErrorKind, Json, OnProgress, Result, Text};
use crate::engine::WaitPolicy;
use crate::model::{
    CopyOptions, CopyReport, DeleteOptions, ExportOptions, Exported, ForkOptions, Hit, ListOptions,
    MetadataFilter, NewSession, PruneOptions, RedactOptions, Redacted, SearchOptions, SessionMatch,
    SessionSearchOptions, SessionUpdate, Summary, Unreadable, UsageOptions, UsageRow,
};

/// The sessions of a [`Store`] that have some metadata.
///
/// It gives that metadata to the sessions that it makes, and refuses to change it. Another session's id is
/// `NotFound`, and a filter can only narrow it down further.
#[derive(Debug, Clone)]
pub struct Scope {
    store: Store,
    /// None for the whole store, which lets the binding send both the same calls.
    filter: Option<MetadataFilter>,
}

impl Store {
    /// The sessions with this metadata, in which no value may be `null`.
    pub fn scope(&self, metadata: &MetadataFilter) -> Result<Scope> {
        self.whole().scope(metadata)
    }

    pub(crate) fn whole(&self) -> Scope {
        Scope { store: self.clone(), filter: None }
    }
}

impl Scope {
    /// Those of its sessions that have this metadata too.
    pub fn scope(&self, metadata: &MetadataFilter) -> Result<Self> {
        let filter = metadata.and(self.filter.as_ref());
        filter.stamp(None)?;
        Ok(Self { store: self.store.clone(), filter: Some(filter) })
    }

    /// See [`Store::create`].
    pub fn create(&self, session: &NewSession) -> Result<Session> {
        let metadata = self.stamped(session.metadata.as_ref())?;
        self.made(session.id.as_ref(), self.store.create(&NewSession { metadata, ..session.clone() }))
    }

    /// See [`Store::session`].
    pub fn session(&self, id: &Text) -> Result<Session> {
        self.own(self.store.session_even_if_removed(id)?)?.unless_removed()
    }

    /// None if it would have to wait, or fails.
    pub(crate) fn session_without_waiting(&self, id: &Text) -> Option<Session> {
        if self.store.engine.info().is_remote() {
            return None;
        }
        self.own(self.store.open_session(id, WaitPolicy::Never).ok()?).and_then(Session::unless_removed).ok()
    }

    /// See [`Store::open_or_create`].
    pub fn open_or_create(&self, session: &NewSession) -> Result<Session> {
        let metadata = self.stamped(session.metadata.as_ref())?;
        self.own(self.store.open_or_create(&NewSession { metadata, ..session.clone() })?)
    }

    /// See [`Store::fork`].
    pub fn fork(&self, id: &Text, options: &ForkOptions) -> Result<Session> {
        let source = self.session(id)?;
        let metadata = self.stamped(options.metadata.as_ref())?;
        self.made(options.id.as_ref(), self.store.fork(&source, &ForkOptions { metadata, ..options.clone() }))
    }

    /// See [`Store::update`].
    pub fn update(&self, id: &Text, update: &SessionUpdate) -> Result<()> {
        let session = self.session(id)?;
        self.stamped(update.metadata.as_ref())?;
        session.update(update, self.filter.as_ref().unwrap_or(&MetadataFilter::ANY))
    }

    /// See [`Store::delete`].
    pub fn delete(&self, id: &Text, options: &DeleteOptions) -> Result<bool> {
        self.refuse_another(id)?;
        self.store.delete_one(id, options, self.filter.as_ref())
    }

    /// See [`Store::prune`]. With no condition it deletes all of the scope, and by default its spend.
    pub fn prune(&self, options: &PruneOptions) -> Result<Vec<Summary>> {
        if self.filter.is_none() {
            return self.store.prune(options);
        }
        let narrowed = PruneOptions { metadata: self.narrowed(options.metadata.as_ref()), ..options.clone() };
        self.store.prune_matching(
            &narrowed,
            options.metadata.is_some() || (options.cutoff.is_none() && !options.removed),
        )
    }

    /// See [`Store::redact`]. The metadata that makes a session the scope's stays.
    pub fn redact(&self, text: &Text, options: &RedactOptions, on_progress: OnProgress) -> Result<Redacted> {
        options.session_id.as_ref().map_or(Ok(()), |id| self.refuse_another(id))?;
        let metadata = self.narrowed(options.metadata.as_ref());
        self.store.redact(text, &RedactOptions { metadata, ..options.clone() }, on_progress)
    }

    /// See [`Store::restore`].
    pub fn restore(&self, id: &Text) -> Result<()> {
        self.store.restore_session(&self.own(self.store.session_even_if_removed(id)?)?)
    }

    /// See [`Store::list`].
    pub fn list(&self, options: &ListOptions) -> Result<Vec<Summary>> {
        self.store
            .list(&ListOptions { metadata: self.narrowed(options.metadata.as_ref()), ..options.clone() })
    }

    /// See [`Store::runs`].
    pub fn runs(&self, options: &RunsOptions) -> Result<Vec<UnfinishedRun>> {
        self.store
            .runs(&RunsOptions { metadata: self.narrowed(options.metadata.as_ref()), ..options.clone() })
    }

    /// See [`Store::due_runs`].
    pub fn due_runs(&self, options: &PendingOptions) -> Result<Vec<UnfinishedRun>> {
        self.store.due_runs(&PendingOptions {
            metadata: self.narrowed(options.metadata.as_ref()),
            ..options.clone()
        })
    }

    /// See [`Store::approvals`].
    pub fn approvals(&self, options: &PendingOptions) -> Result<Vec<Approval>> {
        self.store.approvals(&PendingOptions {
            metadata: self.narrowed(options.metadata.as_ref()),
            ..options.clone()
        })
    }

    /// See [`Store::search`].
    pub fn search(&self, text: &str, options: &SearchOptions, on_progress: OnProgress) -> Result<Vec<Hit>> {
        options.session_id.as_ref().map_or(Ok(()), |id| self.refuse_another(id))?;
        let metadata = self.narrowed(options.metadata.as_ref());
        self.store.search(text, &SearchOptions { metadata, ..options.clone() }, on_progress)
    }

    /// See [`Store::search_sessions`].
    pub fn search_sessions(
        &self,
        text: &str,
        options: &SessionSearchOptions,
        on_progress: OnProgress,
    ) -> Result<Vec<SessionMatch>> {
        let metadata = self.narrowed(options.metadata.as_ref());
        self.store.search_sessions(text, &SessionSearchOptions { metadata, ..options.clone() }, on_progress)
    }

    /// See [`Store::usage`].
    pub fn usage(&self, options: &UsageOptions, on_progress: OnProgress) -> Result<Vec<UsageRow>> {
        let metadata = self.narrowed(options.metadata.as_ref());
        self.store.usage(&UsageOptions { metadata, ..options.clone() }, on_progress)
    }

    /// See [`Store::export_jsonl`].
    pub fn export_jsonl(
        &self,
        id: &Text,
        file: impl AsRef<Path>,
        options: ExportOptions,
        on_progress: OnProgress,
    ) -> Result<Exported> {
        self.session(id)?.export(file.as_ref(), options, on_progress)
    }

    /// See [`Store::copy_to`]. What deleted sessions have paid is not copied.
    pub fn copy_to(
        &self,
        target: &Store,
        options: &CopyOptions,
        on_progress: OnProgress,
    ) -> Result<CopyReport> {
        self.store.copy_matching(self.filter.as_ref(), target, options, on_progress)
    }

    /// See [`Store::unreadable`].
    pub fn unreadable(&self, id: &Text) -> Result<Vec<Unreadable>> {
        if self.filter.is_none() {
            return self.store.unreadable(id);
        }
        self.store.unreadable_of(&self.session(id)?.record.reference())
    }

    fn narrowed(&self, given: Option<&MetadataFilter>) -> Option<MetadataFilter> {
        self.filter.as_ref().map_or_else(|| given.cloned(), |own| Some(own.and(given)))
    }

    fn stamped(&self, given: Option<&Json>) -> Result<Option<Json>> {
        self.filter.as_ref().map_or_else(|| Ok(given.cloned()), |own| own.stamp(given).map(Some))
    }

    fn own(&self, session: Session) -> Result<Session> {
        let header = &session.record.header;
        if self.filter.as_ref().is_some_and(|own| !header.matches(own)) {
            return Err(Error::session_not_found(&header.id));
        }
        Ok(session)
    }

    /// Lets a missing or damaged session pass, for a call that applies the filter itself.
    fn refuse_another(&self, id: &Text) -> Result<()> {
        match self.filter.as_ref().map(|_| self.store.session_even_if_removed(id)).transpose() {
            Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::Corrupt) => Ok(()),
            opened => opened?.map_or(Ok(()), |session| self.own(session).map(drop)),
        }
    }

    /// An id that another's session has taken is not found, like any use of it.
    fn made(&self, id: Option<&Text>, outcome: Result<Session>) -> Result<Session> {
        if let (Err(error), Some(id)) = (&outcome, id)
            && error.kind() == ErrorKind::AlreadyExists
        {
            self.refuse_another(id)?;
        }
        outcome
    }
}
