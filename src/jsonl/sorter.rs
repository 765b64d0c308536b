//! Assigns each item of a file to a session.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use unicode_normalization::UnicodeNormalization;

use super::headers;
use super::headers::Opening;
use super::outline::Outline;
use super::records::{Content, Item, unusable};
use crate::base::{ErrorKind, Object, Result, Text};
use crate::model::{Header, Warning};

/// What the second pass does with an item, and for which session.
#[derive(Clone, Copy)]
pub(super) enum Step {
    Skip,
    Entry(usize),
    KeepBytes(usize),
}

#[derive(Default)]
pub(super) struct Sorter {
    pub outlines: Vec<Outline>,
    by_id: HashMap<Text, usize>,
    pub current: usize,
    /// Warnings from above the first session.
    pub preamble: Vec<Warning>,
    /// oh-my-pi writes one above the header.
    title: Option<Text>,
    /// For each session with a version number of its own, the number, and by how many the records that are
    /// version 3's outnumber the others.
    own_versions: BTreeMap<usize, (f64, i64)>,
}

impl Sorter {
    pub fn sort(&mut self, Item { line, content }: Item, file: &Path) -> Result<Step> {
        let record = match content {
            Content::Record(record) => record,
            Content::Unreadable { reason, .. } => return Ok(self.keep_bytes(line, &reason)),
            Content::Remark(message) => {
                self.warn(line, message);
                return Ok(Step::Skip);
            }
        };
        if headers::is_header(&record) {
            return self.enter(headers::read(&record, file)?, line);
        }
        if headers::is_event(&record) && self.outlines.iter().all(|outline| outline.opening.is_none()) {
            let reason = "it is a log of pi's events";
            return Err(ErrorKind::InvalidSession
                .because(format!("{} is not a pi session: {reason}", file.display())));
        }
        if record.is("type", "title") && record.get("id").is_none() {
            self.title = record.text("title").and_then(|title| title.trimmed());
            return Ok(Step::Skip);
        }
        if self.outlines.is_empty() && headers::is_surely_entry(&record) {
            self.enter(headers::invent(&record, file)?, line)?;
        }
        if let Some((_, lead)) = self.own_versions.get_mut(&self.current) {
            let is_version_3 = headers::is_surely_entry(&record) && record.text("timestamp").is_some();
            *lead += if is_version_3 && unusable(&record).is_none() { 1 } else { -1 };
        }
        if is_misspelt_message(&record) {
            self.warn(
                line,
                "Its `type` is a misspelt \"message\". It is stored, but no context, search or total has it"
                    .into(),
            );
        }
        Ok(match (self.outlines.get_mut(self.current), unusable(&record)) {
            (_, Some(reason)) => self.keep_bytes(line, reason),
            (None, _) => self.keep_bytes(line, "The record is above the session header"),
            (Some(outline), None) => {
                outline.push(line, &record).map_or(Step::Skip, |_| Step::Entry(self.current))
            }
        })
    }

    fn enter(&mut self, opening: Opening, line: u32) -> Result<Step> {
        let is_altered = !opening.repairs.is_empty();
        self.current = *self.by_id.entry(opening.header.id.clone()).or_insert(self.outlines.len());
        if let Some(version) = opening.own_version {
            self.own_versions.entry(self.current).or_insert((version, 0));
        }
        match self.outlines.get_mut(self.current) {
            Some(outline) => {
                outline.warn(line, "The session header was written again; the repeat was dropped");
            }
            None => self.outlines.push(Outline::new(opening, line)),
        }
        self.apply_title()?;
        Ok(if is_altered { Step::KeepBytes(self.current) } else { Step::Skip })
    }

    /// Ends the file, and refuses it if a session's own version number stands for records of another shape.
    pub fn finish(&mut self, file: &Path) -> Result<()> {
        match self.own_versions.values().find(|(_, lead)| *lead < 0) {
            Some((version, _)) => Err(headers::unknown_version(file, *version)),
            None => self.apply_title(),
        }
    }

    fn apply_title(&mut self) -> Result<()> {
        if let (Some(title), Some(outline)) = (self.title.take(), self.outlines.get_mut(self.current)) {
            outline.header =
                Header::parse(outline.header.fields.edited(&[("title", Some(title.to_json()))]))?;
        }
        Ok(())
    }

    fn keep_bytes(&mut self, line: u32, reason: &str) -> Step {
        self.warn(line, format!("{reason}; the original bytes are kept in the store"));
        Step::KeepBytes(self.current)
    }

    fn warn(&mut self, line: u32, message: String) {
        let warnings =
            self.outlines.get_mut(self.current).map_or(&mut self.preamble, |outline| &mut outline.warnings);
        warnings.push(Warning { line, message });
    }
}

fn is_misspelt_message(record: &Object<impl AsRef<str>>) -> bool {
    let letters =
        |kind: Text| kind.to_string_lossy().nfkc().filter(char::is_ascii_alphabetic).collect::<String>();
    !record.is("type", "message")
        && record.text("type").is_some_and(|kind| letters(kind).eq_ignore_ascii_case("message"))
}
