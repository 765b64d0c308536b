//! A summary, a response or a tool that was under way during a redaction may repeat its text. So what a handle writes loses that text
//! too, until its next prompt. A user's message stays as it is, since it says the text anew.

use crate::base::Result;
use crate::engine::{Change, HostValueChange, Snapshot};
use crate::model::{Edition, Entry, Message, Redactions};

/// What an entry is to be stored as, if not as it is. `prompted` is the session's edition at its writer's last prompt.
pub(super) fn of_entry(
    snapshot: &mut dyn Snapshot,
    prompted: Edition,
    entry: &Entry,
) -> Result<Option<Entry>> {
    let edition = snapshot.state().edition;
    let is_summary = entry.is("compaction") || entry.is("branch_summary");
    if edition == 0 || (edition == prompted && !is_summary) || is_prompt(entry) {
        return Ok(None);
    }
    redactions(snapshot)?.of_entry(entry)
}

pub(super) fn remove_from_journal(
    snapshot: &mut dyn Snapshot,
    prompted: Edition,
    change: &mut Change,
) -> Result<()> {
    let event = match &mut change.host_value {
        Some(HostValueChange::AddEvent(event)) => Some(&mut event.event),
        _ => None,
    };
    if snapshot.state().edition != prompted && (event.is_some() || !change.journal.is_empty()) {
        redactions(snapshot)?.journal(&mut change.journal, event);
    }
    Ok(())
}

fn is_prompt(entry: &Entry) -> bool {
    Message::of(entry).is_some_and(|message| message.has_role("user"))
}

pub(super) fn redactions(snapshot: &mut dyn Snapshot) -> Result<Redactions> {
    let id = snapshot.record()?.header.id;
    snapshot.redactions(&id).map(Redactions::from)
}
