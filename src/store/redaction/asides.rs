//! Redacts what a session has besides its entries: its name and header, its journal, and what it keeps of its files.

use std::collections::{BTreeMap, BTreeSet};

use super::job::Job;
use crate::base::{Error, Json, Result, Text, abort};
use crate::engine::{Change, ImportChange, Revision, Snapshot, SourceQuery, SourceRecord};
use crate::model::{
    CompressedUnreadable, EventFilter, MetadataFilter, RecordKey, Redaction, StoredTransition,
};
use crate::store::session::Session;

/// How many are changed in one write.
const EVENTS: u32 = 256;
const RECORDS: usize = 4;
const LINES: usize = 16;

impl Job<'_> {
    /// The metadata that `filter` goes by stays, so that no session leaves its scope.
    pub fn redact_asides(&mut self, session: &Session, filter: Option<&MetadataFilter>) -> Result<()> {
        self.amend(session, |redaction, snapshot| {
            let (mut record, state) = (snapshot.record()?, snapshot.journal().host_state()?);
            let has_changed = redaction
                .header(&mut record.header, |key| filter.is_some_and(|filter| filter.has_key(key)))?
                | record.given_name.as_mut().is_some_and(|name| redaction.text(name));
            let state = state.and_then(|mut state| redaction.value(&mut state).then_some(state));
            let revision = state.map(|state| Revision { host_state: Some(state), ..Revision::default() });
            Ok((Change { record: has_changed.then_some(record), revision, ..Change::default() }, ()))
        })?;
        self.redact_deltas(session)?;
        self.redact_events(session)?;
        self.redact_journal(session)?;
        self.redact_unreadable(session)?;
        self.redact_sources(session)
    }

    /// They all go if they have the text, which may span several.
    fn redact_deltas(&mut self, session: &Session) -> Result<()> {
        let mut blocks: BTreeMap<u32, String> = BTreeMap::new();
        for (_, delta) in session.news(0)?.deltas {
            blocks.entry(delta.index).or_default().push_str(delta.text.escaped());
        }
        let has_text = |block: &String| {
            Text::from_json(&format!("\"{block}\"")).is_some_and(|mut text| self.redaction.text(&mut text))
        };
        if !blocks.values().any(has_text) {
            return Ok(());
        }
        self.amend(session, |_, _| Ok((Change { clears_deltas: true, ..Change::default() }, ())))
    }

    fn redact_events(&mut self, session: &Session) -> Result<()> {
        let mut next = Some(0);
        while let Some(after) = next {
            next = self.amend(session, |redaction, snapshot| {
                let mut events =
                    snapshot.journal().events(&EventFilter { after, limit: Some(EVENTS), turn_id: None })?;
                let last = events.get(EVENTS as usize - 1).map(|event| event.seq);
                events.retain_mut(|event| redaction.value(&mut event.event));
                Ok((revising(!events.is_empty(), Revision { events, ..Revision::default() }), last))
            })?;
        }
        Ok(())
    }

    pub fn redact_journal(&mut self, session: &Session) -> Result<()> {
        let (mut rest, mut keys) = (0..i64::MAX, BTreeSet::new());
        while !rest.is_empty() {
            abort::check()?;
            let page = session.read(|snapshot| snapshot.journal().transitions(rest.clone()))?;
            rest.start = page.last().map_or(rest.end, |(number, _)| number + 1);
            for (_, StoredTransition { mut transition, .. }) in page {
                keys.extend(transition.subject().filter(|key| {
                    self.redaction.looks_at(key) && self.redaction.transition(&mut transition)
                }));
            }
        }
        Vec::from_iter(keys).chunks(RECORDS).try_for_each(|keys| self.redact_records(session, keys))
    }

    /// A record changes along with all of its transitions, so that it is always what they make.
    pub fn redact_records(&mut self, session: &Session, keys: &[RecordKey]) -> Result<()> {
        self.amend(session, |redaction, snapshot| {
            let (journal, mut revision) = (snapshot.journal(), Revision::default());
            for key in keys {
                let Some((span, mut record)) = journal.span(key)?.zip(journal.record(key)?) else { continue };
                for (number, mut stored) in journal.all_transitions(span)? {
                    if stored.transition.subject().as_ref() == Some(key)
                        && redaction.transition(&mut stored.transition)
                    {
                        revision.transitions.push((number, stored));
                    }
                }
                revision.records.extend(redaction.record(&mut record).then_some(record));
            }
            Ok((revising(!revision.transitions.is_empty(), revision), ()))
        })
    }

    pub fn redact_unreadable(&mut self, session: &Session) -> Result<()> {
        let (stored, mut lines) = (self.store.engine.unreadable(&session.record.reference())?, Vec::new());
        for line in stored.chunk_by(|left, right| left.line == right.line) {
            let (mut pieces, mut has_changed) = (line.to_vec(), false);
            for piece in &mut pieces {
                let old =
                    piece.decompress().ok_or_else(|| Error::damaged("what it keeps of its file"))?.bytes;
                if let Some(new) = self.redaction.bytes(&old) {
                    (*piece, has_changed) = (CompressedUnreadable::new(piece.line, &new)?, true);
                }
            }
            lines.extend(has_changed.then_some(pieces));
        }
        lines.chunks(LINES).try_for_each(|lines| {
            self.amend(session, |_, _| {
                Ok((revising(true, Revision { unreadable: lines.concat(), ..Revision::default() }), ()))
            })
        })
    }

    /// An import's cursor has the file's header and name. If the session grows meanwhile, the cursor may have moved, and is read again.
    fn redact_sources(&mut self, session: &Session) -> Result<()> {
        let mut count = session.seen;
        loop {
            let mut sources =
                self.store.engine.sources(SourceQuery::Session(&session.record.reference()))?.into_iter();
            let changed =
                sources.find_map(|source| redacted_source(&self.redaction, source.record).transpose());
            let Some(source) = changed.transpose()? else { return Ok(()) };
            let seen = count;
            count = self.amend(session, |_, snapshot| {
                let (count, source) = (snapshot.state().count, source.clone());
                let import =
                    (count == seen).then_some(ImportChange { source, reread_line: None, unreadable: &[] });
                Ok((Change { import, ..Change::default() }, count))
            })?;
            if self.is_dry_run {
                return Ok(());
            }
        }
    }

    /// The record of a deleted session's file has its header and its name if an earlier format stored it.
    pub fn redact_deleted_sources(&self) -> Result<()> {
        let sources = self.store.engine.sources(SourceQuery::Below(""))?.into_iter();
        for source in sources.filter(|source| source.session.is_none()) {
            if let Some(record) = redacted_source(&self.redaction, source.record)? {
                self.store.engine.save_deleted_source(&record.without_text())?;
            }
        }
        Ok(())
    }

    /// Reads first, so that a session which needs no change is not locked.
    pub(super) fn amend<T>(
        &mut self,
        session: &Session,
        prepare: impl Fn(&Redaction, &mut dyn Snapshot) -> Result<(Change<'static>, T)>,
    ) -> Result<T> {
        abort::check()?;
        let (change, value) = session.read(|snapshot| prepare(&self.redaction, snapshot))?;
        if change.is_empty() {
            return Ok(value);
        }
        self.note(&session.record.reference(), 0)?;
        if self.is_dry_run { Ok(value) } else { session.write(|snapshot| prepare(&self.redaction, snapshot)) }
    }
}

pub(super) fn revising(has_changed: bool, revision: Revision) -> Change<'static> {
    Change { revision: has_changed.then_some(revision), ..Change::default() }
}

fn redacted_source(redaction: &Redaction, mut source: SourceRecord) -> Result<Option<SourceRecord>> {
    let mut has_changed = source.cursor.given_name.as_mut().is_some_and(|name| redaction.text(name));
    if let Some(mut header) = source.cursor.header()
        && redaction.header(&mut header, |_| false)?
    {
        (source.cursor.header, has_changed) = (Some(Json::parse(header.fields.as_str())?), true);
    }
    Ok(has_changed.then_some(source))
}
