//! A session's title: what the user asked for in the first message of its current branch, as a model may see that.

use super::context;
use crate::base::{Object, Text};

const CHARS: usize = 500;

/// The title that a message gives, if it is a user's and has text.
pub(crate) fn of_message(message: &Object<&str>) -> Option<Text> {
    let text = text_of(message)?;
    let (mut request, mut attached) = (text.as_str(), Vec::new());
    while let Some((name, rest)) = attachment(request) {
        attached.push(name);
        request = rest.trim_start();
    }
    start(request).or_else(|| start(&attached.join(" ")))
}

/// The same, with what pi has put before the request.
pub(crate) fn start_of_message(message: &Object<&str>) -> Option<Text> {
    start(&text_of(message)?)
}

fn text_of(message: &Object<&str>) -> Option<String> {
    let content = message.get("content").filter(|_| message.is("role", "user"))?;
    Some(context::text_parts(content).join(" "))
}

fn start(text: &str) -> Option<Text> {
    Text::from(text.chars().take(CHARS).collect::<String>()).trimmed()
}

/// pi writes out a `/skill:name` or an `@file` before the request. This gives what the user typed for it, and the text after it.
fn attachment(text: &str) -> Option<(String, &str)> {
    [("<skill name=\"", "\n</skill>", "/skill:"), ("<file name=\"", "</file>\n", "@")].into_iter().find_map(
        |(opening, closing, typed)| {
            let (name, rest) = text.strip_prefix(opening)?.split_once('"')?;
            Some((format!("{typed}{name}"), rest.split_once(closing)?.1))
        },
    )
}
