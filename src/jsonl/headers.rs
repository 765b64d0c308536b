//! Reads a file's header, whatever its version, as one of version 3.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use xxhash_rust::xxh3::xxh3_64;

use super::find::{id_in_name, name_when_live};
use super::records::{Content, Items};
use crate::base::json::number;
use crate::base::{Error, ErrorKind, FileStamp, Object, Result, Text, time};
use crate::model::Header;

/// A file that shows no sign of a session in this many pieces is something else.
pub(super) const MAX_PREAMBLE: usize = 1000;

pub(super) struct Opening {
    pub header: Header,
    pub version: u8,
    pub repairs: Vec<String>,
    /// A derivative's number above 3, which holds only if the records turn out to be version 3's.
    pub own_version: Option<f64>,
}

pub(super) fn is_header(record: &Object<String>) -> bool {
    (record.is("type", "session") || later_version(record).is_some()) && record.get("parentId").is_none()
}

/// The number in a header that is shaped like version 4's, which itself never gets here.
fn later_version(record: &Object<String>) -> Option<&str> {
    let is_of_session =
        record.is("kind", "header") && record.get("id").is_some() && record.get("createdAt").is_some();
    record.get("v").or_else(|| record.get("version")).filter(|_| is_of_session)
}

/// `pi --mode json` prints a session's header, and then events rather than entries.
pub(super) fn is_event(record: &Object<String>) -> bool {
    record.is("type", "agent_start") && record.get("id").is_none()
}

pub(super) fn unknown_version(file: &Path, version: f64) -> Error {
    ErrorKind::InvalidSession.because(format!(
        "{} is a session of format version {version}, whose records are not known. Versions 1 to 4 can be imported",
        file.display()
    ))
}

/// Whether a record, with no header above it, can only be from a pi session.
pub(super) fn is_surely_entry(record: &Object<String>) -> bool {
    let is_linked =
        record.text("type").is_some() && record.text("id").is_some() && record.get("parentId").is_some();
    let is_message =
        || record.is("type", "message") && record.object("message").is_some_and(|m| m.text("role").is_some());
    record.get("timestamp").is_some() && (is_linked || is_message())
}

/// The header that importing `file` would give its first session.
pub(crate) fn first_header(file: &Path) -> Result<Header> {
    let record = first_record(file)?.ok_or_else(|| not_a_session(file))?;
    Ok(if is_header(&record) { read(&record, file)? } else { invent(&record, file)? }.header)
}

/// The header or entry that a file's first session starts with.
pub(super) fn first_record(file: &Path) -> Result<Option<Object<String>>> {
    let mut items = Items::open(file, FileStamp::of(file)?.size)?;
    for _ in 0..MAX_PREAMBLE {
        match items.next()?.map(|item| item.content) {
            Some(Content::Record(record)) if is_header(&record) || is_surely_entry(&record) => {
                return Ok(Some(record));
            }
            Some(_) => {}
            None => break,
        }
    }
    Ok(None)
}

pub(super) fn not_a_session(file: &Path) -> Error {
    let first = Items::open(file, 1 << 20).and_then(|mut items| items.next());
    let reason = match first.map(|item| item.map(|item| item.content)) {
        Ok(None) => "it is empty",
        Ok(Some(Content::Unreadable { bytes, .. })) if bytes.trim_ascii().starts_with(b"[") => {
            "it looks like one JSON array, where a session has a record on each line. Convert it with `jq -c '.[]'`"
        }
        _ => {
            "it has no session header and no entries. If it is in UTF-16 with no byte order mark, save it as UTF-8"
        }
    };
    ErrorKind::InvalidSession.because(format!("{} is not a pi session: {reason}", file.display()))
}

