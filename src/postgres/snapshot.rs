//! The engine's [`Snapshot`]. It is no transaction: only a redaction changes an entry, and whoever has asked for anything else
//! makes sure afterwards that the session is still at the version that it started from.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::ops::Range;

use super::commit::Assumed;
use super::connection::{Sql, Statement, sql};
use super::known::Known;
use super::tables::{derived, entries, host_values, items, journal, redactions, sessions};
use crate::base::{Error, Json, Result, Text};
use crate::engine::{EntryMap, JournalSnapshot, SessionRecord, Snapshot};
use crate::model::{
    Derived, Entry, EventFilter, Item, ItemQuery, Node, OwnerId, Record, RecordKey, Records, Redaction, Run,
    Seq, SettingsSnapshot, State, StoredTransition, ToolCall, Tree, TurnEvent,
};

/// How many entries a walk fetches at first. Most end there. The others go on in growing steps, so that
/// their caller can work on one while the next is on its way.
const FIRST_STRIDE: Seq = 16;
pub(crate) const SECOND_STRIDE: Seq = 64;

pub(crate) struct PostgresSnapshot<'a> {
    sql: &'a dyn Sql,
    map: &'a EntryMap,
    state: &'a State,
    /// None if it is to look.
    pub assumed: Option<RefCell<Assumed>>,
    /// Of the version that has this state.
    pub known: RefCell<Known>,
    fetched: entries::Rows,
    stride: Seq,
    /// How many answers were about something that a write can change, and whether any came from the state.
    live_answers: Cell<u32>,
    has_used_state: Cell<bool>,
    is_alive: RefCell<HashMap<OwnerId, bool>>,
}

impl<'a> PostgresSnapshot<'a> {
    pub fn new(sql: &'a dyn Sql, map: &'a EntryMap, state: &'a State, known: Known) -> Self {
        Self {
            sql,
            map,
            state,
            assumed: None,
            known: RefCell::new(known),
            fetched: entries::Rows::new(),
            stride: FIRST_STRIDE,
            live_answers: Cell::new(0),
            has_used_state: Cell::new(false),
            is_alive: RefCell::default(),
        }
    }

    /// Gives it the session's last entries.
    pub fn start_with(&mut self, fetched: entries::Rows) {
        (self.fetched, self.stride) = (fetched, SECOND_STRIDE * 2);
    }

    /// Whether its answers all belong to one moment, whatever has been written meanwhile.
    pub fn is_of_one_moment(&self) -> bool {
        self.live_answers.get() + u32::from(self.has_used_state.get()) <= 1
    }

    pub fn has_live_answers(&self) -> bool {
        self.live_answers.get() > 0
    }

    fn live(&self) -> &dyn Sql {
        self.live_answers.set(self.live_answers.get().saturating_add(1));
        self.sql
    }

    fn note_liveness(&self, owner: OwnerId, is_alive: bool) -> OwnerId {
        self.is_alive.borrow_mut().insert(owner, is_alive);
        owner
    }
}

impl Tree for PostgresSnapshot<'_> {
    fn at(&mut self, seq: Seq) -> Result<Entry> {
        let pos = self.map.range_at(seq).pos;
        if !self.fetched.contains_key(&pos) {
            self.fetched =
                entries::fetch_back(self.sql, self.map, seq.saturating_sub(self.stride - 1)..seq + 1)?;
            self.stride = (self.stride * 2).clamp(SECOND_STRIDE, entries::PAGE_LENGTH);
        }
        entries::read(self.sql, self.fetched.get(&pos).ok_or_else(|| entries::damaged(pos))?)
    }

    fn find(&mut self, id: &Text) -> Result<Option<Node>> {
        let &State { count, ref last_id, .. } = self.state;
        self.has_used_state.set(true);
        match count.checked_sub(1).filter(|_| last_id.as_ref() == Some(id)) {
            Some(last) => Ok(Some((last, self.at(last)?))),
            None => entries::find(self.sql, self.map, count, id),
        }
    }
}

