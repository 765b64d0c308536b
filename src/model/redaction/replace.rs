//! Replaces a text wherever JSON has it as content, and nowhere that it gives shape.

use super::needle::Needle;
use super::shape;
use crate::base::json::rewrite;
use crate::base::{ErrorKind, Object, Result, Text, json};
use crate::model::charges;

/// A shorter text is part of too many others.
const MIN_CHARS: usize = 6;
const MAX_BYTES: usize = 1 << 20;
const MAX_REPLACEMENT_BYTES: usize = 256;
/// A replacement and its neighbours can spell the text again.
const MAX_PASSES: usize = 4;

/// Each method returns none if it has changed nothing.
pub(crate) struct Replacer {
    pub needle: Needle,
    pub replacement: Text,
}

impl Replacer {
    /// No error repeats the text.
    pub fn new(text: &Text, replacement: Option<&Text>) -> Result<Self> {
        let (needle, replacement) =
            (Needle::of(text), replacement.cloned().unwrap_or_else(|| shape::MARK.into()));
        if text.escaped().len() > MAX_BYTES {
            return Err(ErrorKind::TooLarge
                .because("The text to redact is over the limit of 1 MiB. Redact its entries whole"));
        } else if replacement.escaped().len() > MAX_REPLACEMENT_BYTES {
            return Err(ErrorKind::TooLarge
                .because(format!("`replacement` is over the limit of {MAX_REPLACEMENT_BYTES} bytes")));
        } else if text.trimmed().unwrap_or_default().to_string_lossy().chars().count() < MIN_CHARS {
            return Err(ErrorKind::InvalidArgument.because(format!(
                "The text to redact must have at least {MIN_CHARS} characters, since a shorter one is part of too many others. Give more of it"
            )));
        } else if !needle.places(replacement.escaped().as_bytes(), true).is_empty() {
            return Err(
                ErrorKind::InvalidArgument.because("The replacement contains the text. Give another one")
            );
        }
        Ok(Self { needle, replacement })
    }

    pub fn entry(&self, json: &str) -> Option<String> {
        self.needle.may_be_in(json.as_bytes()).then_some(())?;
        self.members(json, shape::OF_ENTRY, |key, value| match key {
            "message" | "systemMessage" | "replacement" => self.message(value),
            "retainedTail" | "messages" if value.starts_with('[') => {
                rewrite::items(value, |message| self.message(message))
            }
            "content" => self.content(value),
            _ => self.value(value),
        })
    }

    /// A tool's result in the journal. It comes out as it does in its entry.
    pub fn result(&self, json: &str) -> Option<String> {
        if Object::of_valid(json).is_none_or(|result| result.get("content").is_none()) {
            return self.value(json);
        }
        self.members(json, shape::OF_RESULT, |key, value| match key {
            "content" => self.content(value),
            "details" => self.details(value),
            _ => self.value(value),
        })
    }

    /// The keys of its metadata for which `is_kept` holds stay, with their values.
    pub fn header(&self, json: &str, is_kept: impl Fn(&Text) -> bool) -> Option<String> {
        self.members(json, shape::OF_HEADER, |key, value| match key {
            "metadata" => rewrite::members(
                value,
                |key| self.value(key).filter(|_| !Text::from_json(key).is_some_and(|key| is_kept(&key))),
                |key, value| self.value(value).filter(|_| !is_kept(key)),
            ),
            _ => self.value(value),
        })
    }

    /// A value of any shape, keys included. A number that has the text becomes a string.
    pub fn value(&self, json: &str) -> Option<String> {
        self.needle.may_be_in(json.as_bytes()).then_some(())?;
        rewrite::scalars(json, |scalar, _| self.scalar(scalar))
    }

    pub fn text(&self, text: &Text) -> Option<Text> {
        Text::from_json(&self.scalar(&text.to_json())?)
    }

    /// Bytes that need not be JSON.
    pub fn bytes(&self, bytes: &[u8]) -> Option<Vec<u8>> {
        self.replaced(bytes, false)
    }

