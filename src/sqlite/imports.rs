//! The engine's [`Imports`].

use super::connection::Database;
use super::tables::{sources, tombstones, unreadable};
use crate::base::{Result, Text};
use crate::engine::{Imports, SessionRef, Source, SourceQuery, SourceRecord, WaitPolicy};
use crate::model::{CompressedUnreadable, Tombstone};

impl Imports for Database {
    fn sources(&self, query: SourceQuery) -> Result<Vec<Source>> {
        self.read(WaitPolicy::Full, |tx| sources::find(tx, query))
    }

    fn save_deleted_source(&self, record: &SourceRecord) -> Result<()> {
        self.write(WaitPolicy::Full, |tx| sources::save(tx, record, None))
    }

    fn save_tombstone(&self, origin: &Text, tombstone: &Tombstone) -> Result<()> {
        self.write(WaitPolicy::Full, |tx| tombstones::save(tx, origin, tombstone))
    }

    fn tombstones(&self, origin: &Text) -> Result<Vec<Tombstone>> {
        self.read(WaitPolicy::Full, |tx| tombstones::load(tx, origin))
    }

    fn relatives(&self, source: &SourceRecord, parent_alias: Option<&str>) -> Result<Vec<Text>> {
        self.read(WaitPolicy::Full, |tx| sources::relatives(tx, source, parent_alias))
    }

    fn unreadable(&self, session: &SessionRef) -> Result<Vec<CompressedUnreadable>> {
        self.read(WaitPolicy::Full, |tx| unreadable::load(tx, session))
    }
}
