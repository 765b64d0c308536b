//! A node of a session's tree.

use std::borrow::Cow;

use crate::base::{Error, ErrorKind, Object, Result, Text, json, time};

/// An entry's place in its session's append order, from 0.
pub(crate) type Seq = u32;

/// One entry: its JSON text exactly as given, and the fields that place it in the tree.
#[derive(Debug, Clone)]
pub struct Entry {
    fields: Object<String>,
    kind: Text,
    id: Text,
    parent_id: Option<Text>,
    original: Option<Original>,
}

/// What the store keeps beside an entry that a redaction has rewritten.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Original {
    /// The fingerprint that it had, by which its files still know it.
    pub fingerprint: u64,
    /// False if its spend counts in another session's version of it.
    pub is_paid: bool,
}

impl PartialEq for Entry {
    fn eq(&self, other: &Self) -> bool {
        self.as_json() == other.as_json()
    }
}

impl Eq for Entry {}

impl Entry {
    /// Accepts what the harness's own JSONL reader accepts, within the size limits.
    pub fn parse(json: impl Into<String>) -> Result<Self> {
        let json = json.into();
        json::check_limits("The entry", &json)?;
        Self::from_fields(Object::parse(json::one_line(json)).map_err(|error| malformed(&error.to_string()))?)
    }

    /// For text that is known to be valid JSON on one line, within the limits.
    pub(crate) fn of_valid(json: String) -> Result<Self> {
        Self::from_fields(Object::of_valid(json).ok_or_else(|| malformed("it is not an object"))?)
    }

    /// Reads what [`Entry::stored`] has written.
    pub(crate) fn of_stored(text: &str) -> Option<Self> {
        let Some(rest) = text.strip_prefix(['~', '=']) else { return Self::of_valid(text.to_owned()).ok() };
        let (digits, json) = rest.split_at_checked(16)?;
        let original =
            Original { fingerprint: u64::from_str_radix(digits, 16).ok()?, is_paid: text.starts_with('~') };
        Some(Self::of_valid(json.to_owned()).ok()?.with_original(original))
    }

