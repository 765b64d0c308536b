//! What spares a list or a search the reading of a session. An append that cannot tell without reading leaves a hint unknown,
//! and the next list or search finds out.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::charges;
use super::entry::{Entry, Seq};
use super::message::Message;
use super::stats::Stats;
use crate::base::{Object, Text};

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Hints {
    pub title: Title,
    /// False only if the session has no `context_edit`.
    #[serde(rename = "edits")]
    pub may_have_edits: bool,
    /// The entries that are not on the current branch. None while that is unknown.
    pub abandoned: Option<Vec<Range<Seq>>>,
    #[serde(default)]
    pub spend: Total,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Title {
    /// The start of the first user message that was appended.
    First,
    Other(Option<Text>),
    Unknown,
}

/// What all of a session's entries have cost.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Total {
    /// What the harness counts.
    Stats,
    Other(Stats),
    #[default]
    Unknown,
}

impl Default for Hints {
    /// Those of an empty session.
    fn default() -> Self {
        Self { title: Title::First, may_have_edits: false, abandoned: Some(Vec::new()), spend: Total::Stats }
    }
}

impl Hints {
    /// Those of a session that an earlier format stored.
    pub fn unknown() -> Self {
        Self { title: Title::Unknown, may_have_edits: true, abandoned: None, spend: Total::Unknown }
    }

    /// Whether a summary can be made of them.
    pub fn suffice(&self) -> bool {
        self.title != Title::Unknown && self.spend != Total::Unknown
    }

    /// `follows_leaf` tells whether the entry only makes the current branch longer.
    pub fn apply(&mut self, entry: &Entry, message: Option<&Object<&str>>, follows_leaf: bool) {
        let is_edit = entry.is("context_edit");
        let is_odd_prompt = message.filter(|message| message.is("role", "user")).is_some_and(|prompt| {
            self.title == Title::Other(None) || Message::from(prompt.clone()).is_excluded()
        });
        if is_edit || !follows_leaf || is_odd_prompt {
            self.title = Title::Unknown;
        }
        if !follows_leaf {
            self.abandoned = None;
        }
        self.may_have_edits |= is_edit;
    }
}

impl Total {
    /// `before` and `after` are what the harness counts without the entry and with it.
    pub fn add(&mut self, entry: &Entry, message: Option<&Object<&str>>, before: Stats, after: Stats) {
        let mut total = match *self {
            Self::Stats => before,
            Self::Other(total) => total,
            Self::Unknown => return,
        };
        for (_, spend) in charges::of_entry(entry, message) {
            total += spend.stats;
        }
        *self = if total == after { Self::Stats } else { Self::Other(total) };
    }
}
