//! A file as a series of JSON objects and of bytes that are none. Version 4 comes out as version 3.

use std::collections::{HashSet, VecDeque};
use std::path::{Path, PathBuf};

use super::lines::{Line, Lines};
use super::salvage::{is_padding, whole_records};
use super::version_4;
use super::version_4::Translator;
use crate::base::{Error, Json, Object, Result, json};
use crate::model::entry;

pub(super) struct Item {
    pub line: u32,
    pub content: Content,
}

pub(super) enum Content {
    Record(Object<String>),
    Unreadable {
        bytes: Vec<u8>,
        reason: String,
    },
    /// Damage that cost nothing.
    Remark(String),
}

pub(super) struct Items {
    path: PathBuf,
    lines: Lines,
    ready: VecDeque<Item>,
    /// The lines that are not simply one record.
    pub irregular: HashSet<u32>,
    /// Whether `irregular` is complete, so that the other lines need not be validated again.
    is_known: bool,
    /// There is one while a session of version 4 is being read.
    translator: Option<Translator>,
    /// Whether a header has been read, which then says the version.
    has_header: bool,
    last_line: u32,
}

impl Items {
    pub fn open(path: &Path, size: u64) -> Result<Self> {
        let lines = Lines::open(path, size).map_err(|error| Error::io("read", path, &error))?;
        Ok(Self {
            path: path.to_owned(),
            lines,
            ready: VecDeque::new(),
            irregular: HashSet::new(),
            is_known: false,
            translator: None,
            has_header: false,
            last_line: 0,
        })
    }

    /// For a file that has been read before. The caller must verify that it has not changed.
    pub fn reopen(path: &Path, size: u64, irregular: HashSet<u32>) -> Result<Self> {
        Ok(Self { irregular, is_known: true, ..Self::open(path, size)? })
    }

    pub fn bytes_read(&self) -> u64 {
        self.lines.bytes_read()
    }

    pub fn next(&mut self) -> Result<Option<Item>> {
        while self.ready.is_empty() {
            let Some(line) = self.lines.next().map_err(|error| Error::io("read", &self.path, &error))? else {
                self.finish_version_4();
                break;
            };
            self.take(&line);
        }
        Ok(self.ready.pop_front())
    }

    fn take(&mut self, Line { number, bytes }: &Line) {
        let text = str::from_utf8(bytes.trim_ascii()).ok().map(str::to_owned);
        let record = match text {
            Some(text) if self.is_known && !self.irregular.contains(number) => Object::of_valid(text),
            text => text.and_then(|text| Object::parse(text).ok()),
        };
        let contents = match record {
            Some(record) => vec![within_limits(record)],
            None if is_padding(bytes) => return,
            None => {
                self.irregular.insert(*number);
                transaction(bytes).unwrap_or_else(|| split(bytes, self.translator.is_some()))
            }
        };
        self.last_line = *number;
        let mut written_together = Vec::new();
        for content in contents {
            match content {
                Content::Record(record) => written_together.extend(self.pass_on(record)),
                other => self.push(other),
            }
        }
        if let Some(translator) = &mut self.translator {
            translator.take(written_together);
            let output = std::mem::take(&mut translator.output);
            self.push_translated(output);
        }
    }

    /// Passes a record on, or returns it if it needs translating.
    fn pass_on(&mut self, record: Object<String>) -> Option<Object<String>> {
        if version_4::is_header(&record) {
            self.finish_version_4();
            (self.translator, self.has_header) = (Some(Translator::with_header(&record)), true);
            return None;
        } else if record.is("type", "session") && record.get("parentId").is_none() {
            self.finish_version_4();
            self.has_header = true;
        } else if self.translator.is_some() || (!self.has_header && version_4::is_record(&record)) {
            self.translator.get_or_insert_default();
            return Some(record);
        }
        self.push(Content::Record(record));
        None
    }

    fn finish_version_4(&mut self) {
        let output = self.translator.take().map(Translator::finish);
        self.push_translated(output.unwrap_or_default());
    }

    fn push_translated(&mut self, records: Vec<String>) {
        records.into_iter().filter_map(Object::of_valid).for_each(|record| self.push(within_limits(record)));
    }

    fn push(&mut self, content: Content) {
        self.ready.push_back(Item { line: self.last_line, content });
    }
}

/// The records of a line that is an array of them, as version 4 has.
fn transaction(line: &[u8]) -> Option<Vec<Content>> {
    let array =
        Json::parse(str::from_utf8(line.trim_ascii()).ok().filter(|text| text.starts_with('['))?).ok()?;
    let record =
        |item: &str| Object::of_valid(item.to_owned()).filter(version_4::is_record).map(within_limits);
    json::items(array.as_str()).into_iter().map(record).collect()
}

fn split(line: &[u8], is_version_4: bool) -> Vec<Content> {
    let records = whole_records(line, is_version_4);
    // The brackets and commas around the records of an array are no loss.
    let unreadable = |bytes: &[u8]| {
        unreadable(bytes).filter(|_| !(is_version_4 && bytes.iter().all(|byte| b"[], \t".contains(byte))))
    };
    let mut contents = Vec::new();
    if records.len() > 1 {
        contents
            .push(Content::Remark(format!("{} records share this line; all were recovered", records.len())));
    }
    let mut end = 0;
    for range in records {
        contents.extend(unreadable(&line[end..range.start]));
        end = range.end;
        let bytes = &line[range];
        if str::from_utf8(bytes).is_err() {
            let reason = "Bytes that are not UTF-8 were read as U+FFFD, as pi reads them".to_owned();
            contents.push(Content::Unreadable { bytes: bytes.to_vec(), reason });
        }
        match Object::parse(String::from_utf8_lossy(bytes).into_owned()) {
            Ok(record) => contents.push(within_limits(record)),
            Err(_) => contents.extend(unreadable(bytes)),
        }
    }
    contents.extend(unreadable(&line[end..]));
    contents
}

fn within_limits(record: Object<String>) -> Content {
    match json::check_limits("The record", record.as_str()) {
        Ok(()) => Content::Record(record),
        Err(error) => {
            Content::Unreadable { bytes: record.into_source().into_bytes(), reason: error.to_string() }
        }
    }
}

fn unreadable(bytes: &[u8]) -> Option<Content> {
    (!is_padding(bytes)).then(|| {
        let fault =
            if bytes.iter().all(|&byte| byte == 0) { "are zero" } else { "are not a whole JSON record" };
        Content::Unreadable { bytes: bytes.to_vec(), reason: format!("{} bytes {fault}", bytes.len()) }
    })
}

/// Why no repair makes an entry of this record that a session could resume with.
pub(super) fn unusable(record: &Object<String>) -> Option<&'static str> {
    let starts = |key, with: &[char]| record.get(key).is_some_and(|value| value.starts_with(with));
    let Some(kind) = record.text("type") else { return Some("The record has no `type`") };
    match kind.escaped() {
        "message" if !starts("message", &['{']) => Some("`message` must be an object"),
        "active_tools_change" if !starts("activeToolNames", &['[']) => {
            Some("`activeToolNames` must be an array")
        }
        "compaction" if record.get("retainedTail").is_some() && !starts("retainedTail", &['[', 'n']) => {
            Some("`retainedTail` must be an array")
        }
        _ => entry::fault_of_kind(&kind, record),
    }
}
