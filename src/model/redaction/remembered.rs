//! A redaction, and what the store remembers of it so that no import or summary brings the text back. That is only hashes.

use memchr::memmem;
use serde::{Deserialize, Serialize};

use super::copies::{self, Gist};
use super::needle::{Hashed, Needle};
use super::replace::Replacer;
use super::{blank, items, shape};
use crate::base::json::rewrite;
use crate::base::{Json, Micros, Result, Text, json, time};
use crate::model::entry::Entry;
use crate::model::header::Header;
use crate::model::identity::{Fingerprint, fingerprint};
use crate::model::item::Item;
use crate::model::journal::{JournalStep, Record, RecordKey, Run, Transition, Unfinished};

/// Each method returns none, or false, if it has changed nothing.
#[derive(Deserialize)]
#[serde(from = "Stored")]
pub(crate) struct Redaction {
    stored: Stored,
    /// None if it is of a whole entry.
    replacer: Option<Replacer>,
    /// For a failed response, its error, which its run has kept. That is not remembered.
    error: Option<Text>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Stored {
    at: Micros,
    of: Subject,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
enum Subject {
    Text { text: Hashed, replacement: Text },
    Entry { id: Text, time: Option<Micros>, fingerprint: Fingerprint, copies: Vec<Gist> },
}

impl From<Stored> for Redaction {
    fn from(stored: Stored) -> Self {
        let replacer = match stored.of.clone() {
            Subject::Text { text, replacement } => {
                Some(Replacer { needle: Needle::Hashed(text), replacement })
            }
            Subject::Entry { .. } => None,
        };
        Self { stored, replacer, error: None }
    }
}

impl Serialize for Redaction {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.stored.serialize(serializer)
    }
}

impl Redaction {
    pub fn of_text(replacer: Replacer) -> Self {
        let of = Subject::Text { text: replacer.needle.hashed(), replacement: replacer.replacement.clone() };
        Self { stored: Stored { at: time::now(), of }, replacer: Some(replacer), error: None }
    }

    pub fn of_entry(entry: &Entry, copies: Vec<Gist>) -> Self {
        let of = Subject::Entry {
            id: entry.id().clone(),
            time: entry.time(),
            fingerprint: fingerprint(entry),
            copies,
        };
        let error = entry.message().and_then(|message| message.text("errorMessage"));
        Self { stored: Stored { at: time::now(), of }, replacer: None, error }
    }

    /// Whether it may change the journal's record with this key. That of an entry has to be told a call's.
    pub fn looks_at(&self, key: &RecordKey) -> bool {
        self.replacer.is_some() || matches!(key, RecordKey::Run(_) | RecordKey::Unfinished)
    }

    pub fn has_error(&self) -> bool {
        self.error.is_some()
    }

    /// Tells it from the others.
    pub fn number(&self) -> Result<i64> {
        Ok(json::fingerprint(&json::encode(self)?).cast_signed())
    }

    pub fn replacer(&self) -> Option<&Replacer> {
        self.replacer.as_ref()
    }

    pub fn entry(&self, entry: &Entry) -> Result<Option<Entry>> {
        let json = entry.as_json();
        let changed = match &self.stored.of {
            Subject::Text { .. } => self.replacer.as_ref().and_then(|replacer| replacer.entry(json)),
            Subject::Entry { id, time, fingerprint: wanted, copies: gists } => {
                let is_it = (entry.id() == id && entry.time() == *time) || fingerprint(entry) == *wanted;
                let is_copy = || {
                    !entry.is("compaction")
                        && !copies::keys(entry).is_empty()
                        && copies::of_entry(entry).iter().any(|gist| gists.contains(gist))
                };
                let changed =
                    if is_it || is_copy() { Some(blank::entry(json)) } else { without_copies(entry, gists) };
                changed.filter(|changed| !json::equivalent(changed, json))
            }
        };
        changed.map(|changed| entry.redacted_to(changed, fingerprint(entry))).transpose()
    }

    /// The bytes of a file that gave no entry.
    pub fn bytes(&self, bytes: &[u8]) -> Option<Vec<u8>> {
        let Subject::Entry { id, .. } = &self.stored.of else { return self.replacer.as_ref()?.bytes(bytes) };
        let has =
            |space: &str| memmem::find(bytes, format!("\"id\":{space}{}", id.to_json()).as_bytes()).is_some();
        (has("") || has(" ")).then(|| shape::MARK.into())
    }

    /// The redaction of an entry is for the transitions of the call that it answers, and takes that call's outcome.
    pub fn transition(&self, transition: &mut Transition) -> bool {
        match transition {
            Transition::Checkpoint { checkpoint, .. } => {
                checkpoint.data.as_mut().is_some_and(|data| self.value(data))
            }
            Transition::FinishTool { result, .. } => self.result(result),
            Transition::AnswerApproval { reason: Some(reason), .. }
            | Transition::CancelTool { reason, .. }
            | Transition::RefuseTool { reason, .. } => self.reason(reason),
            Transition::StartTool { operation_id: Some(id), .. }
            | Transition::SetOperationId { operation_id: id, .. } => self.text(id),
            Transition::FailRun { error, .. }
            | Transition::SetUnfinished { unfinished: Unfinished { error: Some(error), .. } } => {
                self.error(error)
            }
            _ => false,
        }
    }

