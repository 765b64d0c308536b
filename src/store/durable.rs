//! A session as a storage of pi-durable: one owner at a time, and commits of entries and items together.
//!
//! What the items mean is for `lib/durable/` to know.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use super::appender::Appender;
use super::claim::{Claim, Manners, RunKind};
use super::session::Session;
use super::{consequences, echoes};
use crate::base::{Error, ErrorKind, Json, Result, Text, json, time};
use crate::engine::{Append, Change, Commit, Reach, SessionRecord, Snapshot};
use crate::model::{
    Entry, Item, ItemChange, ItemQuery, JournalBatch, Outcome, Redactions, RunStatus, Seq, Stage, Transition,
    Unfinished, journal,
};

/// In the year 9000. A later time could not be spelt.
const LATEST_WAKE_MS: i64 = 221_900_000_000_000;

/// What came of an attempt to own a storage.
#[derive(Serialize)]
#[cfg_attr(feature = "node", derive(ts_rs::TS))]
pub(crate) struct Held {
    claim: Claim,
    /// None unless it was granted.
    end: Option<StorageEnd>,
}

/// Where a storage stands.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[cfg_attr(feature = "node", derive(ts_rs::TS))]
pub(crate) struct StorageEnd {
    /// It is another after every commit, and none before the first.
    head: Option<Json>,
    count: Seq,
    last_id: Option<Text>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
#[cfg_attr(feature = "node", derive(ts_rs::TS))]
pub(crate) struct StorageCommit {
    hold_id: Text,
    after: StorageEnd,
    head: Json,
    items: ItemChange,
    /// Whether it adds to a document's string or cuts from one, which is wrong if a redaction has changed that.
    has_pieces: bool,
    /// When its tasks next need a process, in milliseconds since 1970.
    wake: Option<i64>,
}

impl Session {
    /// Takes the storage as a run would take a session. A session that has nothing yet becomes one.
    pub(crate) fn hold(&mut self, hold_id: &Text, queues: bool) -> Result<Held> {
        if !self.record.header.is_durable() {
            self.record = self.write_as(Commit::Unsynced, |snapshot| {
                let record = as_storage(snapshot)?;
                Ok((Change { record: Some(record.clone()), ..Change::default() }, record))
            })?;
        }
        let manners = Manners { queues, kind: RunKind::Hold, ..Manners::default() };
        let (claim, end) = self.claim(hold_id, manners, Commit::Unsynced, |_, snapshot| end_of(snapshot))?;
        self.seen = end.as_ref().map_or(self.seen, |end| end.count);
        Ok(Held { claim, end })
    }

    /// For a reader that is no owner.
    pub(crate) fn view_storage(&self) -> Result<StorageEnd> {
        self.read(|snapshot| as_storage(snapshot).and_then(|_| end_of(snapshot)))
    }

    pub(crate) fn end_hold(&mut self, hold_id: &Text) -> Result<()> {
        let outcome = self.write_as(Commit::Unsynced, |snapshot| {
            let mut batch = JournalBatch::new(snapshot.journal());
            batch.push(Transition::EndRun { run_id: hold_id.clone(), outcome: Outcome::Completed }, None)?;
            Ok((Change { journal: batch.steps, ..Change::default() }, ()))
        });
        self.owners.remove(hold_id);
        outcome
    }

