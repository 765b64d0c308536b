//! Takes all content out of an entry, and leaves its shape.

use super::shape;
use crate::base::json::rewrite;
use crate::base::{Object, Text, json};
use crate::model::{charges, context};

/// A compaction keeps its system message, which is the agent's configuration.
pub(super) fn entry(json: &str) -> String {
    members(json, shape::OF_ENTRY, |key, value| match key {
        "message" | "replacement" => Some(message(value)),
        "retainedTail" | "messages" if value.starts_with('[') => Some(each(value, message)),
        "systemMessage" => Some(value.to_owned()),
        _ => member(key, value),
    })
}

pub(super) fn message(json: &str) -> String {
    let blank = members(json, shape::OF_MESSAGE, |key, value| {
        if key == "toolsAdded" { Some(value.to_owned()) } else { member(key, value) }
    });
    shape::unpaired(json, blank)
}

/// A tool's result in the journal. It comes out as it does in its entry.
pub(super) fn result(json: &str) -> String {
    match Object::of_valid(json) {
        Some(result) if result.get("content").is_some() => members(json, shape::OF_RESULT, member),
        _ => mark(),
    }
}

/// `change` returns none for a member that is to go.
fn members(json: &str, fixed: &[&str], change: impl Fn(&str, &str) -> Option<String>) -> String {
    let Some(object) = Object::of_valid(json) else { return scalar(json).unwrap_or_else(mark) };
    let mut values = object.members();
    let mut kept = Vec::new();
    // It goes through the keys in their order, and of two equal ones takes the value that counts.
    rewrite::members(
        json,
        |_| None,
        |key, _| {
            let value = values.remove(key)?;
            let value = if fixed.contains(&key.escaped()) {
                Some(value.to_owned())
            } else {
                change(key.escaped(), value)
            };
            kept.extend(value.map(|value| format!("{}:{value}", key.to_json())));
            None
        },
    );
    format!("{{{}}}", kept.join(","))
}

fn member(key: &str, json: &str) -> Option<String> {
    match key {
        "data" => None,
        "details" => spend_in(json),
        "content" if json::each_item(json).next().is_some() => Some(blocks(json)),
        "content" if json.starts_with('[') => Some(json.to_owned()),
        _ => scalar(json),
    }
}

/// Of a tool's details, only what tells the spend of subagents stays.
fn spend_in(details: &str) -> Option<String> {
    let report = |report: Object<&str>| {
        members(report.as_str(), shape::OF_REPORT, |key, value| {
            (key == "messages" && value.starts_with('[')).then(|| each(value, message))
        })
    };
    let results = json::each_item(Object::of_valid(details)?.borrow("results")?).filter_map(Object::of_valid);
    let reports: Vec<String> = results.filter(charges::is_report).map(report).collect();
    (!reports.is_empty()).then(|| format!(r#"{{"results":[{}]}}"#, reports.join(",")))
}

/// None for an array or object. A blank string stays, since it clears a label or a name.
fn scalar(json: &str) -> Option<String> {
    let is_filled = Text::from_json(json).is_some_and(|text| text.trimmed().is_some());
    (!json.starts_with(['[', '{'])).then(|| if is_filled { mark() } else { json.to_owned() })
}

/// Tool calls stay, since their results do.
fn blocks(content: &str) -> String {
    let calls = context::blocks(content).filter(|block| block.is("type", "toolCall")).map(|call| {
        members(call.as_str(), shape::OF_BLOCK, |key, _| (key == "arguments").then(|| "{}".to_owned()))
    });
    format!("[{}]", [shape::text_block(&mark())].into_iter().chain(calls).collect::<Vec<_>>().join(","))
}

fn each(array: &str, change: impl Fn(&str) -> String) -> String {
    rewrite::items(array, |item| Some(change(item))).unwrap_or_else(|| array.to_owned())
}

fn mark() -> String {
    Text::from(shape::MARK).to_json()
}
