//! The tool calls of a store that await approval.

use serde::Serialize;

use super::list::PendingOptions;
use crate::base::{ErrorKind, Json, Object, Result, Text, time};
use crate::engine::{Pending, Reach};
use crate::model::{List, Record, ToolCall};
use crate::store::approval::{self, Prospect};
use crate::store::store_handle::Store;

/// A tool call that awaits approval.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
#[cfg_attr(feature = "node", derive(ts_rs::TS))]
pub struct Approval {
    /// Its session.
    pub session_id: Text,
    /// The response that made it.
    pub entry_id: Text,
    /// The provider's id for it.
    pub call_id: Text,
    /// The tool.
    pub tool_name: Text,
    /// As the model gave them.
    #[cfg_attr(feature = "node", ts(type = "{ [key: string]: unknown }"))]
    pub arguments: Json,
    /// When the approval was asked for.
    pub asked_at: Text,
    /// For the next page.
    pub cursor: String,
}

impl Store {
    /// The calls that await approval and could still run, oldest first.
    pub fn approvals(&self, options: &PendingOptions) -> Result<Vec<Approval>> {
        self.find_pending(&[List::Approvals], options, |since, pending, cursor| {
            let Record::Call(call) = &pending.record else { return Ok(None) };
            let arguments = match self.arguments_of(pending, call) {
                Err(error)
                    if matches!(
                        error.kind(),
                        ErrorKind::NotFound | ErrorKind::InvalidSession | ErrorKind::Corrupt
                    ) =>
                {
                    None
                }
                arguments => arguments?,
            };
            let ToolCall { entry_id, call_id, tool_name, .. } = call.clone();
            let (session_id, asked_at) = (pending.session.header.id.clone(), time::iso(since));
            Ok(arguments.map(|arguments| Approval {
                session_id,
                entry_id,
                call_id,
                tool_name,
                arguments,
                asked_at,
                cursor,
            }))
        })
    }

    /// None if it can no longer run.
    fn arguments_of(&self, pending: &Pending, call: &ToolCall) -> Result<Option<Json>> {
        let Some(session) = self.open_unless_deleted(&pending.session.reference())? else { return Ok(None) };
        let block = match session
            .read_as(Reach::End, |snapshot| approval::prospect(snapshot, &call.entry_id, &call.call_id))?
        {
            Prospect::Overtaken => return Ok(None),
            Prospect::MayRun { block } => block.unwrap_or_default(),
        };
        let arguments = Object::of_valid(block.as_str()).and_then(|block| block.borrow("arguments"));
        Json::parse(arguments.unwrap_or("{}")).map(Some)
    }
}
