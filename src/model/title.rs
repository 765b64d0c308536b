//! A session's title: the first user message of its current branch, as a model may see it.

use serde::{Deserialize, Serialize};

use super::context;
use super::entry::Entry;
use super::message::Message;
use crate::base::{Object, Text};

const CHARS: usize = 500;

/// What spares a list or a search the reading of a session. An append that cannot tell without reading leaves them
/// unknown, and the next list finds out.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct Hints {
    pub title: Title,
    /// False only if the session has no `context_edit`.
    #[serde(rename = "edits")]
    pub may_have_edits: bool,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Title {
    /// The first user message that was appended.
    #[default]
    First,
    Other(Option<Text>),
    Unknown,
}

impl Hints {
    /// Those of a session that an earlier format stored.
    pub fn unknown() -> Self {
        Self { title: Title::Unknown, may_have_edits: true }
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
        self.may_have_edits |= is_edit;
    }
}

/// The title that a message gives, if it is a user's and has text.
pub(crate) fn of_message(message: &Object<&str>) -> Option<Text> {
    let content = message.get("content").filter(|_| message.is("role", "user"))?;
    Text::from(context::text_parts(content).join(" ").chars().take(CHARS).collect::<String>()).trimmed()
}