    /// Makes of a record what its redacted transitions would.
    pub fn record(&self, record: &mut Record) -> bool {
        match record {
            Record::Request(_) => false,
            Record::Run(Run { error, .. }) | Record::Unfinished(Unfinished { error, .. }) => {
                error.as_mut().is_some_and(|error| self.error(error))
            }
            Record::Turn(turn) => turn
                .checkpoint
                .as_mut()
                .and_then(|checkpoint| checkpoint.data.as_mut())
                .is_some_and(|data| self.value(data)),
            Record::Call(call) => {
                call.result.as_mut().is_some_and(|result| self.result(result))
                    | call.reason.as_mut().is_some_and(|reason| self.reason(reason))
                    | call.operation_id.as_mut().is_some_and(|id| self.text(id))
            }
        }
    }

    /// A value of the host's own.
    pub fn value(&self, value: &mut Json) -> bool {
        let changed = self.replacer().and_then(|replacer| replacer.value(value.as_str()));
        put(value, changed.and_then(|json| Json::parse(json).ok()))
    }

    /// The revisions of a document are to lie side by side, oldest first.
    pub fn items(&self, all: &mut [Item]) {
        self.replacer().inspect(|replacer| items::redact(replacer, all));
    }

    pub fn text(&self, text: &mut Text) -> bool {
        put(text, self.replacer().and_then(|replacer| replacer.text(text)))
    }

    /// The keys of its metadata for which `is_kept` holds stay, with their values.
    pub fn header(&self, header: &mut Header, is_kept: impl Fn(&Text) -> bool) -> Result<bool> {
        let changed = self.replacer().and_then(|replacer| replacer.header(header.fields.as_str(), is_kept));
        let Some(changed) = changed else { return Ok(false) };
        *header = Header::parse(changed)?.still_matching(header)?;
        Ok(true)
    }

    fn result(&self, result: &mut Json) -> bool {
        let json = result.as_str();
        let changed =
            self.replacer().map_or_else(|| Some(blank::result(json)), |replacer| replacer.result(json));
        put(result, changed.and_then(|json| Json::parse(json).ok()))
    }

    fn error(&self, error: &mut Text) -> bool {
        (self.replacer.is_some() || self.error.as_ref() == Some(error)) && self.reason(error)
    }

    fn reason(&self, reason: &mut Text) -> bool {
        if self.replacer.is_some() { self.text(reason) } else { put(reason, Some(shape::MARK.into())) }
    }
}

fn put<T: PartialEq>(place: &mut T, value: Option<T>) -> bool {
    value.filter(|value| value != place).map(|value| *place = value).is_some()
}

fn without_copies(entry: &Entry, gists: &[Gist]) -> Option<String> {
    let blank_copy =
        |message: &str| gists.contains(&copies::of_message(message)).then(|| blank::message(message));
    entry.is("compaction").then_some(())?;
    rewrite::members(
        entry.as_json(),
        |_| None,
        |key, value| match key.escaped() {
            "retainedTail" => rewrite::items(value, blank_copy),
            "systemMessage" => blank_copy(value),
            _ => None,
        },
    )
}

/// What has been redacted in a session, to be done again to what comes from its files.
#[derive(Default)]
pub(crate) struct Redactions(Vec<Redaction>);

impl From<Vec<Redaction>> for Redactions {
    /// Each has found what the earlier ones left.
    fn from(mut all: Vec<Redaction>) -> Self {
        all.sort_by_key(|redaction| redaction.stored.at);
        Self(all)
    }
}

impl Redactions {
    /// None if it stays as it is.
    pub fn of_entry(&self, entry: &Entry) -> Result<Option<Entry>> {
        self.0.iter().try_fold(None, |changed: Option<Entry>, redaction| {
            Ok(redaction.entry(changed.as_ref().unwrap_or(entry))?.or(changed))
        })
    }

    pub fn entry(&self, entry: Entry) -> Result<Entry> {
        Ok(self.of_entry(&entry)?.unwrap_or(entry))
    }

    /// Only those of texts count here.
    pub fn journal(&self, steps: &mut [JournalStep], mut event: Option<&mut Json>) {
        for redaction in self.0.iter().filter(|redaction| redaction.replacer.is_some()) {
            for JournalStep { stored, records } in &mut *steps {
                redaction.transition(&mut stored.transition);
                for record in records {
                    redaction.record(record);
                }
            }
            if let Some(event) = &mut event {
                redaction.value(event);
            }
        }
    }

    pub fn items(&self, all: &mut [Item]) {
        self.0.iter().for_each(|redaction| redaction.items(all));
    }

    pub fn bytes(&self, bytes: Vec<u8>) -> Vec<u8> {
        self.0.iter().fold(bytes, |bytes, redaction| redaction.bytes(&bytes).unwrap_or(bytes))
    }

    pub fn header_and_name(&self, header: &mut Header, mut name: Option<&mut Text>) -> Result<()> {
        self.0.iter().try_for_each(|redaction| {
            if let Some(name) = &mut name {
                redaction.text(name);
            }
            redaction.header(header, |_| false).map(drop)
        })
    }
}
