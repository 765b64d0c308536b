//! What a session is created with.

use serde::{Deserialize, Serialize};

use super::filter::{HashedMetadata, MetadataFilter, Term};
use super::limits;
use crate::base::{ErrorKind, Json, Micros, Object, Result, Text, json, time};

/// The member of a header that has hashes of what redactions have replaced in its metadata.
pub(super) const FORMER_METADATA: &str = "formerMetadata";
/// The member that makes a session a storage of pi-durable.
const DURABLE: &str = "piDurableStorage";

/// What to create a session with.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(rename_all = "camelCase")]
#[cfg_attr(feature = "node", derive(ts_rs::TS), ts(optional_fields = nullable))]
pub struct NewSession {
    /// The working directory it belongs to.
    pub cwd: Text,
    /// Its id; a new UUID by default.
    pub id: Option<Text>,
    /// The `path` of the session it came from.
    pub parent_session_path: Option<Text>,
    /// The host's own JSON object.
    #[serde(default, deserialize_with = "json::present")]
    pub metadata: Option<Json>,
}

/// What to change about a session.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
#[cfg_attr(feature = "node", derive(ts_rs::TS), ts(optional_fields = nullable))]
pub struct SessionUpdate {
    /// Its new name. A blank one leaves it with none.
    pub name: Option<Text>,
    /// An object whose keys replace those of the metadata. `null` removes a key.
    pub metadata: Option<Json>,
}

/// The harness's `JsonlSessionMetadata`.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
#[cfg_attr(feature = "node", derive(ts_rs::TS), ts(optional_fields))]
pub struct Metadata {
    /// Unique in the store.
    pub id: Text,
    /// As the header has it: normally an ISO 8601 time.
    pub created_at: Text,
    /// The working directory the session belongs to.
    pub cwd: Text,
    /// `<database>#<id>`.
    pub path: Text,
    /// The `path` of the session it came from.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub parent_session_path: Option<Text>,
    /// The host's own JSON object.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "node", ts(type = "{ [key: string]: unknown }", optional))]
    pub metadata: Option<Json>,
}

/// The first line of a version 3 session file, unknown fields included.
#[derive(Debug, Clone)]
pub(crate) struct Header {
    pub fields: Object<String>,
    pub id: Text,
    pub cwd: Text,
    pub timestamp: Text,
}

impl Header {
    pub fn new(session: &NewSession, created: Micros) -> Result<Self> {
        let id = session.id.clone().unwrap_or_else(new_id);
        limits::check_session_id(&id)?;
        Self::parse(Object::compose(&[
            ("type", Some("\"session\"".to_owned())),
            ("version", Some("3".to_owned())),
            ("id", Some(id.to_json())),
            ("timestamp", Some(time::iso(created).to_json())),
            ("cwd", Some(session.cwd.to_json())),
            ("parentSession", session.parent_session_path.as_ref().map(Text::to_json)),
            ("metadata", session.metadata.as_ref().map(|metadata| metadata.as_str().to_owned())),
        ]))
    }

    pub fn parse(json: String) -> Result<Self> {
        let malformed =
            |why: &str| ErrorKind::InvalidArgument.because(format!("Invalid session header: {why}"));
        json::check_limits("The session's header", &json)?;
        let fields = Object::parse(json).map_err(|error| malformed(&error.to_string()))?;
        if fields.get("metadata").is_some_and(|metadata| !metadata.starts_with('{')) {
            return Err(malformed("`metadata` must be an object"));
        }
        let required = |key| {
            fields.nonempty_text(key).ok_or_else(|| malformed(&format!("`{key}` must be a non-empty string")))
        };
        Ok(Self { id: required("id")?, cwd: required("cwd")?, timestamp: required("timestamp")?, fields })
    }

    pub fn with_id(&self, id: &Text) -> Result<Self> {
        Self::parse(self.fields.edited(&[("id", Some(id.to_json()))]))
    }

    pub fn is_durable(&self) -> bool {
        self.fields.get(DURABLE).is_some()
    }

    pub fn made_durable(&self) -> Result<Self> {
        Self::parse(self.fields.edited(&[(DURABLE, Some("true".to_owned()))]))
    }

    pub fn with_metadata_merged(&self, patch: &Json) -> Result<Self> {
        let patch = Object::of_valid(patch.as_str())
            .ok_or_else(|| ErrorKind::InvalidArgument.because("`metadata` must be an object"))?;
        let stored = Object::of_valid(self.host_metadata().unwrap_or("{}"));
        let merged = stored.map(|stored| stored.merged(&patch));
        let merged = merged.filter(|merged| merged != "{}" || self.host_metadata().is_some());
        Self::parse(self.fields.edited(&[("metadata", merged)]))?
            .with_former(&self.former().without_keys_of(patch.as_str()))
    }

