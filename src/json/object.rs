//! One level of a JSON object.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::Range;

use serde::Deserializer;
use serde::de::{MapAccess, Visitor};
use serde_json::value::RawValue;

use super::number;
use crate::Text;

/// An object's text, and where in it each member lies. Of two equal keys the last counts.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Object<S> {
    source: S,
    members: Vec<Member>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
struct Member {
    key: Range<usize>,
    value: Range<usize>,
}

impl<S: AsRef<str>> Object<S> {
    pub fn parse(source: S) -> serde_json::Result<Self> {
        let mut parser = serde_json::Deserializer::from_str(source.as_ref());
        let members = parser.deserialize_map(Locator { start: source.as_ref().as_ptr().addr() })?;
        parser.end()?;
        Ok(Self { source, members })
    }

    pub fn as_str(&self) -> &str {
        self.source.as_ref()
    }

    pub fn into_source(self) -> S {
        self.source
    }

    /// A member's JSON text.
    pub fn get(&self, key: &str) -> Option<&str> {
        self.find(key).map(|member| self.slice(&member.value))
    }

    /// Whether a member is the string `expected`, which needs no escapes.
    pub fn is(&self, key: &str, expected: &str) -> bool {
        self.get(key).is_some_and(|value| spells(value, expected))
    }

    pub fn text(&self, key: &str) -> Option<Text> {
        Text::from_json(self.get(key)?)
    }

    /// A member that is a string with something in it.
    pub fn nonempty_text(&self, key: &str) -> Option<Text> {
        self.text(key).filter(|text| !text.is_empty())
    }

    pub fn number(&self, key: &str) -> Option<f64> {
        number::parse(self.get(key)?)
    }

    pub fn object(&self, key: &str) -> Option<Object<&str>> {
        Object::parse(self.get(key)?).ok()
    }

    /// The object's text with members replaced, added at the end, or (for `None`) removed.
    pub fn edited(&self, edits: &[(&str, Option<String>)]) -> String {
        let kept = self.members.iter().filter_map(|member| {
            let key = self.slice(&member.key);
            let value = match edits.iter().find(|(name, _)| spells(key, name)) {
                Some((_, replacement)) => replacement.as_deref()?,
                None => self.slice(&member.value),
            };
            Some(format!("{key}:{value}"))
        });
        let added = edits.iter().filter(|(name, _)| self.find(name).is_none());
        let added = added.filter_map(|(name, value)| Some(format!("\"{name}\":{}", value.as_ref()?)));
        format!("{{{}}}", kept.chain(added).collect::<Vec<_>>().join(","))
    }

    fn find(&self, key: &str) -> Option<&Member> {
        self.members.iter().rfind(|member| spells(self.slice(&member.key), key))
    }

    fn slice(&self, range: &Range<usize>) -> &str {
        &self.as_str()[range.clone()]
    }
}

impl<'a> Object<&'a str> {
    /// An object of the members that have a value.
    pub fn compose(members: &[(&str, Option<String>)]) -> String {
        Self { source: "{}", members: Vec::new() }.edited(members)
    }

    /// Like [`Object::get`], for as long as the source lives.
    pub fn borrow(&self, key: &str) -> Option<&'a str> {
        self.find(key).map(|member| &self.source[member.value.clone()])
    }

    pub fn members(&self) -> BTreeMap<Text, &'a str> {
        let pair = |m: &Member| Some((Text::from_json(self.slice(&m.key))?, &self.source[m.value.clone()]));
        self.members.iter().filter_map(pair).collect()
    }
}

fn spells(json: &str, plain: &str) -> bool {
    let Some(body) = json.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) else { return false };
    let may_be_escaped = body.len() > plain.len() && body.as_bytes().contains(&b'\\');
    body == plain || (may_be_escaped && Text::from_json(json).is_some_and(|text| text.escaped() == plain))
}

struct Locator {
    start: usize,
}

impl<'de> Visitor<'de> for Locator {
    type Value = Vec<Member>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        let locate = |raw: &RawValue| {
            let offset = raw.get().as_ptr().addr() - self.start;
            offset..offset + raw.get().len()
        };
        let mut members = Vec::with_capacity(8);
        while let Some((key, value)) = map.next_entry::<&RawValue, &RawValue>()? {
            members.push(Member { key: locate(key), value: locate(value) });
        }
        Ok(members)
    }
}
