//! Copies one session, whole or not at all.

use super::placements::Placements;
use crate::base::{Error, ErrorKind, Json, ProgressReporter, Result, Text};
use crate::engine::{Belongings, ListedSession, Publication, SessionRecord, Snapshot, SourceQuery};
use crate::model::{EventFilter, Seq, State, extend_digest, journal};
use crate::store::builder::Builder;
use crate::store::session::Session;
use crate::store::store_handle::Store;

/// How often a session that is being written is read, in the hope of a quiet moment.
const ATTEMPTS: usize = 10;

/// A session as it was at one moment, apart from its entries.
struct Contents {
    record: SessionRecord,
    state: State,
    belongings: Belongings,
}

impl Contents {
    fn read(store: &Store, session: &Session) -> Result<Self> {
        let (key, reference) = (session.record.key, session.record.reference());
        for _ in 0..ATTEMPTS {
            let before = session.read(|snapshot| progress(session, snapshot))?;
            let sources = store
                .sources(SourceQuery::Session(&reference))?
                .into_iter()
                .map(|source| source.record)
                .collect();
            let inspection = store.engine.inspect(key).map_err(|error| store.name_in_error(error))?;
            let (transitions, _) =
                inspection.ok_or_else(|| Error::session_not_found(&session.metadata.id))?.journal()?;
            let (mut contents, after) = session.read(|snapshot| {
                let journal = snapshot.journal();
                let mut belongings = Belongings {
                    events: journal.events(&EventFilter::default())?,
                    last_event_seq: journal.last_event_seq()?,
                    host_state: journal.host_state()?,
                    ..Belongings::default()
                };
                if session.record.header.is_durable() {
                    snapshot.each_item(&mut |item| belongings.items.push(item))?;
                }
                let contents =
                    Self { record: snapshot.record()?, state: snapshot.state().clone(), belongings };
                Ok((contents, progress(session, snapshot)?))
            })?;
            if after == before {
                (contents.belongings.journal, contents.belongings.sources) =
                    (journal::replay(transitions)?, sources);
                return Ok(contents);
            }
        }
        Err(ErrorKind::Conflict.because("It kept changing while it was read. Copy it again when it is idle"))
    }

    /// Apart from what the entries say.
    fn is_same_as(&self, other: &Self) -> bool {
        let (ours, theirs) = (&self.belongings, &other.belongings);
        self.state.count == other.state.count
            && self.record.header.fields == other.record.header.fields
            && self.record.given_name == other.record.given_name
            && ours
                .journal
                .iter()
                .map(|step| &step.records)
                .eq(theirs.journal.iter().map(|step| &step.records))
            && (&ours.events, &ours.host_state, &ours.items)
                == (&theirs.events, &theirs.host_state, &theirs.items)
    }
}

/// It is another after each append, and each commit to a storage.
fn progress(session: &Session, snapshot: &dyn Snapshot) -> Result<(Seq, Option<Json>)> {
    let head = if session.record.header.is_durable() { snapshot.item_head()? } else { None };
    Ok((snapshot.state().count, head))
}

/// False if the target has the very same session already.
pub(super) fn copy(
    (source, target): (&Store, &Store),
    listed: &ListedSession,
    placements: &mut Placements,
    reporter: &mut ProgressReporter,
) -> Result<bool> {
    let id: &Text = &listed.record.header.id;
    let session = source.session_even_if_removed(id)?;
    let provenance = source.provenance(session.record.key)?;
    let (map, parent_alias) = provenance.ok_or_else(|| Error::session_not_found(id))?;
    let contents = Contents::read(source, &session)?;
    let count = contents.state.count;
    if target.find(id)?.is_some() {
        let twin = target.session_even_if_removed(id)?;
        let theirs = Contents::read(target, &twin)?;
        if !contents.is_same_as(&theirs)
            || digest_of(&session, &contents.state)? != digest_of(&twin, &theirs.state)?
        {
            return Err(ErrorKind::AlreadyExists.because(
                "The target has a session with this id that differs. To replace it, delete it there and copy again",
            ));
        }
        return Ok(false);
    }
    let Contents { record, mut belongings, .. } = contents;
    let (mut builder, mut seqs) = (Builder::begin(target)?, 0..count);
    session.for_each_page(0..count, None, |page| {
        let length = page.len();
        page.into_iter()
            .zip(&mut seqs)
            .try_for_each(|(entry, seq)| placements.add(&mut builder, map.range_at(seq).pos, entry))?;
        reporter.advance(length as u64)
    })?;
    // No process owns a run in the target, so an open one is settled there as after a kill.
    for step in &mut belongings.journal {
        step.stored.owner = None;
    }
    belongings.sources =
        belongings.sources.into_iter().map(|record| target.adopt_source(source, record)).collect();
    builder.restore(source.ask(|engine| engine.unreadable(&record.reference()))?)?;
    target.take_redactions(source, &source.ids_of(&record.reference())?)?;
    let SessionRecord { header, given_name, is_removed, .. } = record;
    builder.publish(&Publication {
        header,
        given_name,
        is_removed,
        updated: listed.updated,
        source: None,
        parent_alias,
        belongings,
    })?;
    placements.note(id, map.ranges(0..count));
    Ok(true)
}

/// Of the entries as they are now. After a redaction the state no longer has that.
fn digest_of(session: &Session, state: &State) -> Result<u64> {
    if state.edition == 0 {
        return Ok(state.digest);
    }
    let mut digest = 0;
    session.for_each_page(0..state.count, None, |page| {
        digest = page.iter().fold(digest, |digest, entry| extend_digest(digest, entry.as_json()));
        Ok(())
    })?;
    Ok(digest)
}

impl Store {
    pub(super) fn take_redactions(&self, source: &Self, ids: &[Text]) -> Result<()> {
        let redactions = source.ask(|engine| engine.redactions(ids))?;
        if redactions.is_empty() {
            Ok(())
        } else {
            self.ask(|engine| engine.save_redactions(ids, &redactions))
        }
    }
}
