//! Lists of sessions. Only a hint that is not known yet takes the reading of entries.
//!
//! A damaged session is left out, so that it hides no other. Opening it, or `check`, tells what is wrong.

use std::cmp::Reverse;

use super::folder::Folder;
use super::session;
use super::store_handle::Store;
use crate::base::{ErrorKind, Micros, Result, Text, time};
use crate::engine::{ListQuery, ListedSession, Presence, SessionKey};
use crate::model::{ListOptions, Metadata, Summary};

impl Store {
    /// Summaries, newest activity first.
    pub fn list(&self, options: &ListOptions) -> Result<Vec<Summary>> {
        let query = ListQuery {
            id_prefix: options.id_prefix.as_ref(),
            metadata: options.metadata.as_ref(),
            below: options.cursor.as_deref().map(parse_cursor).transpose()?,
            limit: options.limit.map(|limit| limit as usize),
            presence: if options.removed { Presence::Removed } else { Presence::Shown },
            ..ListQuery::default()
        };
        let cwd = options.cwd.as_ref().filter(|cwd| !cwd.is_empty());
        let cwds = cwd
            .map(|cwd| self.names_of_folder(Folder::new(cwd, options.follow_links, options.same_project)))
            .transpose()?;
        Ok(self.list_in(cwds.as_deref(), query)?.into_iter().map(|listed| self.summary(listed)).collect())
    }

    /// The sessions of several directories, or with none of all, as one list.
    pub(super) fn list_in(&self, cwds: Option<&[Text]>, query: ListQuery) -> Result<Vec<ListedSession>> {
        let mut found = Vec::new();
        for cwd in cwds.map_or_else(|| vec![None], |cwds| cwds.iter().map(Some).collect()) {
            found.extend(self.ask(|engine| engine.list(&ListQuery { cwd, ..query }))?);
        }
        found.sort_by_key(|listed| Reverse((listed.active, listed.record.key)));
        found.truncate(query.limit.unwrap_or(usize::MAX));
        self.complete_hints(&mut found)?;
        Ok(found)
    }

    /// Newest first by creation, as the harness's repo lists, each with its time of creation.
    pub(crate) fn metadata_by_age(&self, cwd: Option<&Text>) -> Result<Vec<(Micros, Metadata)>> {
        let records = self.ask(|engine| engine.records(cwd))?;
        let mut by_age: Vec<_> = records.iter().map(|record| (record.header.created(), record)).collect();
        by_age.sort_by_key(|(created, record)| Reverse((*created, record.key)));
        Ok(by_age
            .into_iter()
            .map(|(created, record)| (created, session::metadata_of(record, &*self.engine)))
            .collect())
    }

    pub(super) fn summary(&self, listed: ListedSession) -> Summary {
        let name = listed.name();
        let ListedSession { record, state, updated, active } = listed;
        Summary {
            metadata: session::metadata_of(&record, &*self.engine),
            name,
            first_message: state.title().cloned(),
            updated_at: time::iso(updated),
            entry_count: state.count,
            stats: state.spend(),
            durable: record.header.is_durable(),
            cursor: format!("{active}.{}", record.key),
        }
    }
}

fn parse_cursor(cursor: &str) -> Result<(Micros, SessionKey)> {
    let parts = cursor.split_once('.').and_then(|(time, key)| Some((time.parse().ok()?, key.parse().ok()?)));
    parts.ok_or_else(|| {
        ErrorKind::InvalidArgument
            .because(format!("`cursor` must come from a listed summary, not be \"{cursor}\""))
    })
}
