//! Goes through one session's records.

use std::collections::{HashMap, HashSet};

use super::settings::LaneSettings;
use super::usage::{Charge, UsageMatcher};
use crate::base::json::number;
use crate::base::{Object, Text, json, time};
use crate::model::{FROM_LANE, entry, extend_digest, id_or_null, is_unfinished_response};

const MAIN: &str = "main";

/// No other version has such a header so far, so one whose number is unreadable is taken for it too.
pub(crate) fn is_header(record: &Object<String>) -> bool {
    let is_4 =
        |json: &str| number::parse(json.trim_matches('"')).is_none_or(|version| Some(version) == Some(4.0));
    record.is("kind", "header")
        && record.get("createdAt").is_some()
        && record.get("v").or_else(|| record.get("version")).is_some_and(is_4)
}

pub(crate) fn is_record(record: &Object<impl AsRef<str>>) -> bool {
    record.get("seq").is_some()
        && ["entry", "lane", "fact", "record", "value", "list", "usage"]
            .iter()
            .any(|kind| record.is("kind", kind))
}

#[derive(Default)]
pub(crate) struct Translator {
    /// The records of version 3 so far, and those that could not be translated, as they were.
    pub output: Vec<String>,
    /// The 0.84 variant, which sends the model its failed responses.
    is_early: bool,
    /// The main lane's leaf, once the file has named one.
    leaf: Option<Leaf>,
    last_entry: Option<Text>,
    last_output: Option<Text>,
    /// The last that a record gave.
    timestamp: Text,
    /// How many entries have been made since the last of the file's own.
    made: u64,
    /// For each response that is no part of any context, the entry that its children follow.
    passed_over: HashMap<Text, Option<Text>>,
    seen: HashSet<u64>,
    settings: LaneSettings,
    usage: UsageMatcher,
}

/// None for the root.
#[derive(Clone)]
struct Leaf(Option<Text>);

impl Translator {
    pub fn with_header(header: &Object<String>) -> Self {
        let timestamp = time_of(header, "createdAt");
        let output = vec![header.edited(&[
            ("type", Some("\"session\"".to_owned())),
            ("version", Some("3".to_owned())),
            ("timestamp", timestamp.as_ref().map(Text::to_json)),
            ("parentSession", header.get("legacyParentSessionPath").map(Into::into)),
            ("kind", None),
            ("v", None),
            ("createdAt", None),
            ("storageVersion", None),
            ("nextSeq", None),
            ("legacyParentSessionPath", None),
        ])];
        let timestamp = timestamp.unwrap_or_else(|| time::iso(0));
        Self { output, is_early: header.get("v").is_none(), timestamp, ..Self::default() }
    }

    /// Takes the records of one line, which were written together.
    pub fn take(&mut self, records: Vec<Object<String>>) {
        let moves_leaf = |record: &&Object<String>| record.is("namespace", "pi.branch.tip");
        let lane = records.iter().find(moves_leaf).and_then(|record| record.text("key"));
        let lane = lane.unwrap_or_else(|| MAIN.into());
        for record in records {
            if !is_record(&record) {
                self.output.push(record.into_source());
            } else if self.seen.insert(extend_digest(0, record.as_str())) {
                self.timestamp = time_of(&record, "timestamp").unwrap_or_else(|| self.timestamp.clone());
                self.translate(record, &lane);
            }
        }
    }

    /// Adds what only the end of the session tells: spend with no entry, the last settings and the leaf.
    pub fn finish(mut self) -> Vec<String> {
        for charge in self.usage.take_unmatched(self.last_entry.as_ref()) {
            self.add_usage(&charge);
        }
        let leaf = self.with_settings(self.main_leaf().as_ref(), &MAIN.into());
        if leaf != self.last_output {
            let fields =
                [("targetId", Some(id_or_null(leaf.as_ref()))), (FROM_LANE, Some("true".to_owned()))];
            self.make("leaf", self.last_output.clone().as_ref(), &fields);
        }
        self.output
    }

    /// Every value, list and record that is not named here is the state of a run.
    fn translate(&mut self, record: Object<String>, lane: &Text) {
        let field = |key| record.get(key).map(str::to_owned);
        let value = field("value").filter(|_| record.is("op", "set"));
        let subject =
            record.text("namespace").or_else(|| record.text("fact")).or_else(|| record.text("type"));
        match (record.text("kind").unwrap_or_default().escaped(), subject.unwrap_or_default().escaped()) {
            ("entry", _) => self.add_entry(&record, lane),
            ("lane", _) if record.is("lane", MAIN) => self.leaf = Some(Leaf(record.text("leafId"))),
            ("fact", "name") => self.add_beside("session_info", &[("name", field("name"))]),
            ("fact", "label") => {
                self.add_beside("label", &[("targetId", field("targetId")), ("label", field("label"))]);
            }
            ("value", "pi.session.name") => self.add_beside("session_info", &[("name", value)]),
            ("value", "pi.entry.label") => {
                self.add_beside("label", &[("targetId", field("key")), ("label", value)]);
            }
            ("value", "pi.branch.tip") if record.is("key", MAIN) => {
                self.leaf = Some(Leaf(record.text("value")));
            }
            ("value", "pi.lane.config") => {
                self.settings.set(record.text("key").unwrap_or_default(), &value.unwrap_or_default());
            }
            ("value", "pi.op.state") => {
                self.usage.see_operation(record.text("key").unwrap_or_default(), value.is_some());
            }
            ("record", "operation_started") => {
                self.usage.see_operation(record.text("id").unwrap_or_default(), true);
            }
            ("record", "operation_finished") => {
                self.usage.see_operation(record.text("runId").unwrap_or_default(), false);
            }
            ("usage", _) | ("record", "usage") => self.see_usage(record),
            _ => {}
        }
    }

