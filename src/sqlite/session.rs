//! A handle on one session, and its reads.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use super::catalog::{Identity, Listing};
use super::database::{Database, Pace};
use super::derived;
use super::head::Head;
use super::layout::Layout;
use super::tx::Tx;
use super::view::View;
use crate::entry::{Seq, short_id};
use crate::presence::Presence;
use crate::tree::{self, Node, Tree};
use crate::{
    ContextMessage, Cursor, Entry, Error, ErrorKind, Metadata, Result, SessionStorage, Settings, Stats, Text,
    context,
};

/// One session of a [`Store`](crate::Store).
///
/// Reads see everything committed by anyone. The leaf is the handle's own: it moves only by the
/// handle's appends, or by [`Session::refresh`].
pub struct Session {
    pub(super) database: Arc<Database>,
    pub(super) identity: Identity,
    pub(super) layout: Layout,
    pub(super) pace: Pace,
    pub(super) leaf: Option<Text>,
    /// The entry count when this handle last appended or refreshed.
    pub(super) seen: Seq,
    /// Proof of life for the runs that this handle started and has not ended.
    pub(super) runs: HashMap<Text, Arc<Presence>>,
    metadata: Metadata,
}

impl Session {
    pub(super) fn load(database: &Arc<Database>, tx: &Tx, listing: &Listing) -> Result<Self> {
        let state = Head::load(tx, &listing.identity())?.state;
        Ok(Self {
            database: Arc::clone(database),
            identity: listing.identity(),
            layout: listing.layout(tx)?,
            pace: Pace::Patient,
            leaf: state.leaf,
            seen: state.count,
            runs: HashMap::new(),
            metadata: listing.metadata(database),
        })
    }

    /// Runs one call only if it needs no waiting, syncing or large read. Otherwise it returns none,
    /// having changed nothing, and the call can be made again on a thread that may block.
    pub(crate) fn without_waiting<T>(
        &mut self,
        call: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Option<Result<T>> {
        self.pace = Pace::Now;
        let mut session = scopeguard::guard(self, |session| session.pace = Pace::Patient);
        Some(call(&mut session))
            .filter(|outcome| !outcome.as_ref().is_err_and(|error| error.kind() == ErrorKind::Busy))
    }

    /// Takes over the leaf of whoever appended last.
    pub fn refresh(&mut self) -> Result<()> {
        (self.leaf, self.seen) =
            self.view(|view| Ok((view.head.state.leaf.take(), view.head.state.count)))?;
        Ok(())
    }

    /// How many entries the session has now.
    pub fn entry_count(&self) -> Result<u32> {
        self.view(|view| Ok(view.head.state.count))
    }

    /// Every ancestor of an entry, through compactions, root first.
    pub fn path_to_root(&self, leaf_id: Option<&Text>) -> Result<Vec<Entry>> {
        self.view(|view| tree::path_to_root(view, leaf_id)).map(without_seqs)
    }

    /// The entries from a compaction's `firstKeptEntryId` up to it; none unless all are there.
    pub(crate) fn kept_entries(&self, compaction_id: &Text) -> Result<Vec<Entry>> {
        let kept = |view: &mut View| match view.find(compaction_id)? {
            Some((_, compaction)) => tree::kept_by(view, &compaction),
            None => Err(ErrorKind::NotFound.missing_entry(compaction_id)),
        };
        self.view(kept).map(without_seqs)
    }

    /// The settings over the whole path to an entry, as far as the session holds it.
    pub fn settings(&self, leaf_id: Option<&Text>) -> Result<Settings> {
        leaf_id.map_or_else(|| Ok(Settings::default()), |id| self.view(|view| view.settings(id)))
    }

    /// The messages that a model is given at the leaf.
    pub fn context(&self) -> Result<Vec<ContextMessage>> {
        context::build(&self.path_to_root_or_compaction(self.leaf_id()?.as_ref())?)
    }

    pub(super) fn view<T>(&self, work: impl FnOnce(&mut View) -> Result<T>) -> Result<T> {
        let read = |tx: &Tx| work(&mut View::new(tx, &self.layout, Head::load(tx, &self.identity)?));
        self.database.read(self.pace, read).map_err(|error| self.locate(error))
    }

    pub(super) fn edit<T>(&self, work: impl FnOnce(&mut View) -> Result<T>) -> Result<T> {
        let write = |tx: &Tx| work(&mut View::new(tx, &self.layout, Head::load(tx, &self.identity)?));
        self.database.write(self.pace, write).map_err(|error| self.locate(error))
    }

    pub(super) fn locate(&self, error: Error) -> Error {
        in_session(error, &self.database, &self.identity.id)
    }

    /// Entries never change, so a long read can let go of its snapshot between pages. That keeps the
    /// write-ahead log from growing behind it.
    pub(super) fn for_each_page(
        &self,
        mut range: Range<Seq>,
        kind: Option<&Text>,
        mut take: impl FnMut(Vec<Entry>) -> Result<()>,
    ) -> Result<()> {
        while !range.is_empty() {
            take(self.view(|view| view.next_page(&mut range, kind))?)?;
        }
        Ok(())
    }

    fn collect(&self, range: Range<Seq>, kind: Option<&Text>) -> Result<Vec<Entry>> {
        let mut entries = Vec::new();
        self.for_each_page(range, kind, |page| {
            entries.extend(page);
            Ok(())
        })?;
        Ok(entries)
    }
}

impl SessionStorage for Session {
    fn metadata(&self) -> &Metadata {
        &self.metadata
    }