pub(super) fn read(record: &Object<String>, file: &Path) -> Result<Opening> {
    let later = later_version(record).filter(|_| !record.is("type", "session"));
    let readable = number::parse(later.or_else(|| record.get("version")).unwrap_or("1").trim_matches('"'));
    let stated = readable.unwrap_or(3.0);
    let own_version = Some(stated).filter(|stated| *stated > 3.0);
    let version =
        (1..=3).find(|&known| Some(stated.min(3.0)) == Some(known.into())).filter(|_| later.is_none());
    let version = version.ok_or_else(|| unknown_version(file, stated))?;
    let (mut edits, mut repairs) = (vec![("version", Some("3".to_owned()))], Vec::new());
    if readable.is_none() {
        repairs.push("The header's `version` is not a number; 3 was assumed".to_owned());
    }
    repairs.extend(
        own_version.map(|own| format!("Format version {own} is not one of pi's; it was read as version 3")),
    );
    for (key, guess) in guesses(record, file) {
        if record.nonempty_text(key).is_none() {
            repairs.push(format!("The header has no usable `{key}`; {guess} was assumed"));
            edits.push((key, Some(guess.to_json())));
        }
    }
    for (key, opener) in [("parentSession", '"'), ("metadata", '{')] {
        if record.get(key).is_some_and(|value| !value.starts_with(opener)) {
            repairs.push(format!("The header's `{key}` has the wrong type and was left out"));
            edits.push((key, None));
        }
    }
    if let Some(parent) = record.text("branchedFrom").filter(|_| record.get("parentSession").is_none()) {
        edits.push(("parentSession", Some(parent.to_json())));
    }
    Ok(Opening { header: Header::parse(record.edited(&edits))?, version, repairs, own_version })
}

/// A header for a file that starts with the entry `first`.
pub(super) fn invent(first: &Object<String>, file: &Path) -> Result<Opening> {
    let mut fields = vec![("type", Some("\"session\"".to_owned())), ("version", Some("3".to_owned()))];
    fields.extend(guesses(first, file).map(|(key, guess)| (key, Some(guess.to_json()))));
    let header = Header::parse(Object::compose(&fields))?;
    let repair =
        format!("The session header is missing; id {} and cwd {} were assumed", header.id, header.cwd);
    Ok(Opening {
        header,
        version: if first.get("id").is_some() { 3 } else { 1 },
        repairs: vec![repair],
        own_version: None,
    })
}

/// pi puts the id in a file's name and the cwd, with `-` for `/`, in its folder's.
fn guesses(record: &Object<String>, file: &Path) -> [(&'static str, Text); 3] {
    let name = |path: &Path| path.file_name().unwrap_or_default().to_string_lossy().into_owned();
    let (folder, timestamp) =
        (file.parent().unwrap_or(file), timestamp_of(record).unwrap_or_else(|| time::iso(0)));
    let file_name = name_when_live(file).unwrap_or_else(|| name(file));
    let id = id_in_name(&file_name).map_or_else(
        || format!("{:016x}", xxh3_64(format!("{file_name} {timestamp}").as_bytes())),
        str::to_owned,
    );
    let cwd = match name(folder).strip_prefix("--").and_then(|rest| rest.strip_suffix("--")) {
        Some(encoded) => format!("/{}", encoded.replace('-', "/")),
        None => folder.to_string_lossy().into_owned(),
    };
    [("id", id.into()), ("timestamp", timestamp), ("cwd", cwd.into())]
}

/// A record's time as a string, also where it was written in milliseconds.
pub(super) fn timestamp_of(record: &Object<String>) -> Option<Text> {
    let from_millis = || Some(time::iso(time::from_millis(record.get("timestamp")?.parse().ok()?)));
    record.nonempty_text("timestamp").or_else(from_millis)
}

/// Whether a file starts as the `pi` command requires: with a header of version 1 to 3 as its first line, in UTF-8.
pub(crate) fn starts_with_plain_header(file: &Path) -> bool {
    let first_line = || BufReader::new(File::open(file).ok()?.take(1 << 20)).lines().next()?.ok();
    first_line().and_then(|line| Object::parse(line).ok()).is_some_and(|header| header.is("type", "session"))
}
