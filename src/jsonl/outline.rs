//! One session of a file: its entries' ids and links, without their content.

use std::collections::{BTreeMap, HashMap, HashSet};

use xxhash_rust::xxh3::xxh3_64;

use super::given_name::TrailingName;
use super::headers::{Opening, timestamp_of};
use crate::base::json::number;
use crate::base::{ErrorKind, Object, Result, Text};
use crate::model::{Entry, Header, Warning, extend_digest, id_or_null, identity, retained_tail, short_id};

/// Where a field that names an entry leads.
#[derive(Debug, Clone, PartialEq)]
pub(super) enum Link {
    Nowhere,
    To(usize),
    /// To an id that no entry has, or none so far.
    Absent(Text),
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Shape {
    Plain,
    Leaf,
    Compaction { has_tail: bool },
}

pub(super) struct Node {
    pub id: Text,
    pub line: u32,
    pub shape: Shape,
    pub parent: Link,
    /// Of the text of every record up to this one.
    digest: u64,
}

pub(crate) struct Outline {
    pub header: Header,
    /// The name that an update had given the session when it was exported.
    pub given_name: Option<Text>,
    pub warnings: Vec<Warning>,
    /// The fingerprint of its first message.
    pub opening: Option<u64>,
    /// The nodes that would pass for the start of a fork, were there no branch that needs their lost parent.
    pub false_cuts: Vec<usize>,
    pub(super) nodes: Vec<Node>,
    /// Links other than the parent, by node and field.
    pub(super) references: BTreeMap<(usize, &'static str), Link>,
    /// The latest node that the file gave each id.
    pub(super) index: HashMap<u128, usize>,
    trailing_name: TrailingName,
    version: u8,
    texts: HashSet<u64>,
    last_timestamp: Text,
    new_timestamps: HashMap<usize, Text>,
}

impl Outline {
    pub(super) fn new(opening: Opening, line: u32) -> Self {
        Self {
            last_timestamp: opening.header.timestamp.clone(),
            header: opening.header,
            given_name: None,
            opening: None,
            false_cuts: Vec::new(),
            trailing_name: TrailingName::default(),
            version: opening.version,
            warnings: opening.repairs.into_iter().map(|message| Warning { line, message }).collect(),
            nodes: Vec::new(),
            references: BTreeMap::new(),
            index: HashMap::new(),
            texts: HashSet::new(),
            new_timestamps: HashMap::new(),
        }
    }

    pub fn len(&self) -> usize {
        self.nodes.len()
    }

    /// Of the first `count` records, if there are so many.
    pub fn digest(&self, count: usize) -> Option<u64> {
        count.checked_sub(1).map_or(Some(0), |last| self.nodes.get(last).map(|node| node.digest))
    }

    /// Of the first `count` records, if there are so many.
    pub fn last_id(&self, count: usize) -> Option<&Text> {
        Some(&self.nodes.get(count.checked_sub(1)?)?.id)
    }

    pub(super) fn warn(&mut self, line: u32, message: impl Into<String>) {
        self.warnings.push(Warning { line, message: message.into() });
    }

    pub fn warn_at(&mut self, at: usize, message: String) {
        self.warn(self.nodes[at].line, message);
    }

    /// Adds a usable record, unless it repeats an earlier one.
    pub(super) fn push(&mut self, line: u32, record: &Object<String>) -> Option<usize> {
        let at = self.nodes.len();
        let stated_id = record.nonempty_text("id");
        if let Some(id) = &stated_id
            && !self.texts.insert(xxh3_64(record.as_str().as_bytes()))
        {
            self.warn(line, format!("Entry {id} was written twice; the repeat was dropped"));
            return None;
        }
        let timestamp = timestamp_of(record).unwrap_or_else(|| self.last_timestamp.clone());
        if record.nonempty_text("timestamp").is_none() {
            self.warn(line, format!("The entry has no usable `timestamp`; it was given {timestamp}"));
            self.new_timestamps.insert(at, timestamp.clone());
        }
        self.last_timestamp = timestamp;

        let parent = self.link(record, "parentId").unwrap_or_else(|| {
            if self.version > 1 && stated_id.is_some() {
                self.warn(line, "The entry has no usable `parentId`; it now follows the entry before");
            }
            self.before(at)
        });
        let shape = self.note_references(at, line, record);
        let id = self.claim_id(at, line, stated_id.as_ref());
        let digest = extend_digest(self.digest(at).unwrap_or_default(), record.as_str());
        self.nodes.push(Node { id, line, shape, parent, digest });
        self.trailing_name.see(at, record);
        self.opening = self.opening.or_else(|| identity::opening(record));
        Some(at)
    }

    /// Turns the last records into `given_name`, if that is what they are, and returns how many they were.
    pub(super) fn take_given_name(&mut self) -> usize {
        let Some((first, name)) = self.trailing_name.found.take() else { return 0 };
        self.given_name = Some(name);
        self.references.retain(|(at, _), _| *at < first);
        self.index.retain(|_, at| *at < first);
        self.nodes.split_off(first).len()
    }

    fn link(&self, record: &Object<String>, key: &str) -> Option<Link> {
        let Some(id) = record.text(key) else { return (record.get(key)? == "null").then_some(Link::Nowhere) };
        Some(match self.index.get(&id.fingerprint()) {
            Some(&node) => Link::To(node),
            None if id.is_empty() && key == "parentId" => Link::Nowhere,
            None => Link::Absent(id),
        })
    }

