//! Mends a request, with the journal's knowledge of the calls that lack a result.

use std::collections::HashMap;

use super::session::Session;
use crate::base::{Json, Result, Text};
use crate::model::{CallBlock, ContextMessage, Message, RequestStep, recovery, request, tool_call};

impl Session {
    /// The messages as every provider accepts them. Nothing stored changes.
    ///
    /// An empty prompt or result gets a placeholder, and an empty response is left out, as is a failed one with
    /// tool calls. A result moves up behind its call, or is left out if it has none. A call with no result gets
    /// the one in the journal, or else an error that says what is known.
    pub fn valid_request(&self, messages: &[Json]) -> Result<Vec<Json>> {
        request::apply(messages, self.plan_request(messages)?)
    }

    pub(crate) fn plan_request(&self, messages: &[Json]) -> Result<Vec<RequestStep>> {
        let mut entry_ids = None;
        request::plan(messages, |response, call| {
            let entry_ids = match &mut entry_ids {
                Some(known) => known,
                unknown => unknown.insert(self.entries_of_calls()?),
            };
            let record = match entry_ids.get(&call_key(response, call)) {
                Some(Some(entry_id)) => {
                    self.read(|snapshot| tool_call(snapshot.journal(), entry_id, &call.id))?
                }
                _ => None,
            };
            recovery::stand_in_result(call, record.as_ref())
        })
    }

    /// The entry that made each call of the context, or none where two calls cannot be told apart.
    fn entries_of_calls(&self) -> Result<HashMap<CallKey, Option<Text>>> {
        self.require_blocking_allowed()?;
        let mut entry_ids = HashMap::new();
        for ContextMessage { entry_id, message } in self.context()? {
            let response = Message::new(message.as_str());
            for call in response.calls() {
                entry_ids
                    .entry(call_key(&response, &call))
                    .and_modify(|id| *id = None)
                    .or_insert(Some(entry_id.clone()));
            }
        }
        Ok(entry_ids)
    }
}

/// A message in a request no longer names its entry, so a call is known by its id and its response's time.
type CallKey = (Text, Option<String>);

fn call_key(response: &Message, call: &CallBlock) -> CallKey {
    (call.id.clone(), response.get("timestamp").map(str::to_owned))
}
