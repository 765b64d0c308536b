//! A file as a series of JSON objects and of bytes that are none.

use std::collections::{HashSet, VecDeque};
use std::path::{Path, PathBuf};

use super::lines::{Line, Lines};
use super::salvage::{is_padding, whole_records};
use crate::base::{Error, Object, Result, json};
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
            match self.lines.next().map_err(|error| Error::io("read", &self.path, &error))? {
                Some(line) => self.take(&line),
                None => break,
            }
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
                split(bytes)
            }
        };
        self.ready.extend(contents.into_iter().map(|content| Item { line: *number, content }));
    }
}

fn split(line: &[u8]) -> Vec<Content> {
    let records = whole_records(line);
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
