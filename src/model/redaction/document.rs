//! Replays a document's revisions, as far as it takes to know its strings. Their text may have come in many pieces.

use std::collections::BTreeMap;

use crate::base::{Object, Text, json};

/// A value, taken apart only where a change has reached into it.
pub(super) enum Node {
    Whole(String),
    Object(BTreeMap<Text, Node>),
    Array(Vec<Node>),
}

impl Node {
    pub fn of(json: &str) -> Self {
        Self::Whole(json.to_owned())
    }

    /// The JSON of the string at a path.
    pub fn string(&mut self, path: &str) -> Option<&mut String> {
        match self.at(&json::items(path))? {
            Self::Whole(json) if json.starts_with('"') => Some(json),
            _ => None,
        }
    }

    /// Does one of pi-durable's operations, given as the items of its array. None if that is unknown or does not fit.
    pub fn apply(&mut self, op: &[&str]) -> Option<()> {
        match *op {
            [r#""r""#, value] => *self = Self::of(value),
            [r#""s""#, path, value] => self.set(path, Some(Self::of(value)))?,
            [r#""d""#, path] => self.set(path, None)?,
            [r#""a""#, path, piece] => {
                let (rest, string) = (piece.strip_prefix('"')?, self.string(path)?);
                string.pop();
                string.push_str(rest);
            }
            [r#""t""#, path, count] => {
                let string = self.string(path)?;
                let end = 1 + bytes_of_units(string.get(1..string.len() - 1)?, count.parse().ok()?);
                string.replace_range(1..end, "");
            }
            [r#""p""#, path, index, count, added] => {
                let items = self.array(path)?;
                let start = index.parse::<usize>().ok()?.min(items.len());
                let end = start.saturating_add(count.parse().ok()?).min(items.len());
                items.splice(start..end, json::each_item(added).map(Self::of));
            }
            [r#""m""#, path, order] => {
                let items = self.array(path)?;
                let mut old: Vec<Option<Self>> = items.drain(..).map(Some).collect();
                let take = |from: &str| old.get_mut(from.parse::<usize>().ok()?)?.take();
                *items = json::each_item(order).map(take).collect::<Option<_>>()?;
            }
            _ => return None,
        }
        Some(())
    }

    fn set(&mut self, path: &str, value: Option<Self>) -> Option<()> {
        let mut steps = json::items(path);
        let last = steps.pop()?;
        match (self.at(&steps)?.opened(), value) {
            (Self::Object(members), Some(value)) => _ = members.insert(key(last), value),
            (Self::Object(members), None) => _ = members.remove(&key(last)),
            (Self::Array(items), value) => {
                let index = last.parse().ok().filter(|index| *index <= items.len())?;
                items.splice(index..items.len().min(index + 1), value);
            }
            (Self::Whole(_), _) => return None,
        }
        Some(())
    }

    fn array(&mut self, path: &str) -> Option<&mut Vec<Self>> {
        match self.at(&json::items(path))?.opened() {
            Self::Array(items) => Some(items),
            _ => None,
        }
    }

    fn at(&mut self, steps: &[&str]) -> Option<&mut Self> {
        steps.iter().try_fold(self, |node, step| match node.opened() {
            Self::Object(members) => members.get_mut(&key(step)),
            Self::Array(items) => items.get_mut(step.parse::<usize>().ok()?),
            Self::Whole(_) => None,
        })
    }

    fn opened(&mut self) -> &mut Self {
        if let Self::Whole(json) = self {
            if let Some(object) = Object::of_valid(json.as_str()) {
                *self = Self::Object(
                    object.members().into_iter().map(|(key, value)| (key, Self::of(value))).collect(),
                );
            } else if json.starts_with('[') {
                *self = Self::Array(json::each_item(json).map(Self::of).collect());
            }
        }
        self
    }
}

fn key(step: &str) -> Text {
    Text::from_json(step).unwrap_or_else(|| step.into())
}

/// How many bytes spell the first so many UTF-16 units of a JSON string's body.
fn bytes_of_units(body: &str, mut units: usize) -> usize {
    let mut rest = body.chars();
    while let Some(first) = rest.clone().next().filter(|_| units > 0) {
        let length = if rest.as_str().starts_with("\\u") { 6 } else { 1 + usize::from(first == '\\') };
        rest.nth(length - 1);
        units = units.saturating_sub(first.len_utf16());
    }
    body.len() - rest.as_str().len()
}
