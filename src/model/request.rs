//! Turns messages into a request that every provider accepts: each message has content, each tool call is
//! directly followed by one result, no result lacks its call, and no two calls have the same id.

use std::collections::{HashMap, HashSet};

use serde::Serialize;

use super::message;
use super::message::{CallBlock, Message};
use crate::base::{Json, Object, Result, Text, json};

/// One message of the mended request. An `index` is a place in the messages given.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(tag = "step", rename_all = "camelCase")]
#[cfg_attr(feature = "node", derive(ts_rs::TS))]
pub(crate) enum RequestStep {
    Keep {
        index: usize,
    },
    /// The message with these fields in place of its own, and these ids for the blocks at those places.
    Mend {
        index: usize,
        fields: Json,
        ids: Vec<(usize, Text)>,
    },
    Insert {
        message: Json,
    },
}

/// A message that stays, and for a response the results that go behind it.
struct Group<'a> {
    calls: Vec<CallBlock<'a>>,
    /// The place of each result in the messages, and of its call in `calls`.
    results: Vec<(usize, usize)>,
    unanswered: Vec<usize>,
}

/// `result_for` makes up the result of a call that has none, given the response that made the call.
pub(crate) fn plan(
    messages: &[Json],
    mut result_for: impl FnMut(&Message, &CallBlock) -> Result<Json>,
) -> Result<Vec<RequestStep>> {
    let messages: Vec<Message> = messages.iter().map(|message| Message::new(message.as_str())).collect();
    let (mut steps, mut ids) = (Vec::with_capacity(messages.len()), CallIds::default());
    let step = |index: usize, call_id: Option<&Text>, ids: Vec<(usize, Text)>| {
        let fields =
            [("content", stand_in_content(&messages[index])), ("toolCallId", call_id.map(Text::to_json))];
        if ids.is_empty() && fields.iter().all(|(_, value)| value.is_none()) {
            return Ok(RequestStep::Keep { index });
        }
        Json::parse(Object::compose(&fields)).map(|fields| RequestStep::Mend { index, fields, ids })
    };
    for (index, Group { calls, results, unanswered }) in group_by_response(&messages) {
        let new_ids: Vec<Option<Text>> = calls.iter().map(|call| ids.replace_if_taken(&call.id)).collect();
        let renamed = calls.iter().zip(&new_ids).filter_map(|(call, id)| Some((call.index, id.clone()?)));
        steps.push(step(index, None, renamed.collect())?);
        for (result, call) in results {
            steps.push(step(result, new_ids[call].as_ref(), Vec::new())?);
        }
        for call in unanswered {
            let (result, id) = (result_for(&messages[index], &calls[call])?, new_ids[call].as_ref());
            let id = id.unwrap_or(&calls[call].id).to_json();
            steps.push(RequestStep::Insert {
                message: Json::parse(edited(result.as_str(), &[("toolCallId", Some(id))]))?,
            });
        }
    }
    Ok(steps)
}

/// The ids of the calls so far. A call's new id depends only on those before it, so it stays as a conversation grows.
#[derive(Default)]
struct CallIds {
    taken: HashSet<Text>,
    repeats: HashMap<String, usize>,
}

impl CallIds {
    fn replace_if_taken(&mut self, id: &Text) -> Option<Text> {
        /// Providers cut ids off at 40 characters, and some take only these.
        const STEM_LENGTH: usize = 24;
        if self.taken.insert(id.clone()) {
            return None;
        }
        let is_plain = |character: &char| character.is_ascii_alphanumeric() || "_-".contains(*character);
        let stem: String = id.escaped().chars().filter(is_plain).take(STEM_LENGTH).collect();
        let repeats = self.repeats.entry(stem.clone()).or_insert(1);
        loop {
            *repeats += 1;
            let new_id = Text::from(format!("{stem}_{repeats}"));
            if self.taken.insert(new_id.clone()) {
                return Some(new_id);
            }
        }
    }
}

/// Providers reuse call ids, so a result belongs to the latest response that used its id, or to none.
fn group_by_response<'a>(messages: &[Message<'a>]) -> Vec<(usize, Group<'a>)> {
    let mut groups: Vec<(usize, Group)> = Vec::new();
    let mut group_of_call: HashMap<Text, usize> = HashMap::new();
    for (index, message) in messages.iter().enumerate() {
        if message.has_role("toolResult") {
            if let Some(id) = message.answered_call()
                && let Some((_, group)) = group_of_call.get(&id).map(|&at| &mut groups[at])
                && let Some(call) = group.unanswered.iter().position(|&call| group.calls[call].id == id)
            {
                group.results.push((index, group.unanswered.remove(call)));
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
            groups
                .push((index, Group { unanswered: (0..calls.len()).collect(), calls, results: Vec::new() }));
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
        RequestStep::Mend { index, fields, ids } => {
            let (message, fields) = (Message::new(messages[index].as_str()), Message::new(fields.as_str()));
            let content = fields.get("content").map(str::to_owned);
            let content = content.or_else(|| Some(with_ids(message.get("content")?, &ids)));
            let call_id = fields.get("toolCallId").or_else(|| message.get("toolCallId")).map(str::to_owned);
            Json::parse(edited(messages[index].as_str(), &[("content", content), ("toolCallId", call_id)]))
        }
        RequestStep::Insert { message } => Ok(message),
    };
    steps.into_iter().map(apply_step).collect()
}

fn with_ids(content: &str, ids: &[(usize, Text)]) -> String {
    if ids.is_empty() {
        return content.to_owned();
    }
    let mut blocks: Vec<String> = json::items(content).into_iter().map(str::to_owned).collect();
    for (index, id) in ids {
        if let Some(block) = blocks.get_mut(*index) {
            *block = edited(block, &[("id", Some(id.to_json()))]);
        }
    }
    format!("[{}]", blocks.join(","))
}

fn edited(object: &str, edits: &[(&str, Option<String>)]) -> String {
    Object::of_valid(object).map(|fields| fields.edited(edits)).unwrap_or_default()
}
