//! Replacing a long history with a summary, and deciding when and where.

use serde::{Deserialize, Serialize};

use super::entry::Entry;
use super::message::Message;
use super::stats::Stats;
use super::view::View;
use super::{context, tokens};
use crate::base::{ErrorKind, Json, Object, Result, Text, json};

/// A summary and a kept tail, to stand in for all the history before them.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
#[cfg_attr(feature = "node", derive(ts_rs::TS), ts(optional_fields = nullable))]
pub struct Compaction {
    /// What the model is told of the history.
    pub summary: Text,
    /// The messages that follow the summary.
    pub retained_tail: Vec<Json>,
    /// The size of the context that is replaced.
    pub tokens_before: f64,
    /// pi 1.x's system message, which goes before the summary.
    pub system_message: Option<Json>,
    /// pi's `Usage`: what writing the summary cost.
    pub usage: Option<Json>,
}

impl Compaction {
    /// The fields that are particular to a `compaction` entry.
    pub(crate) fn fields(&self) -> Result<Vec<(&'static str, Option<String>)>> {
        let usage = self.usage.as_ref().map(Json::as_str);
        if usage.is_some_and(|usage| Stats::of_usage(Object::of_valid(usage)).is_none()) {
            return Err(ErrorKind::InvalidArgument.because(
                "`usage` must have the numbers `input`, `output`, `cacheRead`, `cacheWrite` and `cost.total`",
            ));
        }
        Ok(vec![
            ("summary", Some(self.summary.to_json())),
            ("tokensBefore", Some(self.tokens_before.to_string())),
            ("retainedTail", Some(json::encode(&self.retained_tail)?)),
            ("systemMessage", self.system_message.as_ref().map(|message| message.as_str().to_owned())),
            ("usage", usage.map(str::to_owned)),
        ])
    }
}

/// When a context is due for compaction, and how much of it stays.
#[derive(Debug, Clone, Copy, Default, Deserialize)]
#[serde(rename_all = "camelCase")]
#[cfg_attr(feature = "node", derive(ts_rs::TS))]
pub struct CompactionLimits {
    /// It is due once it has more tokens than this.
    pub above_tokens: u32,
    /// About so many tokens of its end stay, and always its last turn.
    pub keep_tokens: u32,
}

/// A context cut in two, never between a tool call and its result. Neither part has system messages.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
#[cfg_attr(feature = "node", derive(ts_rs::TS))]
pub struct CompactionPlan {
    /// The messages to summarise, an earlier summary first. Those that are kept from the model are left out.
    #[cfg_attr(feature = "node", ts(type = "{ role: string; [field: string]: unknown }[]"))]
    pub replaced: Vec<Json>,
    /// The messages that follow the summary.
    #[cfg_attr(feature = "node", ts(type = "{ role: string; [field: string]: unknown }[]"))]
    pub retained_tail: Vec<Json>,
    /// The size of the whole context.
    pub tokens_before: u32,
}

/// None if `view`, which is that of `path`, is within the limits, or has nothing new to summarise.
pub(crate) fn plan(path: &[Entry], view: View, limits: CompactionLimits) -> Option<CompactionPlan> {
    let all: Vec<Json> = view.messages.into_iter().map(|item| item.message).collect();
    let since_rewrite = path.iter().rev().take_while(|entry| !context::rewrites_history(entry));
    let tokens_before = tokens::of_context(&all, since_rewrite.flat_map(context::messages_of).count());
    if tokens_before <= limits.above_tokens {
        return None;
    }
    let mut replaced = without_system(all);
    let retained_tail = replaced.split_off(cut_point(&replaced, limits.keep_tokens));
    replaced.retain(is_for_model);
    let has_news = replaced.iter().any(|message| !has_role(message, "compactionSummary"));
    has_news.then_some(CompactionPlan { replaced, retained_tail, tokens_before })
}

/// The context as it is now, cut where an earlier plan's `replaced` of this length would end.
pub(crate) fn cut_after(view: View, length: usize) -> (Vec<Json>, Vec<Json>) {
    let mut rest = without_system(view.messages.into_iter().map(|item| item.message).collect()).into_iter();
    (rest.by_ref().filter(is_for_model).take(length).collect(), rest.collect())
}

fn without_system(mut messages: Vec<Json>) -> Vec<Json> {
    messages.retain(|message| !has_role(message, "system"));
    messages
}

fn has_role(message: &Json, role: &str) -> bool {
    Message::new(message.as_str()).has_role(role)
}

fn is_for_model(message: &Json) -> bool {
    !Message::new(message.as_str()).is_excluded()
}

/// The index of the first message that stays.
fn cut_point(messages: &[Json], keep_tokens: u32) -> usize {
    let (mut cut, mut kept, mut is_behind_call) = (None, 0_u32, false);
    for (index, message) in messages.iter().enumerate().rev() {
        let message = Message::new(message.as_str());
        kept = kept.saturating_add(tokens::estimate(&message));
        if message.has_role("toolResult") {
            is_behind_call = true;
        } else if message.has_role("assistant") && !message.has_failed() {
            is_behind_call = false;
        }
        if !is_behind_call {
            cut = Some(index);
        }
        if let Some(cut) = cut.filter(|_| kept >= keep_tokens) {
            return cut;
        }
    }
    0
}
