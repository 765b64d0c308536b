//! A session's reads beyond those of the harness's interface.

use std::borrow::Cow;
use std::ops::Range;

use super::lookup;
use super::session::Session;
use crate::base::{ErrorKind, Json, Result, Text};
use crate::model::{
    CompactionLimits, CompactionPlan, ContextMessage, Entry, Seq, Settings, View, compaction, context, tree,
};

impl Session {
    /// How many entries the session has now.
    pub fn entry_count(&self) -> Result<u32> {
        self.read(|snapshot| Ok(snapshot.state().count))
    }

    /// Every ancestor of an entry, through compactions, root first. In a fork at an entry they end where that starts.
    pub fn path_to_root(&self, leaf_id: Option<&Text>) -> Result<Vec<Entry>> {
        self.read(|snapshot| tree::path_to_root(snapshot, leaf_id)).map(tree::entries)
    }

    /// Hands over the path to an entry as it is read, leaf first: the live path, or else all of it.
    pub(crate) fn read_path(&self, leaf_id: &Text, is_live: bool, take: &mut dyn FnMut(Entry)) -> Result<()> {
        let mut take = |(_, entry)| take(entry);
        self.read(|snapshot| {
            if is_live {
                tree::walk_up(snapshot, Some(leaf_id), tree::end_of_live_path(), &mut take)
            } else {
                tree::walk_to_root(snapshot, Some(leaf_id), &mut take)
            }
        })
    }

    /// The entries from a compaction's `firstKeptEntryId` up to it; none unless all are there.
    pub(crate) fn kept_entries(&self, compaction_id: &Text) -> Result<Vec<Entry>> {
        self.read(|snapshot| match snapshot.find(compaction_id)? {
            Some((_, compaction)) => tree::kept_by(snapshot, &compaction).map(tree::entries),
            None => Err(ErrorKind::NotFound.missing_entry(compaction_id)),
        })
    }

    /// The settings over the whole path to an entry, as far as the session holds it.
    pub fn settings(&self, leaf_id: Option<&Text>) -> Result<Settings> {
        let Some(id) = leaf_id else { return Ok(Settings::default()) };
        self.read(|snapshot| lookup::settings(snapshot, id))
    }

    /// The messages that a model is given at the leaf.
    pub fn context(&self) -> Result<Vec<ContextMessage>> {
        self.require_ordinary("Ask a conversation of its Harness")?;
        Ok(self.view()?.messages)
    }

    pub(super) fn view(&self) -> Result<View> {
        self.read(|snapshot| {
            lookup::require_leaf(snapshot, self.leaf.as_ref())?;
            View::at(snapshot, self.leaf.as_ref())
        })
    }

    /// Where to cut the context at the leaf, if it is due for [`Session::replace_history`].
    pub fn plan_compaction(&self, limits: CompactionLimits) -> Result<Option<CompactionPlan>> {
        let (view, path) = self.read(|snapshot| {
            lookup::require_leaf(snapshot, self.leaf.as_ref())?;
            let path = tree::entries(tree::live_path(snapshot, self.leaf.as_ref())?);
            Ok((View::of(snapshot, &path)?, path))
        })?;
        Ok(compaction::plan(&path, view, limits))
    }

    /// The first `length` messages that a summary would be made of now, and those that would stay.
    pub(crate) fn cut_context(&self, length: u32) -> Result<(Vec<Json>, Vec<Json>)> {
        Ok(compaction::cut_after(self.view()?, length as usize))
    }

    /// What a model may see of the entries around one, or else of the last so many.
    pub(crate) fn shown(&self, id: Option<&Text>, count: u32) -> Result<Vec<Entry>> {
        let entries = id.map_or_else(|| self.history(None, Some(count)), |id| self.around(id, count))?;
        let visibility = self.read(lookup::visibility)?;
        Ok(entries.iter().filter_map(|entry| visibility.show(entry)).map(Cow::into_owned).collect())
    }

    /// Whether the leaf is `earlier`, or follows it by entries that add nothing to the context, such as labels.
    pub(crate) fn has_context_of(&self, earlier: Option<&Text>) -> Result<bool> {
        let ends = |entry: &Entry| Some(entry.id()) == earlier || context::is_affected_by(entry);
        let path = self.read(|snapshot| tree::walk(snapshot, self.leaf.as_ref(), ends))?;
        Ok(path.first().map(|(_, entry)| entry).filter(|entry| ends(entry)).map(Entry::id) == earlier)
    }

    /// Only a redaction changes an entry, so a long read can take a new snapshot for each page. A snapshot that is held
    /// for long keeps the database from tidying up behind it.
    pub(super) fn for_each_page(
        &self,
        mut range: Range<Seq>,
        kind: Option<&Text>,
        mut take: impl FnMut(Vec<Entry>) -> Result<()>,
    ) -> Result<()> {
        while !range.is_empty() {
            take(self.read(|snapshot| snapshot.next_page(&mut range, kind))?)?;
        }
        Ok(())
    }

    pub(super) fn collect(&self, range: Range<Seq>, kind: Option<&Text>) -> Result<Vec<Entry>> {
        let mut entries = Vec::new();
        self.for_each_page(range, kind, |page| {
            entries.extend(page);
            Ok(())
        })?;
        Ok(entries)
    }
}
