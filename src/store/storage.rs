//! The interface that the harness expects of a session.

use super::lookup;
use super::session::Session;
use crate::base::{Result, Text};
use crate::model::{Cursor, Entry, Metadata, Stats, tree};

/// The twelve methods of pi's `SessionStorage`, with the answers of its JSONL store.
pub trait SessionStorage {
    /// What the session had when this handle was opened.
    fn metadata(&self) -> &Metadata;

    /// The entry that the next one will be a child of.
    fn leaf_id(&self) -> Result<Option<Text>>;

    /// Moves the leaf by appending a `leaf` entry.
    fn set_leaf_id(&mut self, leaf_id: Option<&Text>) -> Result<()>;

    /// An id that no entry of the session has.
    fn create_entry_id(&self) -> Result<Text>;

    /// Commits an entry and moves the leaf. Appending the same entry again has no effect.
    fn append_entry(&mut self, entry: &Entry) -> Result<()>;

    /// The entry with this id.
    fn entry(&self, id: &Text) -> Result<Option<Entry>>;

    /// Every entry of one type, in append order.
    fn find_entries(&self, kind: &Text) -> Result<Vec<Entry>>;

    /// The label that an entry has now.
    fn label(&self, id: &Text) -> Result<Option<Text>>;

    /// The name from the last `session_info` entry or update, whichever came later.
    fn session_name(&self) -> Result<Option<Text>>;

    /// Totals over every branch.
    fn session_stats(&self) -> Result<Stats>;

    /// The entries that a context at `leaf_id` is built from, root first.
    fn path_to_root_or_compaction(&self, leaf_id: Option<&Text>) -> Result<Vec<Entry>>;

    /// A run of entries in append order.
    fn entries(&self, cursor: Cursor) -> Result<Vec<Entry>>;
}

impl SessionStorage for Session {
    fn metadata(&self) -> &Metadata {
        &self.metadata
    }

    fn leaf_id(&self) -> Result<Option<Text>> {
        if self.leaf.is_some() {
            self.read(|snapshot| lookup::require_leaf(snapshot, self.leaf.as_ref()))?;
        }
        Ok(self.leaf.clone())
    }

    fn set_leaf_id(&mut self, leaf_id: Option<&Text>) -> Result<()> {
        self.move_leaf(leaf_id)?;
        Ok(())
    }

    fn create_entry_id(&self) -> Result<Text> {
        self.read(lookup::unused_entry_id)
    }

    fn append_entry(&mut self, entry: &Entry) -> Result<()> {
        self.append_entries(std::slice::from_ref(entry), None)?;
        Ok(())
    }

    fn entry(&self, id: &Text) -> Result<Option<Entry>> {
        Ok(self.read(|snapshot| snapshot.find(id))?.map(|(_, entry)| entry))
    }

    fn find_entries(&self, kind: &Text) -> Result<Vec<Entry>> {
        self.collect(0..self.entry_count()?, Some(kind))
    }

    fn label(&self, id: &Text) -> Result<Option<Text>> {
        self.read(|snapshot| snapshot.label(id))
    }

    fn session_name(&self) -> Result<Option<Text>> {
        self.read(|snapshot| Ok(snapshot.record()?.name(snapshot.state())))
    }

    fn session_stats(&self) -> Result<Stats> {
        self.read(|snapshot| Ok(snapshot.state().stats))
    }

    fn path_to_root_or_compaction(&self, leaf_id: Option<&Text>) -> Result<Vec<Entry>> {
        self.read(|snapshot| tree::live_path(snapshot, leaf_id)).map(tree::entries)
    }

    fn entries(&self, cursor: Cursor) -> Result<Vec<Entry>> {
        self.collect(cursor.range(self.entry_count()?), None)
    }
}
