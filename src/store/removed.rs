//! *Removed* sessions: those that pi's files no longer hold. They are hidden, and kept until someone deletes them.

use super::builder::Builder;
use super::deletion::Deletion;
use super::session::Session;
use super::store_handle::Store;
use crate::base::{Error, ErrorKind, FileStamp, Result, Text};
use crate::engine::{
    Change, ImportChange, ListQuery, Presence, Publication, SessionRecord, SessionRef, SourceQuery,
    SourceRecord, Tie,
};
use crate::model::{MetadataFilter, versions};

impl Store {
    /// Shows a removed session again. It stays, until one of pi's files has it again and then loses it.
    pub fn restore(&self, id: &Text) -> Result<()> {
        self.restore_session(&self.session_even_if_removed(id)?)
    }

    pub(super) fn restore_session(&self, session: &Session) -> Result<()> {
        self.require_writable()?;
        if !session.record.is_removed {
            return Ok(());
        }
        for source in self.sources(SourceQuery::Session(&session.record.reference()))? {
            let mut record = source.record;
            record.cursor.tie = Tie::Kept { file: FileStamp::of(&self.path_of(&record)).unwrap_or_default() };
            session.set_removed(true, Some(&record))?;
        }
        session.set_removed(false, None)
    }

    /// The removed earlier versions of a session.
    pub(super) fn versions_of(
        &self,
        id: &Text,
        metadata: Option<&MetadataFilter>,
    ) -> Result<Vec<SessionRef>> {
        let prefix = versions::prefix(id);
        let query = ListQuery {
            id_prefix: Some(&prefix),
            metadata,
            presence: Presence::Removed,
            ..ListQuery::default()
        };
        let records = self.ask(|engine| engine.list(&query))?.into_iter().map(|listed| listed.record);
        let is_version =
            |record: &SessionRecord| versions::session_of(&record.header.id).as_ref() == Some(id);
        Ok(records.filter(is_version).map(|record| record.reference()).collect())
    }

    /// The session and those versions, as far as they match.
    pub(super) fn with_versions(
        &self,
        session: &Session,
        metadata: Option<&MetadataFilter>,
    ) -> Result<Vec<SessionRef>> {
        let SessionRecord { header, .. } = &session.record;
        let mut all = self.versions_of(&header.id, metadata)?;
        all.extend(metadata.is_none_or(|filter| header.matches(filter)).then(|| session.record.reference()));
        Ok(all)
    }

    /// Gives a session the id of an earlier version, so that its files can be imported anew. Returns that id.
    ///
    /// The version is a fork of it, which is there before the session goes. So a kill at any point loses nothing.
    pub(super) fn set_aside(&self, session: &Session) -> Result<Text> {
        session.set_removed(true, None)?;
        let (key, id) = (session.record.key, &session.record.header.id);
        let query = ListQuery { id_prefix: Some(id), presence: Presence::Either, ..ListQuery::default() };
        let listed =
            self.ask(|engine| engine.list(&query))?.into_iter().find(|listed| listed.record.key == key);
        let listed = listed.ok_or_else(|| Error::session_not_found(id))?;
        let mut number = 1;
        while self.find(&versions::id(id, number))?.is_some() {
            number += 1;
        }
        let header = listed.record.header.with_id(&versions::id(id, number))?;
        let mut builder = Builder::begin(self)?;
        builder.share_all(session)?;
        builder.restore(self.ask(|engine| engine.unreadable(&session.record.reference()))?)?;
        let given_name = listed.record.given_name;
        let version = builder.publish(&Publication {
            given_name,
            is_removed: true,
            ..Publication::new(header, listed.updated)
        })?;
        let deletion =
            Deletion { idle_since: Some(listed.updated + 1), forgets_sources: true, ..Deletion::default() };
        if self.delete_all(&[session.record.reference()], &deletion)?.is_empty() {
            return Err(changed_meanwhile());
        }
        Ok(version.metadata.id)
    }
}

impl Session {
    pub(super) fn unless_removed(self) -> Result<Self> {
        if self.record.is_removed {
            return Err(ErrorKind::NotFound.because(format!(
                "Session {} is removed, since pi's files no longer hold it. `restore` brings it back",
                self.metadata.id
            )));
        }
        Ok(self)
    }

    /// Saves `source` in the same step. Fails as `Conflict` if the session has grown since it was opened.
    pub(super) fn set_removed(&self, is_removed: bool, source: Option<&SourceRecord>) -> Result<()> {
        self.write(|snapshot| {
            if snapshot.state().count != self.seen {
                return Err(changed_meanwhile());
            }
            let stored = snapshot.record()?;
            let record = (stored.is_removed != is_removed).then_some(SessionRecord { is_removed, ..stored });
            let import = source.map(|source| ImportChange {
                source: source.clone(),
                reread_line: None,
                unreadable: &[],
            });
            Ok((Change { record, import, ..Change::default() }, ()))
        })
    }
}

fn changed_meanwhile() -> Error {
    ErrorKind::Conflict.because("another writer has changed it meanwhile")
}