    /// It can be repeated. It fails as `Conflict` if its owner has been replaced, or the storage is not where that left it.
    /// False, with nothing stored, if it has to be made again without pieces.
    pub(crate) fn commit_to_storage(&mut self, commit: StorageCommit, entries: &[Entry]) -> Result<bool> {
        let StorageCommit { hold_id, after, head, mut items, has_pieces, wake } = commit;
        items.puts.iter().try_for_each(|item| json::check_limits("The record", item.value.as_str()))?;
        items.puts.push(Item::head(head.clone()));
        let due = wake.map(|time| time::from_millis(time.clamp(0, LATEST_WAKE_MS)));
        let count = self.write(|snapshot| {
            let hold =
                journal::run(snapshot.journal(), &hold_id)?.filter(|run| run.status == RunStatus::Running);
            let (hold, now) = (hold.ok_or_else(replaced)?, end_of(snapshot)?);
            if now.head.as_ref() == Some(&head) {
                return Ok((Change::default(), Some(now.count)));
            } else if (&now.head, now.count) != (&after.head, after.count) {
                return Err(ErrorKind::Conflict.because("it is not as its owner left it"));
            }
            let mut batch = JournalBatch::new(snapshot.journal());
            if let Some(owed) = Unfinished::of_storage(journal::unfinished(&batch)?, &hold, due) {
                consequences::set(&mut batch, owed)?;
            }
            let (journal, mut items) = (batch.steps, Cow::Borrowed(&items));
            // The owner still has in memory what has been redacted since it opened the storage.
            let is_redacted = snapshot.state().edition != self.prompted_edition;
            if is_redacted && has_pieces {
                return Ok((Change::default(), None));
            }
            let redactions = if is_redacted { echoes::redactions(snapshot)? } else { Redactions::default() };
            if is_redacted {
                redactions.items(&mut items.to_mut().puts);
            }
            let append = appending(snapshot, entries, &redactions)?;
            let count = Some(append.state.count);
            Ok((Change { append: Some(append), items: Some(items), journal, ..Change::default() }, count))
        })?;
        self.seen = count.unwrap_or(self.seen);
        Ok(count.is_some())
    }

    pub(crate) fn items(&self, query: &ItemQuery) -> Result<Vec<Item>> {
        self.read_as(Reach::Seen, |snapshot| snapshot.items(query))
    }

    /// It is quickest if the places fall.
    pub(crate) fn entries_at(&self, places: &[Seq]) -> Result<Vec<Entry>> {
        let reach = if places.iter().all(|&seq| seq < self.seen) { Reach::Seen } else { Reach::Any };
        self.read_as(reach, |snapshot| {
            let count = snapshot.extent().count;
            let at =
                |&seq: &Seq| if seq < count { snapshot.at(seq) } else { Err(Error::damaged("its storage")) };
            places.iter().map(at).collect()
        })
    }

    /// Whether it is a storage that a worker is to go on with, now or when a task wakes.
    pub(super) fn has_work(&self) -> Result<bool> {
        let owed = self.read(|snapshot| journal::unfinished(snapshot.journal()))?;
        Ok(owed.is_some_and(|owed| owed.is_pending() && owed.stage != Stage::Abandoned))
    }
}

fn as_storage(snapshot: &mut dyn Snapshot) -> Result<SessionRecord> {
    let record = snapshot.record()?;
    if record.header.is_durable() {
        Ok(record)
    } else if snapshot.state().count == 0 && snapshot.journal().transitions(0..i64::MAX)?.is_empty() {
        Ok(SessionRecord { header: record.header.made_durable()?, ..record })
    } else {
        Err(ErrorKind::InvalidSession
            .because("it is an ordinary session, and no storage of pi-durable. Choose another `id`"))
    }
}

fn end_of(snapshot: &mut dyn Snapshot) -> Result<StorageEnd> {
    let state = snapshot.state();
    Ok(StorageEnd { count: state.count, last_id: state.last_id.clone(), head: snapshot.item_head()? })
}

/// Also a commit with no entry makes the storage the most recently active.
fn appending<'e>(
    snapshot: &mut dyn Snapshot,
    entries: &'e [Entry],
    redactions: &Redactions,
) -> Result<Append<'e>> {
    if entries.is_empty() {
        return Ok(Append { entries: Vec::new(), state: snapshot.state().clone() });
    }
    let leaf = snapshot.state().leaf.clone();
    let mut appender = Appender::new(snapshot, leaf);
    for entry in entries {
        if !appender.push(redactions.of_entry(entry)?.map_or(Cow::Borrowed(entry), Cow::Owned))? {
            return Err(Error::damaged("its storage"));
        }
    }
    appender.finish()?.0.ok_or_else(|| Error::damaged("its storage"))
}

fn replaced() -> Error {
    ErrorKind::Conflict.because("its owner has been taken for dead")
}