    fn message(&self, json: &str) -> Option<String> {
        let changed = self.members(json, shape::OF_MESSAGE, |key, value| match key {
            "content" => self.content(value),
            "details" => self.details(value),
            "toolsAdded" => self.declarations(value),
            _ => self.value(value),
        });
        Some(shape::unpaired(json, changed?))
    }

    /// What tells the spend of subagents stays.
    fn details(&self, json: &str) -> Option<String> {
        let is_report =
            |result: &str| Object::of_valid(result).is_some_and(|result| charges::is_report(&result));
        let results = Object::of_valid(json).and_then(|details| details.borrow("results"));
        if !json::each_item(results.unwrap_or_default()).any(is_report) {
            return self.value(json);
        }
        let report = |report: &str| {
            self.members(report, shape::OF_REPORT, |key, value| match key {
                "messages" if value.starts_with('[') => {
                    rewrite::items(value, |message| self.message(message))
                }
                _ => self.value(value),
            })
        };
        self.members(json, &[], |key, value| match key {
            "results" => {
                rewrite::items(
                    value,
                    |result| if is_report(result) { report(result) } else { self.value(result) },
                )
            }
            _ => self.value(value),
        })
    }

    fn content(&self, json: &str) -> Option<String> {
        if json.starts_with('[') { rewrite::items(json, |block| self.block(block)) } else { self.value(json) }
    }

    fn block(&self, json: &str) -> Option<String> {
        let changed = self.members(json, shape::OF_BLOCK, |_, value| self.value(value))?;
        Some(match Object::of_valid(changed.as_str()) {
            // What is left of its data is no image.
            Some(block) if block.is("type", "image") => shape::text_block(&self.replacement.to_json()),
            Some(block) => shape::without_signature(&block),
            None => changed,
        })
    }

    /// Tools keep their names, and their schemas stay valid.
    fn declarations(&self, json: &str) -> Option<String> {
        let mut is_shape = false;
        rewrite::scalars(json, |scalar, is_key| {
            let stays = std::mem::replace(&mut is_shape, is_key && matches!(scalar, "\"name\"" | "\"type\""));
            if stays || is_key || !scalar.starts_with('"') { None } else { self.scalar(scalar) }
        })
    }

    /// An object that pi gives a meaning. Its numbers stay, and so do keys that may be pi's own.
    fn members(
        &self,
        json: &str,
        fixed: &[&str],
        change: impl Fn(&str, &str) -> Option<String>,
    ) -> Option<String> {
        if !json.starts_with('{') {
            return self.value(json);
        }
        let is_word = |key: &str| {
            Text::from_json(key)
                .is_some_and(|key| key.escaped().bytes().all(|byte| byte.is_ascii_alphabetic()))
        };
        rewrite::members(
            json,
            |key| self.scalar(key).filter(|_| !is_word(key)),
            |key, value| {
                let is_content = value.starts_with(['"', '[', '{']) && !fixed.contains(&key.escaped());
                is_content.then(|| change(key.escaped(), value))?
            },
        )
    }

    pub(super) fn scalar(&self, json: &str) -> Option<String> {
        let body = json.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')).unwrap_or(json);
        let replaced = String::from_utf8(self.replaced(body.as_bytes(), true)?);
        Some(replaced.map_or_else(|_| self.replacement.to_json(), |body| format!("\"{body}\"")))
    }

    fn replaced(&self, bytes: &[u8], is_json_string: bool) -> Option<Vec<u8>> {
        let (replacement, mut changed) = (self.replacement.escaped().as_bytes(), None::<Vec<u8>>);
        for _ in 0..MAX_PASSES {
            let (old, mut new, mut copied) = (changed.as_deref().unwrap_or(bytes), Vec::new(), 0);
            for place in self.needle.places(old, is_json_string) {
                new.extend_from_slice(&old[copied..place.start]);
                new.extend_from_slice(replacement);
                copied = place.end;
            }
            if copied == 0 {
                return changed;
            }
            new.extend_from_slice(&old[copied..]);
            changed = Some(new);
        }
        Some(replacement.to_vec())
    }
}
