//! Adds to a stored session what a file has and the session lacks.
//!
//! Each batch commits with its cursor, so an import that stops goes on from there the next time.

use std::borrow::Cow;

use super::merge::{Action, Leaf, Merge};
use super::sources::SourceFile;
use super::stand_ins;
use crate::base::{ErrorKind, Object, Result, Text, json};
use crate::engine::{Change, ImportChange, ImportCursor, SessionRecord, Snapshot};
use crate::jsonl::{Mended, Outline};
use crate::model::{CompressedUnreadable, Entry, Imported, Redactions, State, View, identity, short_id};
use crate::store::appender::Appender;
use crate::store::session::Session;
use crate::store::update;

const BATCH_BYTES: usize = 2 << 20;

pub(super) struct IncrementalImport {
    session: Session,
    file: SourceFile,
    /// Its cursor is as of the last batch.
    merge: Merge,
    /// What the cursor will say of the file once all of it has been read.
    at_end: ImportCursor,
    redactions: Redactions,
    /// The file's last line at the earlier import, which may have been torn then.
    first_new_line: u32,
    /// If so, whatever the store keeps of that line came from this file.
    has_one_file: bool,
    is_last_attempt: bool,
    batch: Vec<(usize, Object<String>)>,
    batch_bytes: usize,
    unreadable: Vec<CompressedUnreadable>,
    added: usize,
    /// The lines of stored entries whose lost parent has been given a stand-in.
    mended_lines: Vec<u32>,
    /// Whether anything about the session is different now.
    has_changed: bool,
}

impl IncrementalImport {
    pub fn begin(
        session: Session,
        file: &SourceFile,
        mut merge: Merge,
        at_end: ImportCursor,
        redactions: Redactions,
        has_one_file: bool,
        is_last_attempt: bool,
    ) -> Self {
        merge.cursor.tie = at_end.tie.checked_at(None);
        Self {
            session,
            file: file.clone(),
            first_new_line: merge.cursor.last_line,
            merge,
            at_end,
            redactions,
            has_one_file,
            is_last_attempt,
            batch: Vec::new(),
            batch_bytes: 0,
            unreadable: Vec::new(),
            added: 0,
            mended_lines: Vec::new(),
            has_changed: false,
        }
    }

    pub fn take(&mut self, outline: &mut Outline, piece: Mended) -> Result<()> {
        let (at, record) = match piece {
            Mended::Record { at, record } => (at, record),
            Mended::Unreadable { line, bytes } => return self.keep_bytes(line, bytes),
        };
        match self.merge.action(at) {
            Action::Add => {}
            // Its tail is read from the store.
            Action::AddWithTail(_) => self.commit(outline, at, false)?,
            Action::Edited => {
                let id = outline.id(at);
                outline.warn_at(at, format!("Entry {id} was changed after it was imported; the stored one stays, and these bytes are kept"));
                self.has_changed |= outline.line(at) >= self.first_new_line;
                return self.keep_bytes(outline.line(at), record.into_source().into_bytes());
            }
            Action::Known(_) | Action::Bypass | Action::Omit => return Ok(()),
        }
        self.batch_bytes += record.as_str().len();
        self.batch.push((at, record));
        if self.batch_bytes >= BATCH_BYTES { self.commit(outline, at + 1, false) } else { Ok(()) }
    }

    /// Returns the report, and whether anything changed.
    pub fn finish(mut self, outline: &mut Outline) -> Result<(Imported, bool)> {
        self.commit(outline, outline.len(), true)?;
        let is_new = |line| line >= self.first_new_line || self.mended_lines.contains(&line);
        let warnings = outline.warnings.drain(..).filter(|warning| is_new(warning.line)).collect();
        let report =
            Imported { id: self.session.metadata.id, file: self.file.name, entries: self.added, warnings };
        Ok((report, self.has_changed))
    }

    fn keep_bytes(&mut self, line: u32, bytes: Vec<u8>) -> Result<()> {
        if line >= self.first_new_line {
            self.unreadable.push(CompressedUnreadable::new(line, &self.redactions.bytes(bytes))?);
        }
        Ok(())
    }