    fn note_references(&mut self, at: usize, line: u32, record: &Object<String>) -> Shape {
        for key in ["targetId", "firstKeptEntryId", "fromId"] {
            self.references.extend(self.link(record, key).map(|link| ((at, key), link)));
        }
        if record.is("type", "compaction") {
            if let Some(index) = record.get("firstKeptEntryIndex").filter(|_| self.version == 1) {
                self.keep_from_index(at, line, index);
            }
            return Shape::Compaction { has_tail: retained_tail(record).is_some() };
        }
        if record.is("type", "leaf") { Shape::Leaf } else { Shape::Plain }
    }

    /// Version 1 counts records with the header as 0, which keeps nothing.
    fn keep_from_index(&mut self, at: usize, line: u32, index: &str) {
        let whole =
            number::parse(index.trim_matches('"')).and_then(|index| index.to_string().parse::<usize>().ok());
        match whole.filter(|&index| index <= at + 1) {
            Some(0) => {}
            Some(index) => _ = self.references.insert((at, "firstKeptEntryId"), Link::To(index - 1)),
            None => {
                self.warn(
                    line,
                    format!("`firstKeptEntryIndex` {index} names no earlier entry; none is kept"),
                );
            }
        }
    }

    fn claim_id(&mut self, at: usize, line: u32, stated: Option<&Text>) -> Text {
        let id = match stated {
            Some(id) if !self.index.contains_key(&id.fingerprint()) => id.clone(),
            _ => self.stable_id(at),
        };
        match stated {
            Some(stated) if *stated == id => {}
            Some(stated) => {
                self.warn(
                    line,
                    format!("The id {stated} is reused with other content; this entry is now {id}"),
                );
                self.index.insert(stated.fingerprint(), at);
            }
            None if self.version > 1 => self.warn(line, format!("The entry has no `id`; it was given {id}")),
            None => {}
        }
        self.index.insert(id.fingerprint(), at);
        id
    }

    /// Depends only on place and time, so it is the same however the file is formatted, and in its forks.
    fn stable_id(&self, at: usize) -> Text {
        let mut bits = xxh3_64(format!("{at} {}", self.last_timestamp).as_bytes());
        while self.index.contains_key(&short_id(bits).fingerprint()) {
            bits = xxh3_64(&bits.to_le_bytes());
        }
        short_id(bits)
    }

    /// The entry that the conversation stood at before node `at`.
    pub(super) fn before(&self, at: usize) -> Link {
        let Some(previous) = at.checked_sub(1) else { return Link::Nowhere };
        match (self.nodes[previous].shape, self.references.get(&(previous, "targetId"))) {
            (Shape::Leaf, Some(Link::Nowhere)) => Link::Nowhere,
            (Shape::Leaf, Some(&Link::To(target))) if target < at => Link::To(target),
            _ => Link::To(previous),
        }
    }

    pub(super) fn release_indexes(&mut self) {
        (self.index, self.texts) = Default::default();
    }

    /// Gives a node another id, which the links to it follow.
    pub fn rename(&mut self, at: usize, id: Text) {
        if let Some(node) = self.nodes.get_mut(at) {
            node.id = id;
        }
    }

    pub fn id(&self, at: usize) -> &Text {
        &self.nodes[at].id
    }

    pub fn parent_id(&self, at: usize) -> Option<&Text> {
        if let Link::To(parent) = self.nodes[at].parent { Some(self.id(parent)) } else { None }
    }

    pub fn line(&self, at: usize) -> u32 {
        self.nodes[at].line
    }

    /// Makes the children of some nodes follow those nodes' parents.
    pub fn bypass(&mut self, is_bypassed: impl Fn(usize) -> bool) {
        for at in 0..self.len() {
            if let Link::To(parent) = self.nodes[at].parent
                && is_bypassed(parent)
            {
                self.nodes[at].parent = self.nodes[parent].parent.clone();
            }
        }
    }

    /// The entry for node `at`. A record that needs no repair keeps its exact text.
    pub fn entry(&self, at: usize, record: Object<String>) -> Result<Entry> {
        let node = &self.nodes[at];
        if extend_digest(self.digest(at).unwrap_or_default(), record.as_str()) != node.digest {
            return Err(rewritten());
        }
        let mut edits = Vec::new();
        let (own, references) = (Link::To(at), self.references.range((at, "")..(at + 1, "")));
        let references = references.map(|((_, key), link)| (*key, link));
        for (key, link) in [("id", &own), ("parentId", &node.parent)].into_iter().chain(references) {
            let id = match link {
                Link::To(target) => Some(&self.nodes[*target].id),
                Link::Nowhere if key == "parentId" && record.get(key) == Some("\"\"") => continue,
                Link::Nowhere => None,
                Link::Absent(_) => continue,
            };
            let is_right =
                if id.is_some() { record.text(key).as_ref() == id } else { record.get(key) == Some("null") };
            edits.extend((!is_right).then(|| (key, Some(id_or_null(id)))));
        }
        edits.extend(self.new_timestamps.get(&at).map(|timestamp| ("timestamp", Some(timestamp.to_json()))));
        if self.version == 1 && record.get("firstKeptEntryIndex").is_some() {
            edits.push(("firstKeptEntryIndex", None));
        }
        if self.version < 3
            && let Some(message) =
                record.object("message").filter(|message| message.is("role", "hookMessage"))
        {
            edits.push(("message", Some(message.edited(&[("role", Some("\"custom\"".to_owned()))]))));
        }
        if edits.is_empty() { Entry::from_fields(record) } else { Entry::of_valid(record.edited(&edits)) }
    }
}

pub(super) fn rewritten() -> crate::Error {
    ErrorKind::Conflict.because("The file was rewritten while it was read. Import it again")
}
