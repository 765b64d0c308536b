//! Finding a session's branches, and reading along them.

use std::collections::VecDeque;

use super::session::Session;
use super::{hints, lookup};
use crate::base::{ErrorKind, Result, Text};
use crate::engine::Snapshot;
use crate::model::{Entry, Seq, tree};

impl Session {
    /// The entries whose parent is this one, or the roots, in append order and without `leaf` entries.
    pub fn children(&self, parent: Option<&Text>) -> Result<Vec<Entry>> {
        let range = self.read(|snapshot| {
            let start = parent.map_or(Ok(0), |parent| first_possible_child(snapshot, parent))?;
            Ok(start..snapshot.state().count)
        })?;
        let mut children = Vec::new();
        self.for_each_page(range, None, |page| {
            children
                .extend(page.into_iter().filter(|entry| entry.parent_id() == parent && !entry.is("leaf")));
            Ok(())
        })?;
        Ok(children)
    }

    /// The last `limit` entries of the path to the leaf, or of the path above the entry `before`. It goes
    /// through compactions, comes oldest first, and costs only what it returns.
    pub fn history(&self, before: Option<&Text>, limit: Option<u32>) -> Result<Vec<Entry>> {
        let limit = limit.map_or(usize::MAX, |limit| limit as usize);
        self.read(|snapshot| {
            if before.is_none() {
                lookup::require_leaf(snapshot, self.leaf.as_ref())?;
                return tree::end_of_path(snapshot, self.leaf.as_ref(), limit);
            }
            let mut path = tree::end_of_path(snapshot, before, limit.saturating_add(1))?;
            path.pop();
            Ok(path)
        })
        .map(tree::entries)
    }

    /// An entry with up to `reach` of its ancestors and of its descendants, oldest first. Where it has several
    /// branches below it, the leaf's is taken, or else the first.
    pub fn around(&self, id: &Text, reach: u32) -> Result<Vec<Entry>> {
        let reach = reach as usize;
        let path = self.read(|snapshot| tree::end_of_path(snapshot, Some(id), reach.saturating_add(1)))?;
        let place = path.last().map_or(0, |(seq, _)| *seq);
        if reach == 0 {
            return Ok(tree::entries(path));
        }
        let below = match self.towards_leaf(place, reach)? {
            Some(below) => below,
            None => self.first_descendants(id, place, reach)?,
        };
        Ok([tree::entries(path), below].concat())
    }

    /// Those of these entries that are off the current branch.
    pub(crate) fn abandoned(&self, ids: &[Text]) -> Result<Vec<Text>> {
        self.read(|snapshot| {
            let known = snapshot.state().hints.abandoned.clone();
            let ranges = if known.is_some() { known } else { hints::completed(snapshot)?.hints.abandoned };
            let mut found = Vec::new();
            for id in ids {
                let seq = lookup::place_of(snapshot, id)?;
                found.extend(
                    seq.filter(|seq| ranges.iter().flatten().any(|range| range.contains(seq)))
                        .map(|_| id.clone()),
                );
            }
            Ok(found)
        })
    }

    /// The first entries on the way from the one at `place` to the leaf. None if that is no ancestor of the leaf.
    fn towards_leaf(&self, place: Seq, count: usize) -> Result<Option<Vec<Entry>>> {
        const PAGE: usize = 256;
        let (mut below, mut next) = (VecDeque::new(), self.leaf.clone());
        while let Some(id) = next.take() {
            let page = self.read(|snapshot| tree::end_of_path(snapshot, Some(&id), PAGE))?;
            next =
                page.first().filter(|_| page.len() == PAGE).and_then(|(_, entry)| entry.parent_id().cloned());
            for (seq, entry) in page.into_iter().rev() {
                if seq <= place {
                    return Ok((seq == place).then(|| below.into()));
                }
                below.push_front(entry);
                below.truncate(count);
            }
        }
        Ok(None)
    }

    fn first_descendants(&self, id: &Text, place: Seq, count: usize) -> Result<Vec<Entry>> {
        let (mut below, mut range) = (Vec::<Entry>::new(), place + 1..self.entry_count()?);
        while below.len() < count && !range.is_empty() {
            for entry in self.read(|snapshot| snapshot.next_page(&mut range, None))? {
                if below.len() < count
                    && !entry.is("leaf")
                    && entry.parent_id() == Some(below.last().map_or(id, Entry::id))
                {
                    below.push(entry);
                }
            }
        }
        Ok(below)
    }
}

/// Only an entry that was appended while its parent was missing can come before that parent.
fn first_possible_child(snapshot: &mut dyn Snapshot, parent: &Text) -> Result<Seq> {
    let place =
        lookup::place_of(snapshot, parent)?.ok_or_else(|| ErrorKind::NotFound.missing_entry(parent))?;
    let changes = snapshot.derived()?.settings_changes;
    Ok(changes.range(..place).find(|(_, settings)| settings.ends_at(parent)).map_or(place, |(seq, _)| *seq))
}