    /// Stores the batch, which brings the import to the file's first `records` records.
    fn commit(&mut self, outline: &mut Outline, records: usize, is_last: bool) -> Result<()> {
        let (cursor, added, mended_lines, has_changed) = self.session.write(|snapshot| {
            let mut cursor = self.merge.cursor.clone();
            let State { leaf: stored_leaf, count, last_id, .. } = snapshot.state().clone();
            // What the session has gained may be another process's import of this file.
            if count != cursor.count && outline.last_id(count as usize) != last_id.as_ref() {
                if !self.is_last_attempt {
                    return Err(ErrorKind::Conflict.because("another writer changed it during the import"));
                }
                cursor.diverged = true;
            }
            let (mut appender, mut added) = (Appender::new(snapshot, stored_leaf.clone()), 0);
            let mended_lines = stand_ins::add(&mut appender, outline)?;
            for (at, record) in &self.batch {
                let mut entry = with_free_id(&mut appender, outline, *at, record, &mut cursor)?;
                if let Action::AddWithTail(length) = self.merge.action(*at) {
                    entry = with_tail(appender.snapshot, &entry, *length)?;
                }
                added += usize::from(appender.push(Cow::Owned(self.redactions.entry(entry)?))?);
            }
            let leaf = match self.merge.leaf {
                _ if cursor.diverged => stored_leaf,
                Leaf::Stays => stored_leaf,
                Leaf::MovesTo(record) if is_last => record.map(|at| outline.id(at).clone()),
                Leaf::MovesTo(_) | Leaf::Follows if added == 0 => stored_leaf,
                Leaf::MovesTo(_) | Leaf::Follows => appender.state.leaf.clone(),
            };
            if appender.state.leaf != leaf {
                appender.push_leaf(leaf.as_ref())?;
            }
            let name = appender.state.name.clone();
            let (append, outcome) = appender.finish()?;
            let mut record = if !self.merge.keeps_name {
                update::record_after(snapshot, append.as_ref())?
            } else if name != snapshot.state().name {
                let stored = snapshot.record()?;
                Some(SessionRecord {
                    given_name: Some(stored.name(snapshot.state()).unwrap_or_default()),
                    ..stored
                })
            } else {
                None
            };
            cursor.count = outcome.count;
            if is_last {
                let current = record.clone().map_or_else(|| snapshot.record(), Ok)?;
                record = self.changed_record(current, outline, name.is_some())?.or(record);
                let ImportCursor { stamp, repairs, sessions, last_line, header, tie, .. } =
                    self.at_end.clone();
                cursor = ImportCursor {
                    stamp,
                    repairs,
                    sessions,
                    last_line,
                    header,
                    tie,
                    given_name: outline.given_name.clone(),
                    ..cursor
                };
            }
            let import = ImportChange {
                source: self.file.record(outline, records, cursor),
                reread_line: Some(self.first_new_line).filter(|_| is_last && self.has_one_file),
                unreadable: if is_last { &self.unreadable } else { &[] },
            };
            let outcome =
                (import.source.cursor.clone(), added, mended_lines, append.is_some() || record.is_some());
            Ok((Change { append, record, import: Some(import), ..Change::default() }, outcome))
        })?;
        (self.merge.cursor, self.batch, self.batch_bytes) = (cursor, Vec::new(), 0);
        self.added += added;
        self.mended_lines.extend(mended_lines);
        self.has_changed |= has_changed;
        Ok(())
    }

    /// The session's record with the file's new header and name. None if neither has changed.
    fn changed_record(
        &self,
        stored: SessionRecord,
        outline: &Outline,
        has_name: bool,
    ) -> Result<Option<SessionRecord>> {
        if !self.merge.takes_header {
            return Ok(None);
        }
        let header = stored.header.following(self.merge.cursor.header().as_ref(), &outline.header)?;
        // A title counts only where there is no other name, unless it is the latest word.
        let is_hidden = has_name || stored.given_name.is_some();
        let new_title =
            header.title().filter(|title| is_hidden && Some(title) != stored.header.title().as_ref());
        let new_name =
            outline.given_name.clone().filter(|name| Some(name) != self.merge.cursor.given_name.as_ref());
        let given_name = new_name.or(new_title).or_else(|| stored.given_name.clone());
        let is_same = header.fields == stored.header.fields && given_name == stored.given_name;
        Ok((!is_same).then_some(SessionRecord { header, given_name, ..stored }))
    }
}

/// The entry for a record, under a new id if the stored session has used its own for something else.
fn with_free_id(
    appender: &mut Appender,
    outline: &mut Outline,
    at: usize,
    record: &Object<String>,
    cursor: &mut ImportCursor,
) -> Result<Entry> {
    let mut entry = outline.entry(at, record.clone())?;
    let taken = entry.id().clone();
    while appender.compare_with_existing(&entry)? == Some(false) {
        // Derived from the entry, so that two processes which import the file at once agree.
        let id: Text =
            short_id(json::combine(identity::fingerprint(&entry), json::fingerprint(&entry.id().to_json())));
        outline.rename(at, id);
        entry = outline.entry(at, record.clone())?;
    }
    if *entry.id() != taken {
        outline
            .warn_at(at, format!("The id {taken} is taken in the store; this entry is now {}", entry.id()));
        cursor.translated = true;
    }
    Ok(entry)
}

/// A compaction with the last `length` messages before it as its retained tail.
fn with_tail(snapshot: &mut dyn Snapshot, compaction: &Entry, length: usize) -> Result<Entry> {
    let context = View::at(snapshot, compaction.parent_id())?.messages;
    let is_kept = |message: &&str| {
        Object::of_valid(*message)
            .is_some_and(|message| !message.is("role", "system") && !message.is("role", "compactionSummary"))
    };
    let messages: Vec<&str> = context.iter().map(|given| given.message.as_str()).filter(is_kept).collect();
    let tail = format!("[{}]", messages[messages.len().saturating_sub(length)..].join(","));
    Entry::parse(compaction.fields().edited(&[("retainedTail", Some(tail))]))
}
