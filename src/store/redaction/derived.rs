//! A session's derived state after some of its entries have been redacted, without reading all the others.

use std::collections::BTreeMap;

use crate::base::{Result, Text};
use crate::engine::Snapshot;
use crate::model::hints::Title;
use crate::model::{Entry, Seq, State, label_of, name_of, title};

pub(super) struct Change<'a> {
    pub old: &'a Entry,
    pub new: &'a Entry,
}

/// Each label that changes comes with its target.
type Labels = Vec<(Text, Option<Text>)>;

/// No redaction changes what the leaf, the totals and the settings are read from.
pub(super) fn after(snapshot: &mut dyn Snapshot, changes: &BTreeMap<Seq, Change>) -> Result<(State, Labels)> {
    let mut state = snapshot.state().clone();
    state.begin_edition();
    let changes_first = changes.values().any(|Change { old, new }| {
        let before = title_of(old);
        (before.is_none() || before == state.first_message) && before != title_of(new)
    });
    if changes_first {
        state.first_message = first_message(snapshot, changes)?;
    }
    if changes_first
        || state.hints.title != Title::First
        || changes.values().any(|change| !change.old.is("message"))
    {
        state.hints.title = Title::Unknown;
    }
    let mut last_name = None;
    each_from_first_changed(snapshot, changes, "session_info", |entry| last_name = Some(name_of(entry)))?;
    state.name = last_name.unwrap_or(state.name);
    let mut labels: BTreeMap<_, _> = changes.values().filter_map(|change| label_of(change.new)).collect();
    each_from_first_changed(snapshot, changes, "label", |entry| {
        labels.extend(label_of(entry).filter(|(target, _)| labels.contains_key(target)));
    })?;
    Ok((state, labels.into_iter().collect()))
}

fn title_of(entry: &Entry) -> Option<Text> {
    title::start_of_message(&entry.message()?)
}

/// It reads little further than it must, since what follows may be large or damaged.
fn first_message(snapshot: &mut dyn Snapshot, changes: &BTreeMap<Seq, Change>) -> Result<Option<Text>> {
    let (count, mut first) = (snapshot.state().count, 0);
    while first < count {
        let mut some = first..count.min(first.saturating_mul(2).max(1));
        for (seq, entry) in (first..).zip(snapshot.next_page(&mut some, None)?) {
            if let Some(title) = title_of(changes.get(&seq).map_or(&entry, |change| change.new)) {
                return Ok(Some(title));
            }
        }
        first = some.start;
    }
    Ok(None)
}

/// Gives the new form of each entry of a type, from the first of them that changes.
fn each_from_first_changed(
    snapshot: &mut dyn Snapshot,
    changes: &BTreeMap<Seq, Change>,
    kind: &str,
    mut take: impl FnMut(&Entry),
) -> Result<()> {
    let Some((&first, _)) = changes.iter().find(|(_, change)| change.old.is(kind)) else { return Ok(()) };
    let by_id: BTreeMap<&Text, &Entry> =
        changes.values().map(|change| (change.new.id(), change.new)).collect();
    let mut rest = first..snapshot.state().count;
    while !rest.is_empty() {
        for entry in snapshot.next_page(&mut rest, Some(&kind.into()))? {
            take(by_id.get(entry.id()).unwrap_or(&&entry));
        }
    }
    Ok(())
}
