//! Which entries repeat what another one says. Engines index them by these hashes, which are part of the file format.
//!
//! A compaction repeats the messages that it retains, and an export for the `pi` command writes those out as entries.
//! A rewind takes custom messages and edits along to the new branch.

use std::collections::BTreeSet;

use crate::base::{Result, json};
use crate::model::entry::Entry;
use crate::model::identity::{fingerprint, written_tail};
use crate::model::message::Message;
use crate::model::tree::Tree;
use crate::model::{context, edits, tree};

/// A hash of what a message says, and when.
pub(crate) type Gist = u64;

/// As much of a gist as an index keeps.
pub(crate) fn key(gist: Gist) -> u32 {
    (gist >> 32) as u32
}

/// The keys of all that this entry may be a copy of.
pub(crate) fn keys(entry: &Entry) -> BTreeSet<u32> {
    let is_written_out = || {
        written_tail::has_derived_form(entry.id())
            && entry.id().escaped().bytes().all(|byte| byte.is_ascii_hexdigit())
    };
    let gists = match entry.kind().escaped() {
        "compaction" => {
            let tail = json::each_item(entry.retained_tail().unwrap_or_default());
            tail.chain(entry.fields().get("systemMessage")).map(of_message).collect()
        }
        kind if matches!(kind, "custom_message" | "context_edit") || is_written_out() => of_entry(entry),
        _ => Vec::new(),
    };
    gists.into_iter().map(key).collect()
}

/// The message that an export has written out as this entry, or else the entry itself.
pub(crate) fn original(tree: &mut dyn Tree, entry: Entry) -> Result<Entry> {
    if !entry.is("message") || keys(&entry).is_empty() {
        return Ok(entry);
    }
    let (gists, mut found) = (of_entry(&entry), None);
    tree::visit_up(tree, entry.parent_id(), |above| {
        found = (above.is("message") && keys(above).is_empty() && of_entry(above) == gists)
            .then(|| above.clone());
        found.is_some()
    })?;
    Ok(found.unwrap_or(entry))
}

/// The gists of an entry's copies. For an edit, they include the message that it makes of its target.
pub(crate) fn wanted(tree: &mut dyn Tree, entry: &Entry) -> Result<Vec<Gist>> {
    let mut gists = of_entry(entry);
    if let Some((target, replacement)) = edits::of(entry)
        && let Some((_, target)) = tree.find(&target)?
    {
        gists.extend(edits::applied_to(&target, replacement).iter().flat_map(of_entry));
    }
    Ok(gists)
}

pub(super) fn of_entry(entry: &Entry) -> Vec<Gist> {
    if entry.is("context_edit") {
        return vec![fingerprint(entry)];
    }
    // A compaction's system message comes first, and is not its own.
    context::own_messages(entry).last().map(|message| of_message(message)).into_iter().collect()
}

pub(super) fn of_message(json: &str) -> Gist {
    let message = Message::new(json);
    ["role", "timestamp", "toolCallId", "content", "summary", "command", "output"]
        .into_iter()
        .fold(0, |gist, key| json::combine(gist, json::fingerprint(message.get(key).unwrap_or_default())))
}
