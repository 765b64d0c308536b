//! Finds the stored session that a file's session is a version of.

use std::cmp::Reverse;

use super::merge::{History, Merge};
use super::reading::Reading;
use crate::base::{ErrorKind, Result, Text, unless_damaged};
use crate::engine::{ImportCursor, Source, SourceQuery};
use crate::model::{Alignment, Contents};
use crate::store::session::Session;
use crate::store::store_handle::Store;

pub(super) struct Recognizer<'a> {
    store: &'a Store,
    reading: &'a Reading<'a>,
    /// Which of the file's sessions.
    index: usize,
    /// The records of files with its id, and of this file, which come first.
    pub sources: Vec<Source>,
}

impl<'a> Recognizer<'a> {
    pub fn new(store: &'a Store, reading: &'a Reading, index: usize) -> Result<Self> {
        let (file, outline) = (reading.file, &reading.outlines[index]);
        let mut sources = store.sources(SourceQuery::Origin(&outline.header.id, outline.opening))?;
        // A file with one session may have been given another id.
        if reading.plan.sessions() == 1 {
            sources.retain(|source| source.record.file != file.recorded);
            sources.extend(store.sources(SourceQuery::File(&file.recorded))?);
        }
        sources.sort_by_key(|Source { record, .. }| {
            (record.origin != outline.header.id, record.file != file.recorded, Reverse(record.cursor.records))
        });
        Ok(Self { store, reading, index, sources })
    }

    /// Whether this very file was taken as it is now, and its session deleted.
    pub fn is_deleted_and_unchanged(&self) -> bool {
        let length = self.reading.outlines[self.index].len();
        self.own_source().is_some_and(|source| {
            source.session.is_none()
                && source.record.cursor.records == length
                && self.starts_with(&source.record.cursor)
        })
    }

    pub fn find(&self) -> Result<Option<(Session, Merge)>> {
        if let Some(source) = self.own_source()
            && let Some(session) = self.open(source.session.as_ref().map(|session| &session.id))?
            && self.has_only_grown(&session, &source.record.cursor)
        {
            return Ok(Some((session, Merge::appending(source.record.cursor.clone()))));
        }
        let header = &self.reading.outlines[self.index].header;
        let imported = self.sources.iter().filter_map(|source| Some(&source.session.as_ref()?.id));
        let mut tried = Vec::new();
        for id in imported.chain([&header.id]) {
            if tried.contains(&id) {
                continue;
            }
            tried.push(id);
            let Some(session) = self.open(Some(id))? else { continue };
            if let Some(merge) = self.merge_into(&session)? {
                return Ok(Some((session, merge)));
            }
        }
        Ok(None)
    }

    /// Whether this file's session was deleted, also if the file has moved since.
    pub fn was_deleted(&self) -> bool {
        let (file, origin) = (self.reading.file, &self.reading.outlines[self.index].header.id);
        self.sources.iter().any(|Source { record, session }| {
            session.is_none()
                && record.origin == *origin
                && (record.file == file.recorded || record.alias == file.alias)
        })
    }

    pub fn own_source(&self) -> Option<&Source> {
        let (file, origin) = (&self.reading.file.recorded, &self.reading.outlines[self.index].header.id);
        self.sources.iter().find(|source| source.record.file == *file && source.record.origin == *origin)
    }

    fn starts_with(&self, cursor: &ImportCursor) -> bool {
        self.reading.outlines[self.index].digest(cursor.records) == Some(cursor.digest)
    }

    fn has_only_grown(&self, session: &Session, cursor: &ImportCursor) -> bool {
        cursor.is_in_step() && session.seen == cursor.count && self.starts_with(cursor)
    }

    /// A damaged session is no match, so that its file can be imported beside it.
    fn open(&self, id: Option<&Text>) -> Result<Option<Session>> {
        match id.map(|id| self.store.session_even_if_removed(id)).transpose() {
            Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::Corrupt) => Ok(None),
            opened => opened,
        }
    }

    fn merge_into(&self, session: &Session) -> Result<Option<Merge>> {
        let (header, stored_header) = (&self.reading.outlines[self.index].header, &session.record.header);
        let sources = self.store.sources(SourceQuery::Session(&session.record.reference()))?;
        let has_same_id =
            stored_header.id == header.id || sources.iter().any(|source| source.record.origin == header.id);
        if !has_same_id && stored_header.parent() != header.parent() {
            return Ok(None);
        }
        let file = self.reading.contents(self.index)?;
        let Some(mut stored) = unless_damaged(session.contents())? else { return Ok(None) };
        stored.face(file);
        let own = sources.iter().filter(|source| source.record.file == self.reading.file.recorded);
        let own =
            own.max_by_key(|source| source.record.origin == header.id).map(|source| &source.record.cursor);
        let alignment = Alignment::new(file, &stored);
        let has_same_header =
            has_same_id && (header.created(), &header.cwd) == (stored_header.created(), &stored_header.cwd);
        let has_nothing_to_compare = !(file.has_conversation() && stored.has_conversation());
        let is_one =
            alignment.is_one_conversation(own.is_some()) && (own.is_some() || !alignment.opens_differently());
        if !(is_one || (has_same_header && has_nothing_to_compare)) {
            return Ok(None);
        }
        let explains_count =
            |source: &Source| source.record.cursor.count == session.seen && !source.record.cursor.diverged;
        let history = History {
            is_same_file: own.is_some(),
            has_own_entries: !sources.iter().any(explains_count),
            is_only_file: !sources.is_empty()
                && !sources.iter().any(|source| self.store.path_of(&source.record).exists()),
        };
        let earlier = ImportCursor {
            // Warnings are given once, unless the lines that they were about have changed.
            last_line: own.filter(|own| self.starts_with(own)).map_or(0, |own| own.last_line),
            header: own.and_then(|own| own.header.clone()),
            given_name: own.and_then(|own| own.given_name.clone()),
            has_own_entries: own.is_some_and(|own| own.has_own_entries),
            ..ImportCursor::default()
        };
        Ok(Some(Merge::of(&alignment, history, earlier)))
    }
}

impl Session {
    pub(super) fn contents(&self) -> Result<Contents> {
        let mut contents = Contents::default();
        self.for_each_page(0..self.seen, None, |page| {
            for entry in &page {
                contents.push(entry);
            }
            Ok(())
        })?;
        Ok(contents)
    }
}
