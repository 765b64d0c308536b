//! Several transitions applied in turn, before any of them is stored.

use std::collections::{BTreeMap, HashMap};

use serde::{Deserialize, Serialize};

use super::record::{Record, RecordKey};
use super::records::{CallRef, OwnerId, RunState};
use super::reducer::{Records, reduce};
use super::transition::Transition;
use crate::base::{Error, Result, Text, time};

/// A transition as it is stored. It names its tool call in full, so replaying it needs no notion of "latest".
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct StoredTransition {
    pub at: Text,
    /// The owner of the run or the attempt that the transition starts.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub owner: Option<OwnerId>,
    pub transition: Transition,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub notice: Option<Notice>,
}

/// What those who follow the session are told of a transition.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Notice {
    /// How many entries come before it.
    pub seq: u32,
    pub state: RunState,
    pub run: Text,
}

/// A transition that the rules allow, and the records that it writes: last the one that it names.
#[derive(Debug, Clone)]
pub(crate) struct JournalStep {
    pub stored: StoredTransition,
    pub records: Vec<Record>,
}

/// The journal as it will be once the steps so far are stored.
pub(crate) struct JournalBatch<'a> {
    before: &'a dyn Records,
    written: BTreeMap<RecordKey, Record>,
    /// The entry that last requested each call id in this batch.
    last_requests: HashMap<Text, Text>,
    pub steps: Vec<JournalStep>,
}

impl<'a> JournalBatch<'a> {
    pub fn new(before: &'a dyn Records) -> Self {
        Self { before, written: BTreeMap::new(), last_requests: HashMap::new(), steps: Vec::new() }
    }

    /// Goes on from steps that were made of the same journal.
    pub fn after(before: &'a dyn Records, steps: Vec<JournalStep>) -> Self {
        let written = steps
            .iter()
            .flat_map(|step| &step.records)
            .map(|record| (record.key(), record.clone()))
            .collect();
        Self { written, steps, ..Self::new(before) }
    }

    /// Adds a transition made now. `owner` is for one that starts a run.
    pub fn push(&mut self, mut transition: Transition, owner: Option<OwnerId>) -> Result<()> {
        if let Some(call) = transition.call_mut().filter(|call| call.entry_id.is_none())
            && let Some(Record::Call(found)) = self.record(&RecordKey::Call(call.clone()))?
        {
            call.entry_id = Some(found.entry_id);
        }
        self.apply(StoredTransition { at: time::iso(time::now()), owner, transition, notice: None })
    }

    fn apply(&mut self, stored: StoredTransition) -> Result<()> {
        let records = reduce(self, &stored.transition, &stored.at)?;
        if let Transition::RequestTool { entry_id, call_id, .. } = &stored.transition {
            self.last_requests.insert(call_id.clone(), entry_id.clone());
        }
        self.written.extend(records.iter().map(|record| (record.key(), record.clone())));
        self.steps.push(JournalStep { stored, records });
        Ok(())
    }
}

impl Records for JournalBatch<'_> {
    fn record(&self, key: &RecordKey) -> Result<Option<Record>> {
        let RecordKey::Call(CallRef { call_id, entry_id: None }) = key else {
            return self
                .written
                .get(key)
                .map_or_else(|| self.before.record(key), |record| Ok(Some(record.clone())));
        };
        let latest = match self.last_requests.get(call_id) {
            Some(entry_id) => Some(RecordKey::Call(CallRef::new(entry_id, call_id))),
            None => self.before.record(key)?.map(|record| record.key()),
        };
        latest.map_or(Ok(None), |key| self.record(&key))
    }

    fn lacks(&self, key: &RecordKey) -> Result<bool> {
        Ok(!self.written.contains_key(key) && self.before.lacks(key)?)
    }
}

/// The steps of a whole journal, from its stored transitions. One that the rules refuse is damage.
pub(crate) fn replay(transitions: Vec<StoredTransition>) -> Result<Vec<JournalStep>> {
    let nothing = BTreeMap::new();
    let mut batch = JournalBatch::new(&nothing);
    for stored in transitions {
        batch.apply(stored).map_err(|_| Error::damaged("its journal"))?;
    }
    Ok(batch.steps)
}
