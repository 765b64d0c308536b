//! New sessions that start with another's entries.

use super::builder::Builder;
use super::session;
use super::session::Session;
use super::store_handle::Store;
use crate::base::{Error, Result, time};
use crate::engine::Publication;
use crate::model::{ForkOptions, Header, NewSession, tree, view};

impl Store {
    /// Forks a session. One of this store shares its entries with the fork; another's are copied.
    pub fn fork(&self, source: &Session, options: &ForkOptions) -> Result<Session> {
        let (record, options, now) =
            (source.read(|snapshot| snapshot.record())?, options.clone(), time::now());
        let inherited = session::metadata_of(&record, &*source.engine);
        let session = NewSession {
            cwd: options.cwd.unwrap_or(inherited.cwd),
            id: options.id,
            parent_session_path: options.parent_session_path.or(Some(inherited.path)),
            metadata: options.metadata.or(inherited.metadata),
        };
        let target = options.entry_id.filter(|id| !id.is_empty());
        let path = target
            .map(|id| {
                source.read(|snapshot| {
                    let path = tree::fork_path(snapshot, &id, options.position)?;
                    view::with_edited_origins(snapshot, path)
                })
            })
            .transpose()?;
        let header = Header::new(&session, now)?;
        if self.key_of(&header.id)?.is_some() {
            return Err(Error::session_exists(&header.id));
        }

        // Like a `session_info` entry at the end, which only a fork of everything is sure to have.
        let given_name = record.given_name.filter(|_| path.is_none());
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
        let publication = Publication { header, given_name, updated: now, source: None, parent_alias: None };
        builder.publish(&publication).map_err(|error| self.name_in_error(error))
    }
}