    /// Filters go on finding a session by the metadata that it had `before` a redaction. Otherwise its user would lose it,
    /// along with its spend and the means to delete it.
    pub fn still_matching(&self, before: &Self) -> Result<Self> {
        self.with_former(&before.hashed_metadata().without(&HashedMetadata::of(self.host_metadata())))
    }

    /// For a fork: the redacted values that it has from its `source` go on matching what they were.
    pub fn matching_like(&self, source: &Self) -> Result<Self> {
        let [own, theirs] =
            [self, source].map(|header| Object::of_valid(header.host_metadata().unwrap_or("{}")));
        let changes = theirs.zip(own).map(|(theirs, own)| theirs.changes_to(&own)).unwrap_or_default();
        self.with_former(&source.former().without_keys_of(&changes))
    }

    pub fn matches(&self, filter: &MetadataFilter) -> bool {
        filter.matches(self.host_metadata(), &self.former())
    }

    pub fn hashed_metadata(&self) -> HashedMetadata {
        HashedMetadata::of(self.host_metadata()).and(self.former())
    }

    fn former(&self) -> HashedMetadata {
        self.fields.get(FORMER_METADATA).and_then(|json| serde_json::from_str(json).ok()).unwrap_or_default()
    }

    fn with_former(&self, former: &HashedMetadata) -> Result<Self> {
        let json = (!former.is_empty()).then(|| json::encode(former)).transpose()?;
        Self::parse(self.fields.edited(&[(FORMER_METADATA, json)]))
    }

    /// The text of the host's own object.
    pub fn host_metadata(&self) -> Option<&str> {
        self.fields.get("metadata")
    }

    pub fn terms(&self) -> Vec<Term> {
        [MetadataFilter::terms_of(self.host_metadata()), self.former().terms()].concat()
    }

    pub fn created(&self) -> Micros {
        time::parse(&self.timestamp).unwrap_or_default()
    }

    pub fn parent(&self) -> Option<Text> {
        self.fields.text("parentSession")
    }

    /// Format version 4 names a fork's source by its id.
    pub fn parent_id(&self) -> Option<Text> {
        self.fields.text("parentSessionId")
    }

    pub fn is_fork(&self) -> bool {
        self.parent().or_else(|| self.parent_id()).is_some()
    }

    /// Takes over what has changed in a file's header, and keeps the session's id and age. Metadata is taken only
    /// if the file's header `before` is known, since otherwise a difference may come from an update.
    pub fn following(&self, before: Option<&Self>, now: &Self) -> Result<Self> {
        let changes =
            |before: &str, now: &str| Some(Object::of_valid(before)?.changes_to(&Object::of_valid(now)?));
        let fixed = ["type", "version", "id", "timestamp", "metadata"];
        let former = before.unwrap_or(self).fields.as_str();
        let former = Object::of_valid(former).map(|former| former.members()).unwrap_or_default();
        let mut fields = Object::of_valid(now.fields.as_str()).map(|now| now.members()).unwrap_or_default();
        fields.retain(|key, value| !fixed.contains(&key.escaped()) && former.get(key) != Some(value));
        let edits: Vec<_> =
            fields.iter().map(|(key, value)| (key.escaped(), Some((*value).to_owned()))).collect();
        let header = if edits.is_empty() { self.clone() } else { Self::parse(self.fields.edited(&edits))? };
        let metadata = before.zip(now.host_metadata());
        match metadata.and_then(|(before, now)| changes(before.host_metadata().unwrap_or("{}"), now)) {
            Some(patch) if patch != "{}" => header.with_metadata_merged(&Json::parse(patch)?),
            _ => Ok(header),
        }
    }

    pub fn title(&self) -> Option<Text> {
        self.fields.nonempty_text("title")
    }

    pub fn metadata(&self, path: Text) -> Metadata {
        Metadata {
            id: self.id.clone(),
            created_at: self.timestamp.clone(),
            cwd: self.cwd.clone(),
            path,
            parent_session_path: self.parent(),
            metadata: self.host_metadata().and_then(|metadata| Json::parse(metadata).ok()),
        }
    }
}

fn new_id() -> Text {
    uuid::Uuid::now_v7().to_string().into()
}
