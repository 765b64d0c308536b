//! Which entry each message of a retained tail came from.
//!
//! A compaction holds bare copies, but a `context_edit` and the journal name entries. So the copies are looked for
//! above the compaction, where they nearly always are the last messages.

use std::collections::{HashMap, HashSet};

use super::entry::Entry;
use super::identity::written_tail::derived_id;
use super::message::Message;
use super::tree::Tree;
use super::{context, edits, tree};
use crate::base::{Error, ErrorKind, Result, Text, json};

/// A tail may have messages that no entry has. The search for them ends after so many others in a row.
const MAX_MISSES: usize = 32;

/// What is known of one message of a tail.
#[derive(Default)]
pub(crate) struct Origin {
    pub entry_id: Option<Text>,
    /// The `replacement` of an edit from before the compaction, which the copy does not reflect.
    pub missed_edit: Option<String>,
    /// For a response, the calls that had a result which the tail lacks.
    pub dropped_results: Vec<Text>,
}

/// The origin of each message in `compaction`'s tail. The search does not end before it has passed the entries
/// in `targets`, which edits name.
pub(crate) fn trace(
    tree: &mut dyn Tree,
    compaction: &Entry,
    mut targets: HashSet<Text>,
) -> Result<Vec<Origin>> {
    let tail = json::items(compaction.retained_tail().unwrap_or_default());
    let mut search = Search::new(&tail);
    if tail.is_empty() {
        return Ok(search.origins);
    }
    (0..tail.len()).for_each(|index| _ = targets.remove(&derived_id(compaction.id(), index)));
    let outcome = tree::visit_up(tree, compaction.parent_id(), |entry| {
        search.visit(entry);
        targets.remove(entry.id());
        search.unfound == 0 || (search.misses > MAX_MISSES && targets.is_empty())
    });
    match outcome.as_ref().map_err(Error::kind) {
        // A context needs nothing above its compaction, unless an edit would then go unheeded.
        Err(ErrorKind::Corrupt) if targets.is_empty() => Ok(search.origins),
        Err(ErrorKind::NotFound | ErrorKind::InvalidSession) | Ok(()) => Ok(search.origins),
        Err(_) => outcome.map(|()| search.origins),
    }
}

/// The entry behind a message of a retained tail, where `edit` names that by the id of its copy.
pub(crate) fn origin_of_copy(tree: &mut dyn Tree, edit: &Entry, copy_id: &Text) -> Result<Option<Text>> {
    let mut compaction = None;
    tree::visit_up(tree, Some(edit.id()), |entry| {
        compaction = entry.is("compaction").then(|| entry.clone());
        compaction.is_some()
    })?;
    let Some(compaction) = compaction else { return Ok(None) };
    let length = json::each_item(compaction.retained_tail().unwrap_or_default()).count();
    let Some(index) = (0..length).find(|&index| derived_id(compaction.id(), index) == *copy_id) else {
        return Ok(None);
    };
    Ok(trace(tree, &compaction, HashSet::new())?.into_iter().nth(index).and_then(|origin| origin.entry_id))
}

struct Search {
    origins: Vec<Origin>,
    /// By fingerprint, the places in the tail that have no entry yet.
    places: HashMap<u64, Vec<usize>>,
    unfound: usize,
    misses: usize,
    /// The last edit of each entry. They are met before their targets.
    edits: HashMap<Text, String>,
    /// The calls whose results were passed since the last response, and are not in the tail.
    dropped_results: Vec<Text>,
}

impl Search {
    fn new(tail: &[&str]) -> Self {
        let mut places = HashMap::<_, Vec<_>>::new();
        for (index, message) in tail.iter().enumerate() {
            places.entry(json::fingerprint(message)).or_default().push(index);
        }
        let origins = tail.iter().map(|_| Origin::default()).collect();
        let (edits, dropped_results) = (HashMap::new(), Vec::new());
        Self { origins, places, unfound: tail.len(), misses: 0, edits, dropped_results }
    }

    fn visit(&mut self, entry: &Entry) {
        if let Some((target, replacement)) = edits::of(entry) {
            self.edits.entry(target).or_insert_with(|| replacement.to_owned());
        } else if !entry.is("compaction") {
            for message in context::messages_of(entry) {
                self.compare(entry.id(), &message);
            }
        }
    }

    fn compare(&mut self, id: &Text, json: &str) {
        let edit = self.edits.remove(id);
        let edited = edit.as_deref().and_then(|edit| edits::with_content(json, edit));
        let found = match edited.and_then(|edited| self.take(&edited)) {
            Some(index) => Some((index, None)),
            None => self.take(json).map(|index| (index, edit)),
        };
        let message = Message::new(json);
        let dropped_results =
            if message.is_response() { std::mem::take(&mut self.dropped_results) } else { Vec::new() };
        if let Some((index, missed_edit)) = found {
            self.origins[index] = Origin { entry_id: Some(id.clone()), missed_edit, dropped_results };
            (self.unfound, self.misses) = (self.unfound - 1, 0);
        } else {
            self.dropped_results.extend(message.answered_call());
            self.misses += 1;
        }
    }

    fn take(&mut self, message: &str) -> Option<usize> {
        self.places.get_mut(&json::fingerprint(message))?.pop()
    }
}
