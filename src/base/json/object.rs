//! One level of a JSON object.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::ops::Range;

use serde::de::{Error, IgnoredAny};

use super::{number, scan};
use crate::base::text::Text;

/// An object's text, and where in it each member lies. Of two equal keys the last counts.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Object<S> {
    source: S,
    /// Keys and values in turn.
    parts: Vec<Range<usize>>,
    has_escaped_key: bool,
}

impl<S: AsRef<str>> Object<S> {
    pub fn parse(source: S) -> serde_json::Result<Self> {
        serde_json::from_str::<IgnoredAny>(source.as_ref())?;
        Self::of_valid(source).ok_or_else(|| Error::custom("it is not an object"))
    }

    /// For text that is known to be valid JSON. None if it is some other value.
    pub fn of_valid(source: S) -> Option<Self> {
        let parts = scan::children(source.as_ref(), b'{')?;
        let has_escaped_key =
            parts.iter().step_by(2).any(|key| source.as_ref().as_bytes()[key.clone()].contains(&b'\\'));
        Some(Self { source, parts, has_escaped_key })
    }

    pub fn as_str(&self) -> &str {
        self.source.as_ref()
    }

    pub fn into_source(self) -> S {
        self.source
    }

    /// A member's JSON text.
    pub fn get(&self, key: &str) -> Option<&str> {
        self.as_str().get(self.find(key)?)
    }

    /// Whether a member is the string `expected`, which needs no escapes.
    pub fn is(&self, key: &str, expected: &str) -> bool {
        self.get(key).is_some_and(|value| spells(value, expected, value.as_bytes().contains(&b'\\')))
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
        Object::of_valid(self.get(key)?)
    }

    /// The object's text with members replaced, added at the end, or (for `None`) removed.
    pub fn edited(&self, edits: &[(&str, Option<String>)]) -> String {
        let kept = self.pairs().filter_map(|(key, value)| {
            match edits.iter().find(|(name, _)| spells(key, name, self.has_escaped_key)) {
                Some((_, replacement)) => Some([key, ":", replacement.as_deref()?].concat()),
                None => Some([key, ":", self.as_str().get(value)?].concat()),
            }
        });
        let added = edits.iter().filter(|(name, _)| self.find(name).is_none());
        let added = added.filter_map(|(name, value)| Some(["\"", name, "\":", value.as_ref()?].concat()));
        ["{", &kept.chain(added).collect::<Vec<_>>().join(","), "}"].concat()
    }

    fn find(&self, name: &str) -> Option<Range<usize>> {
        let may_match = |pair: &&[Range<usize>]| self.has_escaped_key || pair[0].len() == name.len() + 2;
        let matches = |pair: &&[Range<usize>]| {
            self.as_str().get(pair[0].clone()).is_some_and(|key| spells(key, name, self.has_escaped_key))
        };
        self.parts.chunks_exact(2).filter(may_match).rfind(matches).map(|pair| pair[1].clone())
    }

    fn pairs(&self) -> impl Iterator<Item = (&str, Range<usize>)> {
        self.parts
            .chunks_exact(2)
            .filter_map(|pair| Some((self.as_str().get(pair[0].clone())?, pair[1].clone())))
    }
}

impl<'a> Object<&'a str> {
    /// An object of the members that have a value.
    pub fn compose(members: &[(&str, Option<String>)]) -> String {
        Self { source: "{}", parts: Vec::new(), has_escaped_key: false }.edited(members)
    }

    /// Like [`Object::get`], for as long as the source lives.
    pub fn borrow(&self, key: &str) -> Option<&'a str> {
        self.source.get(self.find(key)?)
    }

    pub fn members(&self) -> BTreeMap<Text, &'a str> {
        self.pairs()
            .filter_map(|(key, value)| Some((Text::from_json(key)?, self.source.get(value)?)))
            .collect()
    }

    /// The values of [`Object::members`] in their order, in a fraction of its memory.
    pub fn into_values(self) -> impl Iterator<Item = &'a str> {
        let Self { source, mut parts, has_escaped_key } = self;
        let key = |[key, _]: &[Range<usize>; 2]| -> Cow<str> {
            match source.get(key.clone()).filter(|_| has_escaped_key).and_then(Text::from_json) {
                Some(text) => text.escaped().to_owned().into(),
                None => source.get(key.start + 1..key.end - 1).unwrap_or_default().into(),
            }
        };
        let (pairs, _) = parts.as_chunks_mut();
        pairs.sort_unstable_by(|left, right| {
            key(left).cmp(&key(right)).then(left[0].start.cmp(&right[0].start))
        });
        // Of equal keys the last counts, so the values of the others are emptied.
        for at in 1..pairs.len() {
            if key(&pairs[at - 1]) == key(&pairs[at]) {
                pairs[at - 1][1] = 0..0;
            }
        }
        let values = parts.into_iter().skip(1).step_by(2).filter(|value| !value.is_empty());
        values.filter_map(|value| source.get(value))
    }

    /// The patch that [`Object::merged`] needs to make `later` of this object.
    pub fn changes_to(&self, later: &Self) -> String {
        let mut before = self.members();
        let mut changes = later.members();
        changes.retain(|key, value| before.remove(key) != Some(value));
        changes.extend(before.into_keys().map(|key| (key, "null")));
        let members: Vec<String> =
            changes.iter().map(|(key, value)| [&key.to_json(), ":", value].concat()).collect();
        ["{", &members.join(","), "}"].concat()
    }

    /// The object's text with the members of `patch` replaced, added at the end, or (for `null`) removed.
    pub fn merged(&self, patch: &Self) -> String {
        let mut values = self.members();
        values.extend(patch.members());
        let removed = patch.members().into_iter().filter(|(_, value)| *value == "null");
        removed.for_each(|(key, _)| _ = values.remove(&key));
        let members = self
            .pairs()
            .chain(patch.pairs())
            .filter_map(|(key, _)| Some([key, ":", values.remove(&Text::from_json(key)?)?].concat()));
        ["{", &members.collect::<Vec<_>>().join(","), "}"].concat()
    }
}

fn spells(json: &str, plain: &str, may_be_escaped: bool) -> bool {
    if may_be_escaped {
        Text::from_json(json).is_some_and(|text| text.escaped() == plain)
    } else {
        json.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) == Some(plain)
    }
}

#[cfg(test)]
mod tests {
    use super::Object;

    #[test]
    fn values_come_as_the_members_have_them() {
        for json in [r#"{"b":1,"a!":2,"a":3,"b":4,"":5}"#, r#"{"b":1,"\u0061":2,"a\n":3,"\u0062":4}"#, "{}"] {
            let object = Object::of_valid(json).unwrap();
            assert!(object.members().into_values().eq(object.into_values()), "{json}");
        }
    }
}
