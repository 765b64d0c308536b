//! Lists of sessions. None reads an entry.
//!
//! A damaged session is left out, so that it hides no other. Opening it, or `check`, tells what is wrong.

use std::cmp::Reverse;

use super::session;
use super::store_handle::Store;
use crate::base::{ErrorKind, Micros, Result, Text, time};
use crate::engine::{ListQuery, ListedSession, SessionKey};
use crate::model::{ListOptions, Metadata, Summary};

impl Store {
    /// Summaries, newest activity first.
    pub fn list(&self, options: &ListOptions) -> Result<Vec<Summary>> {
        let query = ListQuery {
            id_prefix: options.id_prefix.as_ref(),
            metadata: options.metadata.as_ref(),
            below: options.cursor.as_deref().map(parse_cursor).transpose()?,
            limit: options.limit.map(|limit| limit as usize),
            ..ListQuery::default()
        };
        let mut found = Vec::new();
        if let Some(cwd) = options.cwd.as_ref().filter(|cwd| !cwd.is_empty()) {
            for name in self.names_of_folder(cwd, options.follow_links)? {
                found.extend(self.ask(|engine| engine.list(&ListQuery { cwd: Some(&name), ..query }))?);
            }
            found.sort_by_key(|listed| Reverse((listed.active, listed.record.key)));
            found.truncate(query.limit.unwrap_or(usize::MAX));
        } else {
            found = self.ask(|engine| engine.list(&query))?;
        }
        Ok(found.into_iter().map(|listed| self.summary(listed)).collect())
    }

    /// Newest first by creation, as the harness's repo lists, each with its time of creation.
    pub(super) fn metadata_by_age(&self, cwd: Option<&Text>) -> Result<Vec<(Micros, Metadata)>> {
        let records = self.ask(|engine| engine.records(cwd))?;
        let mut by_age: Vec<_> = records.iter().map(|record| (record.header.created(), record)).collect();
        by_age.sort_by_key(|(created, record)| Reverse((*created, record.key)));
        Ok(by_age
            .into_iter()
            .map(|(created, record)| (created, session::metadata_of(record, &*self.engine)))
            .collect())
    }

    pub(super) fn summary(&self, ListedSession { record, state, updated, active }: ListedSession) -> Summary {
        Summary {
            metadata: session::metadata_of(&record, &*self.engine),
            name: record.name(&state).or_else(|| record.header.title()),
            first_message: state.first_message,
            updated_at: time::iso(updated),
            entry_count: state.count,
            stats: state.stats,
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
