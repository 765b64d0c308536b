//! Choosing sessions by their metadata.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use xxhash_rust::xxh3::xxh3_64;

use crate::base::{Error, ErrorKind, Json, Object, Result, Text, json};

/// A hash of one top-level key of a session's metadata and its value, for an engine to index.
pub(crate) type Term = i64;

/// Matches the sessions whose top-level metadata has all of its strings, numbers and booleans, type included.
/// `null` matches a key that is absent or `null`.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[serde(try_from = "Json")]
#[cfg_attr(
    feature = "node",
    derive(ts_rs::TS),
    ts(type = "{ [key: string]: string | number | boolean | null }")
)]
pub struct MetadataFilter {
    /// Keys, and their values as [`scalar`] spells them. With two values for a key it matches nothing.
    wanted: BTreeSet<(Text, String)>,
}

impl MetadataFilter {
    pub(crate) const ANY: Self = Self { wanted: BTreeSet::new() };

    /// Reads a JSON object such as `{"user":"ada"}`. An empty one is refused, as is an object or array among its values.
    pub fn parse(json: &str) -> Result<Self> {
        Json::parse(json)?.try_into()
    }

    /// Matches what both match.
    pub(crate) fn and(&self, other: Option<&Self>) -> Self {
        let more = other.into_iter().flat_map(|other| &other.wanted);
        Self { wanted: self.wanted.iter().chain(more).cloned().collect() }
    }

    /// `metadata` with the filter's values added. Fails if it has another value for one of the keys.
    pub(crate) fn stamp(&self, metadata: Option<&Json>) -> Result<Json> {
        let refuse = |why: String| ErrorKind::InvalidArgument.because(why);
        let given = Object::of_valid(metadata.map_or("{}", Json::as_str))
            .ok_or_else(|| refuse("`metadata` must be an object".into()))?;
        let (mut values, mut added) = (given.members(), Vec::new());
        for (key, wanted) in &self.wanted {
            match values.insert(key.clone(), wanted) {
                _ if wanted == "null" => {
                    return Err(refuse(format!("`metadata.{key}` of a scope cannot be null")));
                }
                Some(other) if scalar(other).as_ref() != Some(wanted) => {
                    return Err(refuse(format!(
                        "`metadata.{key}` is {wanted} in this scope, and cannot be changed"
                    )));
                }
                Some(_) => {}
                None => added.push((key.escaped(), Some(wanted.clone()))),
            }
        }
        Json::parse(given.edited(&added))
    }

    /// `former` is what redactions have replaced in the metadata.
    pub(super) fn matches(&self, metadata: Option<&str>, former: &HashedMetadata) -> bool {
        let stored = members(metadata);
        self.wanted.iter().all(|(key, wanted)| {
            scalar(stored.get(key).unwrap_or(&"null")).as_ref() == Some(wanted) || former.has(key, wanted)
        })
    }

    pub(crate) fn matches_hashed(&self, metadata: &HashedMetadata) -> bool {
        self.wanted.iter().all(|(key, wanted)| {
            if wanted == "null" {
                metadata.values_of(key).next().is_none()
            } else {
                metadata.has(key, wanted)
            }
        })
    }

    pub(crate) fn has_key(&self, key: &Text) -> bool {
        self.wanted.iter().any(|(wanted, _)| wanted == key)
    }

    /// Every session that matches has all of these. One that has them need not match.
    pub(crate) fn terms(&self) -> impl Iterator<Item = Term> {
        self.wanted.iter().filter_map(|(key, value)| term(key, value))
    }

    /// The terms that a session with this metadata has.
    pub(crate) fn terms_of(metadata: Option<&str>) -> Vec<Term> {
        members(metadata).iter().filter_map(|(key, value)| term(key, &scalar(value)?)).collect()
    }
}

impl TryFrom<Json> for MetadataFilter {
    type Error = Error;

