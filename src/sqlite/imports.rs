//! The engine's [`Imports`].

use super::connection::Database;
use super::tables::{sources, unreadable};
use crate::base::{Result, Text};
use crate::engine::{Imports, SessionKey, Source, SourceQuery, SourceRecord, WaitPolicy};
use crate::model::CompressedUnreadable;

impl Imports for Database {
    fn sources(&self, query: SourceQuery) -> Result<Vec<Source>> {
        self.read(WaitPolicy::Full, |tx| sources::find(tx, query))
    }

    fn save_deleted_source(&self, record: &SourceRecord) -> Result<()> {
        self.write(WaitPolicy::Full, |tx| sources::save(tx, record, None))
    }

    fn relatives(&self, alias: &str, parent_alias: Option<&str>) -> Result<Vec<Text>> {
        const SQL: &str = "SELECT id FROM sources JOIN sessions ON key = session WHERE alias = ?2
                           UNION ALL SELECT id FROM sessions WHERE parent_file IN (?1, ?2) LIMIT 4";
        self.read(WaitPolicy::Full, |tx| tx.column(SQL, (alias, parent_alias)))
    }

    fn unreadable(&self, session: SessionKey) -> Result<Vec<CompressedUnreadable>> {
        self.read(WaitPolicy::Full, |tx| unreadable::load(tx, session))
    }
}
