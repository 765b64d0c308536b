//! The members that give entries and messages their shape. No redaction changes them.

use crate::base::{Object, json};
use crate::model::context;
use crate::model::header::FORMER_METADATA;

/// What stands where text was, unless the caller names something else.
pub(super) const MARK: &str = "[redacted]";

/// Those that place an entry in the tree, or that settings and spend are read from.
pub(super) const OF_ENTRY: &[&str] = &[
    "type",
    "id",
    "parentId",
    "timestamp",
    "targetId",
    "fromId",
    "firstKeptEntryId",
    "fromLane",
    "customType",
    "provider",
    "model",
    "modelId",
    "responseModel",
    "thinkingLevel",
    "activeToolNames",
    "usage",
];

pub(super) const OF_MESSAGE: &[&str] = &[
    "role",
    "timestamp",
    "customType",
    "fromId",
    "api",
    "provider",
    "model",
    "responseModel",
    "thinkingLevel",
    "providerThinkingLevel",
    "stopReason",
    "toolCallId",
    "toolName",
    "addedToolNames",
    "toolsRemoved",
    "usage",
];

/// Of a tool's result in the journal.
pub(super) const OF_RESULT: &[&str] = &["addedToolNames", "usage"];

/// Of a subagent's report in a tool's `details.results`.
pub(super) const OF_REPORT: &[&str] = &["usage", "provider", "model", "responseModel"];

pub(super) const OF_BLOCK: &[&str] = &["type", "id", "name", "namespace", "mimeType"];

/// Those of an item, at any depth, that name a kind or a state if their value is one word.
pub(super) const OF_ITEM: &[&str] = &[
    "kind",
    "type",
    "status",
    "phase",
    "policy",
    "history",
    "fork",
    "replay",
    "signal",
    "role",
    "provider",
    "thinkingLevel",
];

pub(super) const OF_HEADER: &[&str] =
    &["type", "version", "id", "timestamp", "cwd", "parentSession", "parentSessionId", FORMER_METADATA];

/// A provider refuses a block that does not fit its signature, which may also hold the old text, encrypted.
pub(super) fn without_signature(block: &Object<&str>) -> String {
    block.edited(
        &["thinkingSignature", "textSignature", "thoughtSignature", "redacted"].map(|key| (key, None)),
    )
}

/// The Responses API refuses the ids of a response's text and calls once their reasoning item is gone. pi leaves those ids out of a
/// response that came through another `api`, so `after` gets one if it has lost such an item.
pub(super) fn unpaired(before: &str, after: String) -> String {
    const SUFFIX: &str = "-redacted";
    let items = |message: &Object<&str>| {
        let is_item = |block: &Object<&str>| {
            block.get("thinkingSignature").and_then(json::string).is_some_and(|item| item.starts_with('{'))
        };
        context::blocks(message.get("content").unwrap_or_default()).filter(is_item).count()
    };
    let renamed =
        Object::of_valid(before).zip(Object::of_valid(after.as_str())).and_then(|(before, after)| {
            let api = after.text("api").filter(|api| !api.escaped().ends_with(SUFFIX))?;
            (items(&after) < items(&before))
                .then(|| after.edited(&[("api", Some(api.between("", SUFFIX).to_json()))]))
        });
    renamed.unwrap_or(after)
}

pub(super) fn text_block(text_json: &str) -> String {
    format!(r#"{{"type":"text","text":{text_json}}}"#)
}
