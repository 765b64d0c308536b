//! Mends a session that was stored as a fork, and whose file has since shown that it only lost a line.
//!
//! A stored entry cannot be given another parent. But a parent may come later, so an entry that says nothing
//! takes the lost one's id.

use std::borrow::Cow;

use crate::base::{Result, Text};
use crate::engine::Snapshot;
use crate::jsonl::Outline;
use crate::model::{Entry, entry, tree};
use crate::store::appender::Appender;

const CUSTOM_TYPE: &str = "lost_entry";

pub(super) fn is_stand_in(entry: &Entry) -> bool {
    entry.is("custom") && entry.fields().is("customType", CUSTOM_TYPE)
}

/// Gives the stored entries the ancestors that the outline has for them. Returns the lines of those that lacked them.
pub(super) fn add(appender: &mut Appender, outline: &Outline) -> Result<Vec<u32>> {
    let mut lines = Vec::new();
    for &at in &outline.false_cuts {
        let Some((_, orphan)) = appender.snapshot.find(outline.id(at))? else { continue };
        let Some(lost) = orphan.parent_id() else { continue };
        if appender.snapshot.find(lost)?.is_some() {
            continue;
        }
        let parent = match outline.parent_id(at) {
            Some(parent) if descends_from(appender.snapshot, parent, lost)? => None,
            parent => parent,
        };
        let timestamp = orphan.fields().text("timestamp").unwrap_or_default();
        let fields = [("customType", Some(Text::from(CUSTOM_TYPE).to_json()))];
        let stand_in = Entry::parse(entry::compose_json("custom", lost, parent, &timestamp, &fields))?;
        if appender.compare_with_existing(&stand_in)?.is_none() {
            appender.push(Cow::Owned(stand_in))?;
        }
        lines.push(outline.line(at));
    }
    Ok(lines)
}

/// The entry before an orphan can be its descendant, since a parent may come later in a file.
fn descends_from(snapshot: &mut dyn Snapshot, id: &Text, lost: &Text) -> Result<bool> {
    if id == lost || snapshot.find(id)?.is_none() {
        return Ok(id == lost);
    }
    let path = tree::end_of_path(snapshot, Some(id), usize::MAX)?;
    Ok(path.first().is_some_and(|(_, top)| top.parent_id() == Some(lost)))
}
