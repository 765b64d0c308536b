//! New sessions that start with another's entries.

use std::sync::Arc;

use serde::Deserialize;

use super::builder::Builder;
use super::{Session, Store, catalog, derived};
use crate::header::Header;
use crate::{Json, NewSession, Position, Result, SessionStorage, Text, time, tree};

/// Where to fork, and what the fork does not inherit.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct ForkOptions {
    /// The source's by default.
    pub cwd: Option<Text>,
    /// A new UUID by default.
    pub id: Option<Text>,
    /// The source's `path` by default.
    pub parent_session_path: Option<Text>,
    /// The source's by default.
    pub metadata: Option<Json>,
    /// Take only the live path to this entry, rather than every entry.
    pub entry_id: Option<Text>,
    /// Which side of `entry_id` the fork ends on.
    pub position: Position,
}

impl Store {
    /// Forks a session. One of this store shares its entries with the fork; another's are copied.
    pub fn fork(&self, source: &Session, options: &ForkOptions) -> Result<Session> {
        let (inherited, options, now) = (source.metadata().clone(), options.clone(), time::now());
        let session = NewSession {
            cwd: options.cwd.unwrap_or(inherited.cwd),
            id: options.id,
            parent_session_path: options.parent_session_path.or(Some(inherited.path)),
            metadata: options.metadata.or(inherited.metadata),
        };
        let target = options.entry_id.filter(|id| !id.is_empty());
        let path =
            target.map(|id| source.view(|view| tree::fork_path(view, &id, options.position))).transpose()?;
        let header = Header::new(&session, now)?;
        self.read(|tx| catalog::refuse_taken(tx, &header.id))?;

        let (here, there) = (&self.database, &source.database);
        let can_share = Arc::ptr_eq(here, there) || (here.file().is_some() && here.file() == there.file());
        let mut builder = Builder::begin(here).map_err(|error| self.locate(error))?;
        match (path, can_share) {
            (Some(path), true) => path
                .iter()
                .try_for_each(|(seq, entry)| builder.borrow(source, source.layout.run_at(*seq).pos, entry))?,
            (Some(path), false) => path.iter().try_for_each(|(_, entry)| builder.copy(entry))?,
            (None, true) => {
                let state = source.view(|view| {
                    derived::load(view.tx, view.layout.key, std::mem::take(&mut view.head.state))
                })?;
                builder.borrow_all(source, state);
            }
            (None, false) => {
                source.for_each_page(0..source.entry_count()?, None, |page| {
                    page.iter().try_for_each(|entry| builder.copy(entry))
                })?;
            }
        }
        builder.publish(&header, now, None, |_| Ok(())).map_err(|error| self.locate(error))
    }
}
