//! New sessions that start with another's entries.

use std::time::Instant;

use super::builder::Builder;
use super::session;
use super::session::Session;
use super::store_handle::Store;
use crate::base::{Error, ErrorKind, Json, Result, Text, time};
use crate::engine::{Publication, SessionRecord, Snapshot};
use crate::model::{ForkOptions, Header, NewSession, Node, Only, Position, tree, view};

impl Store {
    /// Forks a session. One of this store shares its entries with the fork; another's are copied.
    pub fn fork(&self, source: &Session, options: &ForkOptions) -> Result<Session> {
        despite_redactions(source, |record| {
            let merged = options
                .metadata
                .as_ref()
                .map(|patch| record.header.with_metadata_merged(patch))
                .transpose()?;
            let metadata = merged.as_ref().and_then(Header::host_metadata).map(Json::parse).transpose()?;
            self.fork_as(source, record, ForkOptions { metadata, ..options.clone() })
        })
    }

    /// Forks by the harness's rule, under which `metadata` replaces the source's.
    pub(crate) fn fork_in_repo(&self, source: &Session, options: &ForkOptions) -> Result<Session> {
        despite_redactions(source, |record| self.fork_as(source, record, options.clone()))
    }

    fn fork_as(&self, source: &Session, record: SessionRecord, options: ForkOptions) -> Result<Session> {
        source.require_ordinary("Fork a conversation of its Harness")?;
        let now = time::now();
        let inherited = session::metadata_of(&record, &*source.engine);
        let session = NewSession {
            cwd: options.cwd.unwrap_or(inherited.cwd),
            id: options.id,
            parent_session_path: options.parent_session_path.or(Some(inherited.path)),
            metadata: options.metadata.or(inherited.metadata),
        };
        let target = options.entry_id.filter(|id| !id.is_empty());
        let path = (target.is_some() || options.only.is_some())
            .then(|| {
                source
                    .read(|snapshot| path_to_fork(snapshot, target.as_ref(), options.position, options.only))
            })
            .transpose()?;
        let header = Header::new(&session, now)?.matching_like(&record.header)?;
        if self.find(&header.id)?.is_some() {
            return Err(Error::session_exists(&header.id));
        }

        // Like a `session_info` entry at the end, which a fork at an entry is not sure to have.
        let given_name = record.given_name.filter(|_| target.is_none());
        let can_share = self.engine.info().storage_id == source.engine.info().storage_id;
        let mut builder = Builder::begin(self)?;
        match (path, can_share) {
            (Some(path), true) => path.iter().try_for_each(|node| builder.share(source, node))?,
            (Some(path), false) => path.iter().try_for_each(|(_, entry)| builder.copy(entry))?,
            (None, true) => builder.share_all(source)?,
            (None, false) => source.for_each_page(0..source.entry_count()?, None, |page| {
                page.iter().try_for_each(|entry| builder.copy(entry))
            })?,
        }
        let publication = Publication { given_name, ..Publication::new(header, now) };
        builder.publish(&publication).map_err(|error| self.name_in_error(error))
    }
}

/// A fork is refused if its source is redacted while it is built. It is then built again, for as long as a write would wait.
fn despite_redactions(source: &Session, fork: impl Fn(SessionRecord) -> Result<Session>) -> Result<Session> {
    let deadline = Instant::now() + source.engine.info().options.busy_timeout();
    loop {
        let (record, edition) = (source.read(|snapshot| snapshot.record())?, source.edition());
        match fork(record) {
            Err(error)
                if error.kind() == ErrorKind::Conflict
                    && Instant::now() < deadline
                    && source.current_edition()? != edition => {}
            outcome => return outcome,
        }
    }
}

fn path_to_fork(
    snapshot: &mut dyn Snapshot,
    target: Option<&Text>,
    position: Position,
    only: Option<Only>,
) -> Result<Vec<Node>> {
    let end = match target {
        Some(target) => tree::end_of_fork(snapshot, target, position)?,
        None => snapshot.state().leaf.clone(),
    };
    if only == Some(Only::Branch) {
        return tree::end_of_path(snapshot, end.as_ref(), usize::MAX);
    }
    let path = tree::live_path(snapshot, end.as_ref())?;
    view::with_edited_origins(snapshot, path)
}
