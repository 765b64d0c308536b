//! What to do with a tool call that has no result, because its run was killed or failed.

use serde::{Deserialize, Serialize};

use super::context::ContextMessage;
use super::journal::{ToolCall, ToolStatus};
use super::message::{CallBlock, Message};
use super::view::View;
use crate::base::{Json, Result, Text};

const UNKNOWN: &str = "The process stopped while this tool call may have been running, so its outcome is unknown. \
                       It was not run again. Check whether it took effect before you repeat it.";
const INHERITED: &str = "This tool call belongs to the conversation that this one was forked from, so its outcome is \
                         unknown here. Do not repeat it.";
const CUT_OFF: &str = "The response was cut off, so this tool call may be incomplete and was not run";
const NOT_APPROVED: &str = "The tool call was not approved";
const OVERTAKEN: &str = "This tool call was not run, because a prompt came first";
const CANCELLED: &str = "This tool call was not run, because its run was cancelled";
const NOT_RUN: &str = "This tool call was not run";

/// What recovery has to know of the host's tools.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
#[cfg_attr(feature = "node", derive(ts_rs::TS))]
pub struct RecoveryOptions {
    /// Tools that are safe to run twice.
    pub idempotent_tools: Vec<Text>,
    /// Tools that make all the calls of their response run one after another.
    pub sequential_tools: Vec<Text>,
    /// Whether a prompt is about to follow. A call that still awaits approval is then denied.
    pub is_before_prompt: bool,
}

/// What to do with a call. Each `message` is the `toolResult` to store.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(tag = "action", rename_all = "snake_case")]
#[non_exhaustive]
#[expect(missing_docs, reason = "the one field is described above")]
#[cfg_attr(feature = "node", derive(ts_rs::TS))]
pub enum Verdict {
    /// It had finished, and the journal has its result.
    Replay { message: Json },
    /// It never started, or is safe to repeat. Journal its start, and run it.
    Run,
    /// It was denied, or its response was cut off.
    Refuse { message: Json },
    /// It, or a call that must run before it, waits for an approval. It gets no result yet.
    AwaitApproval,
    /// It may have had its effect. The message says so, and is for a host that cannot find out more.
    Unknown { message: Json },
}

/// The last response of a context, and those of its calls that have no result.
pub(crate) struct Unanswered<'a> {
    pub response: &'a ContextMessage,
    pub calls: Vec<CallBlock<'a>>,
    /// Whether a prompt or the like has come after the response.
    pub is_overtaken: bool,
}

/// Whether the calls before this message can no longer be answered. The error that ended a run is no obstacle, but
/// an abort is: whoever aborted wants nothing more to run.
pub(crate) fn closes_calls(message: &Message) -> bool {
    message.is_response() && !message.stopped_with("error")
}

/// A message that is put into a conversation without asking or answering anything.
pub(crate) fn is_aside(message: &Message) -> bool {
    message.has_role("system") || message.has_role("custom")
}

pub(crate) fn last_response(context: &[ContextMessage]) -> Option<usize> {
    context.iter().rposition(|item| closes_calls(&Message::new(item.message.as_str())))
}

pub(crate) fn find_unanswered(view: &View) -> Option<Unanswered<'_>> {
    let at = last_response(&view.messages)?;
    let response = Message::new(view.messages[at].message.as_str());
    let mut calls = if response.has_failed() { Vec::new() } else { response.calls() };
    calls.retain(|call| !view.has_removed_result(at, &call.id));
    let mut is_overtaken = false;
    for message in view.messages[at + 1..].iter().map(|item| Message::new(item.message.as_str())) {
        let id = message.answered_call();
        if let Some(answered) = calls.iter().position(|call| Some(&call.id) == id.as_ref()) {
            calls.remove(answered);
        }
        is_overtaken |= !(message.has_role("toolResult") || message.is_response() || is_aside(&message));
    }
    if calls.is_empty() {
        None
    } else {
        Some(Unanswered { response: &view.messages[at], calls, is_overtaken })
    }
}

/// Whether a context ends with a prompt or a result, apart from system and custom messages.
pub(crate) fn awaits_model(view: &View) -> bool {
    let mut messages = view.messages.iter().map(|item| Message::new(item.message.as_str()));
    let last = messages.rfind(|message| !is_aside(message));
    last.is_some_and(|last| last.has_role("user") || last.has_role("toolResult"))
}

/// The entry of the last prompt or response, which results and errors do not change.
pub(crate) fn last_word(view: &View) -> Option<&Text> {
    let counts = |message: Message| message.has_role("user") || closes_calls(&message);
    view.messages.iter().rfind(|item| counts(Message::new(item.message.as_str()))).map(|item| &item.entry_id)
}

/// Whether a context ends with the error of a response, apart from system and custom messages.
pub(crate) fn has_failed(view: &View) -> bool {
    let mut messages = view.messages.iter().map(|item| Message::new(item.message.as_str()));
    messages.rfind(|message| !is_aside(message)).is_some_and(|last| last.stopped_with("error"))
}

/// The reason for which a call that has not begun is refused once its run is cancelled.
pub(crate) fn cancelled() -> Text {
    CANCELLED.into()
}

/// The reason for which a call that has not begun is refused once a prompt has come after it.
pub(crate) fn overtaken() -> Text {
    OVERTAKEN.into()
}

/// The result of a call that was open when its session was forked.
pub(crate) fn inherited(call: &CallBlock) -> Result<Json> {
    call.error_message(&INHERITED.into())
}

/// `record` is what the journal has of the call. With none, the call was made without a journal, or in a
/// fork's source, and so it may have run.
pub(crate) fn judge(
    response: &Message,
    call: &CallBlock,
    record: Option<&ToolCall>,
    options: &RecoveryOptions,
) -> Result<Verdict> {
    if response.stopped_with("length") {
        return Ok(Verdict::Refuse { message: call.error_message(&CUT_OFF.into())? });
    }
    let is_idempotent = options.idempotent_tools.contains(&call.name)
        || record.is_some_and(|record| record.idempotent && record.tool_name == call.name);
    Ok(match record.map(|record| record.status) {
        Some(ToolStatus::Finished) => Verdict::Replay { message: stand_in_result(call, record)? },
        Some(ToolStatus::Denied) => Verdict::Refuse { message: stand_in_result(call, record)? },
        Some(ToolStatus::AwaitingApproval) => Verdict::AwaitApproval,
        Some(ToolStatus::Requested | ToolStatus::Approved) => Verdict::Run,
        Some(ToolStatus::Started | ToolStatus::Interrupted) | None if is_idempotent => Verdict::Run,
        Some(ToolStatus::Started | ToolStatus::Interrupted) | None => {
            Verdict::Unknown { message: stand_in_result(call, record)? }
        }
    })
}

/// The `toolResult` message that tells the model what the journal knows of a call.
pub(crate) fn stand_in_result(call: &CallBlock, record: Option<&ToolCall>) -> Result<Json> {
    let text = match record {
        Some(ToolCall { result: Some(result), .. }) => return call.result_message(result),
        Some(ToolCall { status: ToolStatus::Denied, reason, .. }) => {
            reason.clone().filter(|reason| !reason.is_empty()).unwrap_or_else(|| NOT_APPROVED.into())
        }
        Some(ToolCall { attempts: 0, .. }) => NOT_RUN.into(),
        _ => UNKNOWN.into(),
    };
    call.error_message(&text)
}
