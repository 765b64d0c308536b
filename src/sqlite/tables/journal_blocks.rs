//! The older part of a journal, compressed in blocks. A tool's result that an entry has too is read from there.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::chunks;
use crate::base::{Error, Json, Object, Result};
use crate::engine::WaitPolicy;
use crate::model::{Entry, Message, Record, StoredTransition, Transition};
use crate::sqlite::connection::{Transaction, busy};
use crate::sqlite::encoding::{Checksummed, Pos, int};

/// The members that a result may share with a `toolResult` message, in the order that a guard records them.
const RESULT_MEMBERS: [&str; 5] = ["content", "details", "usage", "addedToolNames", "isError"];

/// Its maps are keyed by the index of a transition.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct JournalBlock {
    pub first: Pos,
    transitions: Vec<StoredTransition>,
    /// What a transition left of its turn or call, where nothing can change that again.
    records: BTreeMap<usize, Record>,
    /// For a result that is left out, where the entry with the same members is.
    results: BTreeMap<usize, Pos>,
}

impl JournalBlock {
    pub fn starting_at(first: Pos) -> Self {
        Self { first, ..Self::default() }
    }

    /// The position after its last transition.
    pub fn end(&self) -> Pos {
        self.first + int(self.transitions.len())
    }

    /// `answer` is the entry that answers the call which the transition finishes.
    pub fn push(
        &mut self,
        mut stored: StoredTransition,
        settled: Option<Record>,
        answer: Option<(Pos, Entry)>,
    ) -> Result<()> {
        let index = self.transitions.len();
        if let (Transition::FinishTool { result, .. }, Some((pos, entry))) = (&mut stored.transition, answer)
            && result_in(&entry).is_some_and(|rebuilt| rebuilt == result.as_str())
        {
            *result = Json::parse("null")?;
            self.results.insert(index, pos);
        }
        self.records.extend(settled.map(|record| (index, record)));
        self.transitions.push(stored);
        Ok(())
    }

    pub fn replace_transition(&mut self, pos: Pos, stored: StoredTransition) -> Result<()> {
        let index = self.index_of(pos)?;
        *self.transitions.get_mut(index).ok_or_else(damaged)? = stored;
        self.results.remove(&index);
        Ok(())
    }

    pub fn replace_record(&mut self, changed: Pos, record: Record) -> Result<()> {
        self.records.insert(self.index_of(changed)?, record);
        Ok(())
    }

    /// Follows the entries that have moved, and tells whether it names any.
    pub fn follow(&mut self, moves: &BTreeMap<Pos, Pos>) -> bool {
        self.results.values_mut().filter_map(|entry| moves.get(entry).map(|new| *entry = *new)).count() > 0
    }

    pub fn records(&self) -> impl Iterator<Item = (Pos, &Record)> {
        self.records.iter().map(|(&index, record)| (self.first + int(index), record))
    }

    pub fn encode(&self) -> Result<Checksummed> {
        Checksummed::compressed(self, self.end() - 1)
    }

    /// The block with the transition at `pos`, or else the next one before `end`.
    pub fn load(tx: &Transaction, pos: Pos, end: Pos) -> Result<Option<Self>> {
        const SQL: &str =
            "SELECT pos, block FROM journal_blocks WHERE pos >= ?1 AND pos < ?2 ORDER BY pos LIMIT 1";
        if tx.wait == WaitPolicy::Never {
            return Err(busy());
        }
        tx.row(SQL, [pos, end], |row| row.get::<_, Checksummed>(1)?.open(row.get(0)?, "its journal"))
    }

    pub fn transition(&self, tx: &Transaction, pos: Pos) -> Result<StoredTransition> {
        let index = self.index_of(pos)?;
        let mut stored = self.transitions.get(index).cloned().ok_or_else(damaged)?;
        if let (Transition::FinishTool { result, .. }, Some(&entry)) =
            (&mut stored.transition, self.results.get(&index))
        {
            *result = Json::parse(result_in(&chunks::entry_at(tx, entry)?).ok_or_else(damaged)?)?;
        }
        Ok(stored)
    }

    pub fn record(&self, changed: Pos) -> Result<Record> {
        self.records.get(&self.index_of(changed)?).cloned().ok_or_else(damaged)
    }

    fn index_of(&self, pos: Pos) -> Result<usize> {
        usize::try_from(pos - self.first).map_err(|_| damaged())
    }
}

fn result_in(entry: &Entry) -> Option<String> {
    let message = Message::of(entry)?;
    Some(Object::compose(&RESULT_MEMBERS.map(|key| (key, message.get(key).map(str::to_owned)))))
}

pub(crate) fn damaged() -> Error {
    Error::damaged("its journal")
}