    /// Its JSON, behind its [`Original`] if it has one. This is part of the file format.
    pub(crate) fn stored(&self) -> Cow<'_, [u8]> {
        let Some(Original { fingerprint, is_paid }) = self.original else {
            return self.as_json().as_bytes().into();
        };
        format!("{}{fingerprint:016x}{}", if is_paid { '~' } else { '=' }, self.as_json()).into_bytes().into()
    }

    pub(crate) fn original(&self) -> Option<Original> {
        self.original
    }

    pub(crate) fn is_paid(&self) -> bool {
        self.original.is_none_or(|original| original.is_paid)
    }

    pub(crate) fn with_original(self, original: Original) -> Self {
        Self { original: Some(original), ..self }
    }

    pub(crate) fn redacted_to(&self, json: String, fingerprint: u64) -> Result<Self> {
        json::check_limits("The redacted entry", &json)?;
        Ok(Self::of_valid(json)?.with_original(Original { fingerprint, is_paid: self.is_paid() }))
    }

    pub(crate) fn from_fields(fields: Object<String>) -> Result<Self> {
        let kind = fields.text("type").ok_or_else(|| malformed("`type` must be a string"))?;
        let id = fields.nonempty_text("id").ok_or_else(|| malformed("`id` must be a non-empty string"))?;
        if !is_string_or_null(&fields, "parentId") {
            return Err(malformed("`parentId` must be a string or null"));
        }
        if fields.nonempty_text("timestamp").is_none() {
            return Err(malformed("`timestamp` must be a non-empty string"));
        }
        match fault_of_kind(&kind, &fields) {
            Some(fault) => Err(malformed(fault)),
            None => Ok(Self { kind, id, parent_id: fields.text("parentId"), fields, original: None }),
        }
    }

    /// A new entry stamped with the present time.
    pub(crate) fn compose(
        kind: &str,
        id: &Text,
        parent_id: Option<&Text>,
        own_fields: &[(&str, Option<String>)],
    ) -> Result<Self> {
        Self::parse(compose_json(kind, id, parent_id, &time::iso(time::now()), own_fields))
    }

    /// An entry of `fields` that has no place yet, and whether they gave it its id.
    pub(crate) fn draft(fields: &str) -> Result<(Self, bool)> {
        json::check_limits("The entry", fields)?;
        let fields = Object::of_valid(fields).ok_or_else(|| malformed("it is not an object"))?;
        if fields.get("parentId").is_some() {
            return Err(malformed("`parentId` must be left out, since it will be the newest leaf"));
        }
        let given = |key| fields.get(key).map(str::to_owned);
        let links = [
            ("type", given("type")),
            ("id", given("id").or_else(|| Some(short_id(0).to_json()))),
            ("parentId", Some(id_or_null(None))),
            ("timestamp", given("timestamp").or_else(|| Some(time::iso(time::now()).to_json()))),
        ];
        let rest = fields.edited(&["type", "id", "timestamp"].map(|key| (key, None)));
        let (links, rest) = (Object::compose(&links), rest.strip_prefix('{').unwrap_or_default());
        let joint = if rest == "}" { "" } else { "," };
        let entry = Self::parse([links.strip_suffix('}').unwrap_or_default(), joint, rest].concat())?;
        Ok((entry, given("id").is_some()))
    }

    /// The same entry in another place.
    pub(crate) fn relinked(&self, id: &Text, parent_id: Option<&Text>) -> Result<Self> {
        let json =
            self.fields.edited(&[("id", Some(id.to_json())), ("parentId", Some(id_or_null(parent_id)))]);
        json::check_limits("The entry", &json)?;
        Self::of_valid(json)
    }

    pub(crate) fn equals_apart_from(&self, other: &Self, keys: &[&str]) -> bool {
        let removals: Vec<_> = keys.iter().map(|key| (*key, None)).collect();
        json::equivalent(&self.fields.edited(&removals), &other.fields.edited(&removals))
    }

    /// The entry's JSON text, on one line.
    pub fn as_json(&self) -> &str {
        self.fields.as_str()
    }

    /// Takes the entry's JSON text.
    pub fn into_json(self) -> String {
        self.fields.into_source()
    }

    /// The `type` field.
    pub fn kind(&self) -> &Text {
        &self.kind
    }

    /// The `id` field.
    pub fn id(&self) -> &Text {
        &self.id
    }

    /// The `parentId` field; none for a root, whose field is `null` or empty.
    pub fn parent_id(&self) -> Option<&Text> {
        self.parent_id.as_ref().filter(|id| !id.is_empty())
    }

    pub(crate) fn fields(&self) -> &Object<String> {
        &self.fields
    }

    pub(crate) fn is(&self, kind: &str) -> bool {
        self.kind.escaped() == kind
    }

    pub(crate) fn time(&self) -> Option<time::Micros> {
        time::parse(&self.fields.text("timestamp")?)
    }

    pub(crate) fn message(&self) -> Option<Object<&str>> {
        self.is("message").then(|| self.fields.object("message"))?
    }

    /// Where the leaf is once this entry has been appended.
    pub(crate) fn leaf_after(&self) -> Option<Text> {
        if self.is("leaf") { self.fields.text("targetId") } else { Some(self.id.clone()) }
    }

    /// The `retainedTail` of a compaction that needs nothing before it.
    pub(crate) fn retained_tail(&self) -> Option<&str> {
        retained_tail(&self.fields)
    }

    pub(crate) fn first_kept_id(&self) -> Option<Text> {
        self.fields.text("firstKeptEntryId")
    }
}

/// What the harness's reader would refuse among the fields of one type of entry.
pub(crate) fn fault_of_kind(kind: &Text, fields: &Object<String>) -> Option<&'static str> {
    match kind.escaped() {
        "leaf" if !is_string_or_null(fields, "targetId") => Some("`targetId` must be a string or null"),
        "label" if fields.get("label").is_some() && !is_string_or_null(fields, "label") => {
            Some("`label` must be a string")
        }
        _ => None,
    }
}

fn is_string_or_null(fields: &Object<String>, key: &str) -> bool {
    fields.get(key).is_some_and(|json| json == "null" || json.starts_with('"'))
}

pub(crate) fn compose_json(
    kind: &str,
    id: &Text,
    parent_id: Option<&Text>,
    timestamp: &Text,
    own_fields: &[(&str, Option<String>)],
) -> String {
    let common = [
        ("type", Some(Text::from(kind).to_json())),
        ("id", Some(id.to_json())),
        ("parentId", Some(id_or_null(parent_id))),
        ("timestamp", Some(timestamp.to_json())),
    ];
    Object::compose(&[&common, own_fields].concat())
}

pub(crate) fn retained_tail(fields: &Object<String>) -> Option<&str> {
    fields.get("retainedTail").filter(|tail| fields.is("type", "compaction") && json::is_truthy(tail))
}

pub(crate) fn id_or_null(id: Option<&Text>) -> String {
    id.map_or_else(|| "null".to_owned(), Text::to_json)
}

/// An id in pi's form: eight hexadecimal digits.
pub(crate) fn short_id(bits: u64) -> Text {
    format!("{:08x}", bits >> 32).into()
}

fn malformed(reason: &str) -> Error {
    ErrorKind::InvalidEntry.because(format!("Invalid entry: {reason}"))
}
