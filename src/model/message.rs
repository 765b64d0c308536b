//! What recovery and requests need to know of pi's messages.

use super::context;
use super::entry::Entry;
use crate::base::{Json, Object, Result, Text, json, time};

/// A `toolCall` block of a response.
#[derive(Debug, Clone)]
pub(crate) struct CallBlock<'a> {
    /// Its place in the response's content.
    pub index: usize,
    pub id: Text,
    pub name: Text,
    pub json: &'a str,
}

/// A message, read one level deep. A value that is no object has no role and no content.
pub(crate) struct Message<'a>(Option<Object<&'a str>>);

impl<'a> From<Object<&'a str>> for Message<'a> {
    fn from(fields: Object<&'a str>) -> Self {
        Self(Some(fields))
    }
}

impl<'a> Message<'a> {
    pub fn new(json: &'a str) -> Self {
        Self(Object::of_valid(json))
    }

    pub fn of(entry: &'a Entry) -> Option<Self> {
        entry.message().map(Self::from)
    }

    pub fn get(&self, key: &str) -> Option<&'a str> {
        self.0.as_ref()?.borrow(key)
    }

    pub fn has_role(&self, role: &str) -> bool {
        self.0.as_ref().is_some_and(|fields| fields.is("role", role))
    }

    /// Whether pi keeps it from the model, as it does the output of a `!!` command.
    pub fn is_excluded(&self) -> bool {
        self.get("excludeFromContext").is_some_and(json::is_truthy)
    }

    pub fn is_response(&self) -> bool {
        self.has_role("assistant")
    }

    pub fn stopped_with(&self, reason: &str) -> bool {
        self.has_role("assistant") && self.0.as_ref().is_some_and(|fields| fields.is("stopReason", reason))
    }

    /// pi runs no call of a response that failed, and its providers leave such a response out.
    pub fn has_failed(&self) -> bool {
        self.stopped_with("error") || self.stopped_with("aborted")
    }

    /// A response that leaves nothing to run, so that it can be asked for again at no risk.
    pub fn is_final_response(&self) -> bool {
        self.has_role("assistant") && (self.has_failed() || self.calls().is_empty())
    }

    /// The id of the call that a result answers.
    pub fn answered_call(&self) -> Option<Text> {
        self.0.as_ref().filter(|_| self.has_role("toolResult"))?.text("toolCallId")
    }

    pub fn calls(&self) -> Vec<CallBlock<'a>> {
        let content = self.get("content").filter(|_| self.has_role("assistant")).unwrap_or_default();
        (json::items(content).into_iter().enumerate())
            .filter_map(|(index, block)| {
                let block = Object::of_valid(block).filter(|block| block.is("type", "toolCall"))?;
                Some(CallBlock {
                    index,
                    id: block.text("id")?,
                    name: block.text("name")?,
                    json: block.into_source(),
                })
            })
            .collect()
    }

    /// Whether it holds anything but blank text.
    pub fn has_content(&self) -> bool {
        let is_filled = |json: &str| Text::from_json(json).is_some_and(|text| text.trimmed().is_some());
        let content = self.get("content").unwrap_or_default();
        is_filled(content)
            || context::blocks(content)
                .any(|block| !block.is("type", "text") || block.get("text").is_some_and(is_filled))
    }
}

pub(crate) fn text_content(text: &Text) -> String {
    format!(r#"[{{"type":"text","text":{}}}]"#, text.to_json())
}

impl CallBlock<'_> {
    /// The message for a result that the journal has recorded. A host that journals its own calls may have
    /// recorded any JSON value.
    pub fn result_message(&self, recorded: &Json) -> Result<Json> {
        let fields = Message::new(recorded.as_str());
        let content = match fields.get("content") {
            Some(content) if content.starts_with('[') => content.to_owned(),
            _ if fields.get("isError").is_some() => "[]".to_owned(),
            _ => {
                let text = Text::from_json(recorded.as_str()).unwrap_or_else(|| recorded.as_str().into());
                return self.message(text_content(&text), &[("isError", Some("false"))]);
            }
        };
        let [details, usage, added] =
            ["details", "usage", "addedToolNames"].map(|key| (key, fields.get(key)));
        self.message(content, &[details, usage, added, ("isError", fields.get("isError").or(Some("false")))])
    }

    pub fn error_message(&self, text: &Text) -> Result<Json> {
        self.message(text_content(text), &[("details", Some("{}")), ("isError", Some("true"))])
    }

    fn message(&self, content: String, rest: &[(&str, Option<&str>)]) -> Result<Json> {
        let mut fields = vec![
            ("role", Some("\"toolResult\"".to_owned())),
            ("toolCallId", Some(self.id.to_json())),
            ("toolName", Some(self.name.to_json())),
            ("content", Some(content)),
        ];
        fields.extend(rest.iter().map(|(key, value)| (*key, value.map(str::to_owned))));
        fields.push(("timestamp", Some((time::now() / 1000).to_string())));
        Json::parse(Object::compose(&fields))
    }
}
