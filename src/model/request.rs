//! Turns messages into a request that every provider accepts: each message has content, each tool call is
//! directly followed by one result, and no result lacks its call.

use std::collections::HashMap;

use serde::Serialize;

use super::message;
use super::message::{CallBlock, Message};
use crate::base::{Json, Object, Result, Text};

/// One message of the mended request. An `index` is a place in the messages given.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(tag = "step", rename_all = "camelCase")]
#[cfg_attr(feature = "node", derive(ts_rs::TS))]
pub(crate) enum RequestStep {
    Keep {
        index: usize,
    },
    /// The message with this content in place of its own.
    Fill {
        index: usize,
        content: Json,
    },
    Insert {
        message: Json,
    },
}

/// A message that stays, and for a response the results that go behind it.
#[derive(Default)]
struct Group<'a> {
    unanswered: Vec<CallBlock<'a>>,
    results: Vec<usize>,
}

/// `result_for` makes up the result of a call that has none, given the response that made the call.
pub(crate) fn plan(
    messages: &[Json],
    mut result_for: impl FnMut(&Message, &CallBlock) -> Result<Json>,
) -> Result<Vec<RequestStep>> {
    let messages: Vec<Message> = messages.iter().map(|message| Message::new(message.as_str())).collect();
    let mut steps = Vec::with_capacity(messages.len());
    for (index, group) in group_by_response(&messages) {
        for index in [index].into_iter().chain(group.results) {
            steps.push(match stand_in_content(&messages[index]) {
                Some(content) => RequestStep::Fill { index, content: Json::parse(content)? },
                None => RequestStep::Keep { index },
            });
        }
        for call in &group.unanswered {
            steps.push(RequestStep::Insert { message: result_for(&messages[index], call)? });
        }
    }
    Ok(steps)
}

/// Providers reuse call ids, so a result belongs to the latest response that used its id, or to none.
fn group_by_response<'a>(messages: &[Message<'a>]) -> Vec<(usize, Group<'a>)> {
    let mut groups: Vec<(usize, Group)> = Vec::new();
    let mut group_of_call: HashMap<Text, usize> = HashMap::new();
    for (index, message) in messages.iter().enumerate() {
        if message.has_role("toolResult") {
            if let Some(id) = message.answered_call()
                && let Some((_, group)) = group_of_call.get(&id).map(|&at| &mut groups[at])
                && let Some(call) = group.unanswered.iter().position(|call| call.id == id)
            {
                group.unanswered.remove(call);
                group.results.push(index);
            }
            continue;
        }
        let calls = message.calls();
        if message.has_failed() && !calls.is_empty() {
            for call in &calls {
                group_of_call.remove(&call.id);
            }
        } else if message.has_content() || !message.has_role("assistant") {
            group_of_call.extend(calls.iter().map(|call| (call.id.clone(), groups.len())));
            groups.push((index, Group { unanswered: calls, ..Group::default() }));
        }
    }
    groups
}

/// A system message may be empty, since pi also uses one just to declare tools.
fn stand_in_content(message: &Message) -> Option<String> {
    if message.has_role("system") {
        return message.get("content").is_none_or(|content| content == "null").then(|| "\"\"".to_owned());
    }
    let (_, text) = [("user", "(empty message)"), ("toolResult", "(no output)")]
        .into_iter()
        .find(|(role, _)| message.has_role(role) && !message.has_content())?;
    Some(message::text_content(&text.into()))
}

pub(crate) fn apply(messages: &[Json], steps: Vec<RequestStep>) -> Result<Vec<Json>> {
    let apply_step = |step| match step {
        RequestStep::Keep { index } => Ok(messages[index].clone()),
        RequestStep::Fill { index, content } => {
            let edit = [("content", Some(content.as_str().to_owned()))];
            Json::parse(
                Object::of_valid(messages[index].as_str())
                    .map(|fields| fields.edited(&edit))
                    .unwrap_or_default(),
            )
        }
        RequestStep::Insert { message } => Ok(message),
    };
    steps.into_iter().map(apply_step).collect()
}