    fn leaf_id(&self) -> Result<Option<Text>> {
        let Some(leaf) = &self.leaf else { return Ok(None) };
        self.view(|view| view.seq_of(leaf))?.ok_or_else(|| ErrorKind::InvalidSession.missing_entry(leaf))?;
        Ok(Some(leaf.clone()))
    }

    fn set_leaf_id(&mut self, leaf_id: Option<&Text>) -> Result<()> {
        self.move_leaf(leaf_id).map(drop)
    }

    fn create_entry_id(&self) -> Result<Text> {
        self.view(|view| unused_id(view))
    }

    fn append_entry(&mut self, entry: &Entry) -> Result<()> {
        self.append_entries(std::slice::from_ref(entry), None).map(drop)
    }

    fn entry(&self, id: &Text) -> Result<Option<Entry>> {
        Ok(self.view(|view| view.find(id))?.map(|(_, entry)| entry))
    }

    fn find_entries(&self, kind: &Text) -> Result<Vec<Entry>> {
        self.collect(0..self.entry_count()?, Some(kind))
    }

    fn label(&self, id: &Text) -> Result<Option<Text>> {
        self.view(|view| derived::label(view.tx, view.layout.key, id))
    }

    fn session_name(&self) -> Result<Option<Text>> {
        self.view(|view| Ok(view.head.state.name.take()))
    }

    fn session_stats(&self) -> Result<Stats> {
        self.view(|view| Ok(view.head.state.stats))
    }

    fn path_to_root_or_compaction(&self, leaf_id: Option<&Text>) -> Result<Vec<Entry>> {
        self.view(|view| tree::live_path(view, leaf_id)).map(without_seqs)
    }

    fn entries(&self, cursor: Cursor) -> Result<Vec<Entry>> {
        self.collect(cursor.range(self.entry_count()?), None)
    }
}

impl std::fmt::Debug for Session {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Session").field(&self.metadata.path).finish()
    }
}

pub(super) fn in_session(error: Error, database: &Database, id: &Text) -> Error {
    error.within(|| format!("Session {id} in {}", database.name))
}

pub(super) fn unused_id(view: &View) -> Result<Text> {
    loop {
        let id = short_id(fastrand::u64(..));
        if view.candidates(&id)?.is_empty() {
            return Ok(id);
        }
    }
}

fn without_seqs(path: Vec<Node>) -> Vec<Entry> {
    path.into_iter().map(|(_, entry)| entry).collect()
}