    fn add_entry(&mut self, record: &Object<String>, lane: &Text) {
        let stated_parent = record.text("parentId");
        let parent = self.with_settings(stated_parent.as_ref(), lane);
        let mut edits = vec![("kind", None), ("lane", None), ("seq", None)];
        edits.extend(time_of(record, "timestamp").map(|time| ("timestamp", Some(time.to_json()))));
        if parent != stated_parent {
            edits.push(("parentId", Some(id_or_null(parent.as_ref()))));
        }
        if let Some(tail) = record.get("retainedTail").filter(|tail| tail.starts_with('[') && !self.is_early)
        {
            let sent: Vec<&str> =
                json::items(tail).into_iter().filter(|message| self.is_sent(message)).collect();
            edits.push(("retainedTail", Some(format!("[{}]", sent.join(",")))));
        }
        self.output.push(record.edited(&edits));
        self.usage.see_entry(record);
        let Some(id) = record.text("id") else { return };
        if record.get("message").is_some_and(|message| !self.is_sent(message)) {
            self.passed_over.insert(id.clone(), parent);
        }
        if record.is("lane", MAIN) {
            self.leaf = Some(Leaf(Some(id.clone())));
        }
        self.settings.note_entry(&id, lane);
        (self.last_entry, self.last_output, self.made) = (Some(id.clone()), Some(id), 0);
    }

    /// Whether version 4 gives a message to the model. One that it leaves out ends up on a branch of its own.
    fn is_sent(&self, message: &str) -> bool {
        Object::of_valid(message).is_none_or(|message| {
            !is_unfinished_response(&message) || (self.is_early && !message.is("stopReason", "deferred"))
        })
    }

    fn see_usage(&mut self, record: Object<String>) {
        let is_adjustment = record.is("cause", "adjustment") || record.get("adjustment") == Some("true");
        // Rewriting a file of version 3 adds a record with the sum of all its entries.
        let is_sum = record.object("details").is_some_and(|details| details.is("source", "v3-import"));
        let charge = Charge { record, timestamp: self.timestamp.clone(), after: self.last_entry.clone() };
        if !is_adjustment {
            self.usage.see_record(charge);
        } else if !is_sum {
            self.add_usage(&charge);
        }
    }

    /// The entry is the same however the file goes on.
    fn add_usage(&mut self, Charge { record, timestamp, after }: &Charge) {
        let field = |key| record.get(key).map(str::to_owned);
        let fields = [("kind", field("cause")), ("usage", field("usage")), ("details", field("details"))];
        let id = Text::from(format!("{:016x}", json::fingerprint(record.as_str())));
        self.output.push(entry::compose_json("usage", &id, after.as_ref(), timestamp, &fields));
        self.last_output = Some(id);
    }

    /// The entry to follow for the context of `parent` and the settings of `lane`, which may be made here.
    fn with_settings(&mut self, parent: Option<&Text>, lane: &Text) -> Option<Text> {
        let mut parent =
            parent.and_then(|id| self.passed_over.get(id).cloned().unwrap_or_else(|| Some(id.clone())));
        for (kind, mut fields) in self.settings.changes_after(parent.as_ref(), lane) {
            fields.push((FROM_LANE, Some("true".to_owned())));
            let id = self.make(kind, parent.as_ref(), &fields);
            self.settings.note_entry(&id, lane);
            parent = Some(id);
        }
        parent
    }

    fn main_leaf(&self) -> Option<Text> {
        self.leaf.clone().map_or_else(|| self.last_entry.clone(), |Leaf(id)| id)
    }

    /// Adds an entry that no other follows, so that the paths of the file stay as they are.
    fn add_beside(&mut self, kind: &str, fields: &[(&str, Option<String>)]) {
        self.make(kind, self.last_entry.clone().as_ref(), fields);
    }

    fn make(&mut self, kind: &str, parent: Option<&Text>, fields: &[(&str, Option<String>)]) -> Text {
        self.made += 1;
        let unnamed = entry::compose_json(
            kind,
            &self.last_entry.clone().unwrap_or_default(),
            parent,
            &self.timestamp,
            fields,
        );
        let id = Text::from(format!("{:016x}", json::combine(json::fingerprint(&unnamed), self.made)));
        self.output.push(entry::compose_json(kind, &id, parent, &self.timestamp, fields));
        self.last_output = Some(id.clone());
        id
    }
}

#[expect(
    clippy::cast_possible_truncation,
    reason = "it saturates, and a part of a millisecond does not count"
)]
fn time_of(record: &Object<String>, key: &str) -> Option<Text> {
    let millis = number::parse(record.get(key)?.trim_matches('"'));
    millis.map(|millis| time::iso(time::from_millis(millis as i64))).or_else(|| record.nonempty_text(key))
}
