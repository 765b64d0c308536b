//! Mends a request, with the journal's knowledge of the calls that lack a result.

use std::collections::HashMap;

use super::session::Session;
use crate::base::{Json, Result, Text};
use crate::model::{CallBlock, ContextMessage, Message, RequestStep, View, recovery, request, tool_call};

impl Session {
    /// The messages as every provider accepts them. Nothing stored changes.
    ///
    /// An empty prompt or result gets a placeholder, and an empty response is left out, as is a failed one with
    /// tool calls. A result moves up behind its call, or is left out if it has none. A call with no result gets
    /// the one in the journal, or else an error that says what is known. A call whose id an earlier one has gets
    /// another, which stays the same as the conversation grows.
    pub fn valid_request(&self, messages: &[Json]) -> Result<Vec<Json>> {
        request::apply(messages, self.plan_request(messages)?)
    }

    pub(crate) fn plan_request(&self, messages: &[Json]) -> Result<Vec<RequestStep>> {
        let mut sources = None;
        request::plan(messages, |response, call| {
            let sources = match &mut sources {
                Some(known) => known,
                unknown => unknown.insert(self.sources_of_calls()?),
            };
            let record = match sources.get(&call_key(response, call)) {
                Some(Source::Entry(id)) => {
                    self.read(|snapshot| tool_call(snapshot.journal(), id, &call.id))?
                }
                Some(Source::Removed) => return call.error_message(&View::removal_notice()),
                Some(Source::Ambiguous) | None => None,
            };
            recovery::stand_in_result(call, record.as_ref())
        })
    }

    fn sources_of_calls(&self) -> Result<HashMap<CallKey, Source>> {
        self.require_blocking_allowed()?;
        let (view, mut sources) = (self.view()?, HashMap::new());
        for (index, ContextMessage { entry_id, message }) in view.messages.iter().enumerate() {
            let response = Message::new(message.as_str());
            for call in response.calls() {
                let is_removed = view.has_removed_result(index, &call.id);
                sources
                    .entry(call_key(&response, &call))
                    .and_modify(|source| *source = Source::Ambiguous)
                    .or_insert(if is_removed { Source::Removed } else { Source::Entry(entry_id.clone()) });
            }
        }
        Ok(sources)
    }
}

/// Where to look for the result that a call of the context lacks.
enum Source {
    /// In the journal, under the entry that made the call.
    Entry(Text),
    /// Nowhere: it was taken out on purpose.
    Removed,
    /// Two calls cannot be told apart.
    Ambiguous,
}

/// A message in a request no longer names its entry, so a call is known by its id and its response's time.
type CallKey = (Text, Option<String>);

fn call_key(response: &Message, call: &CallBlock) -> CallKey {
    (call.id.clone(), response.get("timestamp").map(str::to_owned))
}