impl Snapshot for PostgresSnapshot<'_> {
    fn state(&self) -> &State {
        self.has_used_state.set(true);
        self.state
    }

    fn extent(&self) -> &State {
        self.state
    }

    fn record(&mut self) -> Result<SessionRecord> {
        let query =
            format!("SELECT {} FROM @.sessions s WHERE key = $1 AND id IS NOT NULL", sessions::RECORD);
        let row = self.live().row(sql!(query, self.map.key))?.ok_or_else(|| Error::damaged("its header"))?;
        let mut records = [sessions::record(&row)?];
        sessions::find_parents(self.sql, &mut records)?;
        let [(record, _)] = records;
        Ok(record)
    }

    fn is_unused(&mut self, id: &Text) -> Result<bool> {
        if let Some(assumed) = &self.assumed {
            assumed.borrow_mut().ids.extend(entries::id_hashes(self.map, id));
            return Ok(true);
        }
        Ok(entries::find(self.sql, self.map, self.state.count, id)?.is_none())
    }

    fn next_page(&mut self, range: &mut Range<Seq>, kind: Option<&Text>) -> Result<Vec<Entry>> {
        entries::next_page(self.sql, self.map, range, kind)
    }

    fn label(&mut self, target: &Text) -> Result<Option<Text>> {
        derived::label(self.live(), self.map.key, target)
    }

    fn settings_at(&mut self, seq: Seq) -> Result<SettingsSnapshot> {
        derived::settings_at(self.sql, self.map.key, seq)
    }

    fn derived(&mut self) -> Result<Derived> {
        derived::load(self.live(), self.map.key, Snapshot::state(self).clone())
    }

    fn redactions(&mut self, id: &Text) -> Result<Vec<Redaction>> {
        redactions::load(self.sql, std::slice::from_ref(id))
    }

    fn items(&self, query: &ItemQuery) -> Result<Vec<Item>> {
        items::find(self.live(), self.map.key, query)
    }

    fn item_head(&self) -> Result<Option<Json>> {
        if let Some(head) = &self.known.borrow().item_head {
            return Ok(Some(head.clone()));
        }
        let head = self.items(&ItemQuery::head())?.pop().map(|head| head.value);
        self.known.borrow_mut().item_head.clone_from(&head);
        Ok(head)
    }

    fn journal(&self) -> &dyn JournalSnapshot {
        self
    }
}

impl Records for PostgresSnapshot<'_> {
    fn record(&self, key: &RecordKey) -> Result<Option<Record>> {
        if let Some(known) = self.known.borrow().records.get(key) {
            return Ok(known.clone());
        }
        let found = journal::record(self.live(), self.map.key, key)?;
        let key = found.as_ref().map_or_else(|| key.clone(), Record::key);
        self.known.borrow_mut().records.insert(key, found.clone());
        Ok(found)
    }

    fn lacks(&self, key: &RecordKey) -> Result<bool> {
        let Some(assumed) = &self.assumed else { return Ok(Records::record(self, key)?.is_none()) };
        assumed.borrow_mut().keys.push(journal::hashed(key));
        Ok(true)
    }
}

impl JournalSnapshot for PostgresSnapshot<'_> {
    fn open_runs(&self) -> Result<Vec<(Run, OwnerId)>> {
        if self.known.borrow().has_no_runs() {
            return Ok(Vec::new());
        }
        let (mut runs, mut unfinished) = (Vec::new(), None);
        for (record, owner, is_alive) in journal::runs(self.live(), self.map.key)? {
            let owner = self.note_liveness(owner.unwrap_or_default(), is_alive);
            match record {
                Record::Run(run) => runs.push((run, owner)),
                Record::Unfinished(_) => unfinished = Some(record),
                _ => return Err(Error::damaged(journal::WHAT)),
            }
        }
        let mut known = self.known.borrow_mut();
        known.open_runs = Some(runs.iter().map(|(run, _)| run.id.clone()).collect());
        known.records.insert(RecordKey::Unfinished, unfinished);
        Ok(runs)
    }

    fn waiters(&self, last: OwnerId) -> Result<Vec<OwnerId>> {
        const SQL: &str =
            "SELECT owner, EXISTS (SELECT FROM @.leases WHERE id = owner AND expires > clock_timestamp())
                           FROM @.waiters WHERE session = $1 AND ticket <= coalesce(
                               (SELECT ticket FROM @.waiters WHERE session = $1 AND owner = $2 ORDER BY ticket LIMIT 1), $3)
                           ORDER BY ticket";
        if self.known.borrow().has_no_waiters {
            return Ok(Vec::new());
        }
        let rows = self.live().rows(sql!(SQL, self.map.key, last, i64::MAX))?;
        self.known.borrow_mut().has_no_waiters = rows.is_empty();
        rows.iter().map(|row| Ok(self.note_liveness(row.get(0)?, row.get(1)?))).collect()
    }

    fn is_alive(&self, owner: OwnerId) -> bool {
        const SQL: &str = "SELECT FROM @.leases WHERE id = $1 AND expires > clock_timestamp()";
        let ask = || !self.sql.row(sql!(SQL, owner)).is_ok_and(|row| row.is_none());
        *self.is_alive.borrow_mut().entry(owner).or_insert_with(ask)
    }

    fn call_with_operation(&self, operation_id: &Text) -> Result<Option<ToolCall>> {
        journal::by_operation(self.live(), self.map.key, operation_id)
    }

    fn transitions(&self, numbers: Range<i64>) -> Result<Vec<(i64, StoredTransition)>> {
        journal::first_transitions(self.live(), self.map.key, numbers)
    }

    fn span(&self, key: &RecordKey) -> Result<Option<Range<i64>>> {
        journal::span(self.live(), self.map.key, key)
    }

    fn events(&self, filter: &EventFilter) -> Result<Vec<TurnEvent>> {
        host_values::events(self.live(), self.map.key, filter)
    }

    fn count_events(&self, filter: &EventFilter) -> Result<u32> {
        host_values::count_events(self.live(), self.map.key, filter)
    }

    fn last_event_seq(&self) -> Result<u32> {
        host_values::last_event_seq(self.live(), self.map.key)
    }

    fn host_state(&self) -> Result<Option<Json>> {
        host_values::state(self.live(), self.map.key)
    }
}
