//! What a handle knows of its session's journal at one version, so that a run's next write need not ask.

use std::collections::{BTreeMap, BTreeSet};

use crate::base::{Json, Text};
use crate::engine::Change;
use crate::model::{Record, RecordKey, ToolCall};

/// A run needs only its latest records.
const MAX_RECORDS: usize = 256;

#[derive(Clone, Default)]
pub(crate) struct Known {
    pub records: BTreeMap<RecordKey, Option<Record>>,
    /// The ids of all open runs. Whether their owners are alive can change without a write.
    pub open_runs: Option<BTreeSet<Text>>,
    pub has_no_waiters: bool,
    pub item_head: Option<Json>,
}

impl Known {
    pub fn has_no_runs(&self) -> bool {
        self.open_runs.as_ref().is_some_and(BTreeSet::is_empty)
    }

    pub fn is_empty(&self) -> bool {
        self.records.is_empty()
            && self.open_runs.is_none()
            && !self.has_no_waiters
            && self.item_head.is_none()
    }

    /// What is known of the version that `change` has made.
    pub fn after(mut self, change: &Change) -> Self {
        if change.revision.is_some() {
            self.records.clear();
        }
        for step in &change.journal {
            self.records.extend(step.records.iter().map(|record| (record.key(), Some(record.clone()))));
            if let Some(runs) = &mut self.open_runs {
                runs.extend(step.stored.transition.started_run().cloned());
                runs.retain(|run| Some(run) != step.stored.transition.ended_run());
            }
        }
        let keeps_others = self.records.len() <= MAX_RECORDS && !self.has_no_runs();
        self.records.retain(|key, record| {
            *key == RecordKey::Unfinished || (keeps_others && is_worth_keeping(record.as_ref()))
        });
        if let Some(items) = &change.items {
            self.item_head = items.puts.iter().rfind(|item| item.is_head()).map(|head| head.value.clone());
        }
        self.has_no_waiters &= change.joins_queue.is_none();
        self
    }
}

/// A result or a checkpoint's data may be large, and a call that is asked for by its id alone may yet be requested.
fn is_worth_keeping(record: Option<&Record>) -> bool {
    match record {
        Some(Record::Call(ToolCall { result: Some(_), .. })) | None => false,
        Some(Record::Turn(turn)) => turn.checkpoint.as_ref().is_none_or(|point| point.data.is_none()),
        Some(_) => true,
    }
}