    fn try_from(json: Json) -> Result<Self> {
        let refuse = |why: String| ErrorKind::InvalidArgument.because(why);
        let object = Object::of_valid(json.as_str())
            .ok_or_else(|| refuse("The filter `metadata` must be an object".into()))?;
        let wanted = object.members().into_iter().map(|(key, value)| match scalar(value) {
            Some(value) => Ok((key, value)),
            None => Err(refuse(format!("`metadata.{key}` must be a string, a number, true, false or null"))),
        });
        let wanted: BTreeSet<_> = wanted.collect::<Result<_>>()?;
        if wanted.is_empty() {
            return Err(refuse(
                "`metadata` must have at least one key, since an empty filter matches every session".into(),
            ));
        }
        Ok(Self { wanted })
    }
}

/// All that a filter needs of metadata, without its text: for each member a hash of its key and of its value, and its term.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(try_from = "Json")]
pub(crate) struct HashedMetadata(Vec<(String, String, Option<Term>)>);

impl HashedMetadata {
    pub fn of(metadata: Option<&str>) -> Self {
        let hashed =
            members(metadata).into_iter().filter(|(_, value)| *value != "null").map(|(key, value)| {
                let value = scalar(value);
                (
                    hash(key.escaped()),
                    hash(value.as_deref().unwrap_or_default()),
                    value.and_then(|value| term(&key, &value)),
                )
            });
        Self(hashed.collect())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn and(mut self, more: Self) -> Self {
        self.0.extend(more.0);
        self
    }

    /// The members that a filter can go by, and that `other` lacks.
    pub fn without(mut self, other: &Self) -> Self {
        self.0.retain(|member| member.2.is_some() && !other.0.contains(member));
        self
    }

    /// The members whose keys an object lacks.
    pub fn without_keys_of(mut self, object: &str) -> Self {
        let keys: Vec<String> = members(Some(object)).keys().map(|key| hash(key.escaped())).collect();
        self.0.retain(|(key, ..)| !keys.contains(key));
        self
    }

    fn has(&self, key: &Text, value: &str) -> bool {
        !self.is_empty() && self.values_of(key).any(|stored| *stored == hash(value))
    }

    fn values_of(&self, key: &Text) -> impl Iterator<Item = &String> {
        let wanted = hash(key.escaped());
        self.0.iter().filter(move |(key, ..)| *key == wanted).map(|(_, value, _)| value)
    }

    pub fn terms(&self) -> Vec<Term> {
        self.0.iter().filter_map(|(.., term)| *term).collect()
    }
}

impl TryFrom<Json> for HashedMetadata {
    type Error = serde_json::Error;

    /// Earlier formats have the metadata itself.
    fn try_from(stored: Json) -> serde_json::Result<Self> {
        let json = stored.as_str();
        if json.starts_with('[') { serde_json::from_str(json).map(Self) } else { Ok(Self::of(Some(json))) }
    }
}

fn hash(text: &str) -> String {
    const_hex::encode(&Sha256::digest(text)[..16])
}

fn members(metadata: Option<&str>) -> BTreeMap<Text, &str> {
    metadata.and_then(Object::of_valid).map(|object| object.members()).unwrap_or_default()
}

fn term(key: &Text, value: &str) -> Option<Term> {
    (value != "null").then(|| xxh3_64(format!("{}:{value}", key.to_json()).as_bytes()).cast_signed())
}

/// One spelling for equal values, and none for an object or array. Whole numbers keep every digit, since two
/// 64-bit ids can round to one float.
fn scalar(json: &str) -> Option<String> {
    match json.as_bytes().first()? {
        b'{' | b'[' => None,
        b'"' => Text::from_json(json).map(|text| text.to_json()),
        _ => Some(match json::number::parse(json) {
            Some(0.0) => "0".to_owned(),
            Some(number) if json.contains(['.', 'e', 'E']) => number.to_string(),
            _ => json.to_owned(),
        }),
    }
}
