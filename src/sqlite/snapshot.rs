//! The engine's [`Snapshot`]: a session within one transaction.

use std::ops::Range;
use std::rc::Rc;

use super::connection::{OwnerLocks, Transaction};
use super::encoding::pos;
use super::tables::{
    ANY_KIND, Chunk, Head, JournalRows, SessionRow, chunks, derived, host_values, id_hash, items, redactions,
    sessions, waiters,
};
use crate::base::{Error, Json, Result, Text};
use crate::engine::{EntryMap, JournalSnapshot, SessionRecord, Snapshot};
use crate::model::{
    Derived, Entry, EventFilter, Item, ItemQuery, Node, OwnerId, Record, RecordKey, Records, Redaction, Run,
    Seq, SettingsSnapshot, State, StoredTransition, ToolCall, Tree, TurnEvent,
};

pub(crate) struct SqliteSnapshot<'t> {
    pub head: Head,
    tx: &'t Transaction<'t>,
    owners: &'t OwnerLocks,
    map: &'t EntryMap,
    /// The chunk read last, which a walk mostly needs again.
    chunk: Option<Rc<Chunk>>,
}

impl<'t> SqliteSnapshot<'t> {
    pub fn new(tx: &'t Transaction<'t>, owners: &'t OwnerLocks, map: &'t EntryMap, head: Head) -> Self {
        Self { head, tx, owners, map, chunk: None }
    }

    /// The entries whose id has the same hash as this one.
    fn candidates(&self, id: &Text) -> Result<Vec<Seq>> {
        let hash = id_hash(id);
        let mut seqs: Vec<Seq> =
            self.head.recent().filter(|(recent, _)| *recent == hash).map(|(_, seq)| seq).collect();
        for &log in &self.map.logs {
            let found =
                self.tx.column("SELECT seq FROM entry_ids WHERE log = ?1 AND hash = ?2", (log, hash))?;
            seqs.extend(found.into_iter().filter_map(|seq| self.map.seq_at(pos(log, seq))));
        }
        Ok(seqs)
    }

    fn rows(&self) -> JournalRows<'t> {
        JournalRows { tx: self.tx, session: self.map.key }
    }
}

impl Tree for SqliteSnapshot<'_> {
    fn at(&mut self, seq: Seq) -> Result<Entry> {
        let pos = self.map.range_at(seq).pos;
        let chunk = match self.chunk.take().filter(|chunk| chunk.header.range().contains(&pos)) {
            Some(chunk) => chunk,
            None => Chunk::holding(self.tx, pos, ANY_KIND)?.ok_or_else(|| chunks::damaged(pos))?,
        };
        self.chunk.insert(chunk).entry(pos)
    }

    fn find(&mut self, id: &Text) -> Result<Option<Node>> {
        for seq in self.candidates(id)? {
            let entry = self.at(seq)?;
            if entry.id() == id {
                return Ok(Some((seq, entry)));
            }
        }
        Ok(None)
    }
}

impl Snapshot for SqliteSnapshot<'_> {
    fn state(&self) -> &State {
        &self.head.state
    }

    fn record(&mut self) -> Result<SessionRecord> {
        sessions::require_quick_header(self.tx, "key", self.map.key)?;
        Ok(SessionRow::by_key(self.tx, self.map.key)?.ok_or_else(|| Error::damaged("its header"))?.record)
    }

    fn is_unused(&mut self, id: &Text) -> Result<bool> {
        Ok(self.candidates(id)?.is_empty())
    }

    fn next_page(&mut self, range: &mut Range<Seq>, kind: Option<&Text>) -> Result<Vec<Entry>> {
        self.map.next_page(self.tx, range, kind)
    }

    fn label(&mut self, target: &Text) -> Result<Option<Text>> {
        derived::label(self.tx, self.map.key, target)
    }

    fn settings_at(&mut self, seq: Seq) -> Result<SettingsSnapshot> {
        derived::settings_at(self.tx, self.map.key, seq)
    }

    fn derived(&mut self) -> Result<Derived> {
        derived::load(self.tx, self.map.key, self.head.state.clone())
    }

    fn redactions(&mut self, id: &Text) -> Result<Vec<Redaction>> {
        redactions::load(self.tx, std::slice::from_ref(id))
    }

    fn items(&self, query: &ItemQuery) -> Result<Vec<Item>> {
        items::find(self.tx, self.map.key, query)
    }

    fn journal(&self) -> &dyn JournalSnapshot {
        self
    }
}

impl Records for SqliteSnapshot<'_> {
    fn record(&self, key: &RecordKey) -> Result<Option<Record>> {
        self.rows().record(key)
    }
}

impl JournalSnapshot for SqliteSnapshot<'_> {
    fn open_runs(&self) -> Result<Vec<(Run, OwnerId)>> {
        self.rows().open_runs()
    }

    fn waiters(&self, last: OwnerId) -> Result<Vec<OwnerId>> {
        waiters::list(self.tx, self.map.key, last)
    }

    fn is_alive(&self, owner: OwnerId) -> bool {
        self.owners.is_alive(owner)
    }

    fn call_with_operation(&self, operation_id: &Text) -> Result<Option<ToolCall>> {
        self.rows().by_operation(operation_id)
    }

    fn transitions(&self, numbers: Range<i64>) -> Result<Vec<(i64, StoredTransition)>> {
        self.rows().first_transitions(numbers)
    }

    fn span(&self, key: &RecordKey) -> Result<Option<Range<i64>>> {
        self.rows().span(key.clone())
    }

    fn events(&self, filter: &EventFilter) -> Result<Vec<TurnEvent>> {
        host_values::events(self.tx, self.map.key, filter)
    }

    fn count_events(&self, filter: &EventFilter) -> Result<u32> {
        host_values::count_events(self.tx, self.map.key, filter)
    }

    fn last_event_seq(&self) -> Result<u32> {
        host_values::last_event_seq(self.tx, self.map.key)
    }

    fn host_state(&self) -> Result<Option<Json>> {
        host_values::state(self.tx, self.map.key)
    }
}
