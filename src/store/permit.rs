//! Whether a call that needs approval may run now.

use serde::Serialize;

use super::journal::Journal;
use crate::base::Result;
use crate::engine::{Change, JournalSnapshot};
use crate::model::{CallRef, JournalBatch, Record, RecordKey, ToolCall, ToolStatus, Transition};

/// What came of [`Journal::seek_approval`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
#[cfg_attr(feature = "node", derive(ts_rs::TS))]
pub enum Permit {
    /// It has been approved.
    Granted,
    /// It awaits approval. End the run as interrupted, which parks it.
    Asked,
    /// It has no approval, and can get none.
    Refused,
}

impl Journal<'_> {
    /// For a call that needs approval and is about to run. If nobody has been asked yet and `may_ask`, that is done now.
    pub fn seek_approval(&mut self, call: &CallRef, may_ask: bool) -> Result<Permit> {
        self.session.write(|snapshot| {
            let (journal, mut batch) = (snapshot.journal(), JournalBatch::new(snapshot.journal()));
            let permit = match journal.record(&RecordKey::Call(call.clone()))? {
                Some(Record::Call(record)) => match record.status {
                    ToolStatus::Requested if may_ask => batch
                        .push(Transition::AskApproval { call: call.clone() }, None)
                        .map(|()| Permit::Asked)?,
                    ToolStatus::AwaitingApproval if may_ask => Permit::Asked,
                    ToolStatus::Approved => Permit::Granted,
                    ToolStatus::Interrupted if was_approved(journal, &record)? => Permit::Granted,
                    _ => Permit::Refused,
                },
                _ => Permit::Refused,
            };
            Ok((Change { journal: batch.steps, ..Change::default() }, permit))
        })
    }
}

/// A fork's call counts as interrupted too, though its source may never have had an answer.
fn was_approved(journal: &dyn JournalSnapshot, record: &ToolCall) -> Result<bool> {
    let wanted = CallRef::new(&record.entry_id, &record.call_id);
    let span = journal.span(&RecordKey::Call(wanted.clone()))?.unwrap_or_default();
    let approves = |transition: &Transition| matches!(transition, Transition::AnswerApproval { call, approved: true, .. } if *call == wanted);
    Ok(journal.all_transitions(span)?.iter().any(|(_, stored)| approves(&stored.transition)))
}
