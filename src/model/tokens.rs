//! The size of a context, counted as pi counts it.

use super::context;
use super::message::Message;
use crate::base::{Json, Object, json};

const CHARS_PER_TOKEN: usize = 4;
const CHARS_PER_IMAGE: usize = 4800;

/// What the provider last reported, and an estimate for the messages after that. Only the last `fresh` messages
/// can have a report that still holds, since the others answered a context that has been rewritten.
pub(crate) fn of_context(messages: &[Json], fresh: usize) -> u32 {
    let mut total = 0_u32;
    for (age, message) in messages.iter().rev().enumerate() {
        let message = Message::new(message.as_str());
        if let Some(reported) = reported(&message).filter(|_| age < fresh) {
            return total.saturating_add(reported);
        }
        total = total.saturating_add(estimate(&message));
    }
    total
}

#[expect(clippy::cast_possible_truncation, clippy::cast_sign_loss, reason = "the cast saturates")]
fn reported(message: &Message) -> Option<u32> {
    let usage = message.get("usage").filter(|_| message.has_role("assistant") && !message.has_failed());
    let usage = Object::of_valid(usage?)?;
    let parts =
        ["input", "output", "cacheRead", "cacheWrite"].into_iter().filter_map(|key| usage.number(key));
    let total = usage.number("totalTokens").filter(|&total| total > 0.0).unwrap_or_else(|| parts.sum());
    (total > 0.0).then_some(total as u32)
}

pub(crate) fn estimate(message: &Message) -> u32 {
    if message.is_excluded() {
        return 0;
    }
    let content = message.get("content").unwrap_or_default();
    let sections = message.get("sections").and_then(Object::of_valid).map(|sections| sections.members());
    let texts = ["content", "summary", "command", "output"].into_iter().filter_map(|key| message.get(key));
    let chars = texts.chain(sections.unwrap_or_default().into_values()).map(string_length).sum::<usize>()
        + context::blocks(content).map(|block| block_length(&block)).sum::<usize>()
        + message.get("toolsAdded").map_or(0, length);
    u32::try_from(chars.div_ceil(CHARS_PER_TOKEN)).unwrap_or(u32::MAX)
}

fn block_length(block: &Object<&str>) -> usize {
    if block.is("type", "image") {
        return CHARS_PER_IMAGE;
    }
    let texts = ["text", "thinking", "name"].into_iter().filter_map(|key| block.get(key));
    texts.map(string_length).sum::<usize>() + block.get("arguments").map_or(0, length)
}

fn string_length(json: &str) -> usize {
    json::string(json).map_or(0, |text| length(&text))
}

/// As JavaScript has it.
fn length(text: &str) -> usize {
    text.encode_utf16().count()
}
