//! Compares a synced session with what its files hold now.
//!
//! With no file left, it is removed. If its files lack an entry or have changed one, all of it is set aside and they
//! are imported anew, since a stored entry never changes. A session that has another origin too is left as it is.

use std::path::{Path, PathBuf};

use super::sources::stamp_of;
use super::stand_ins;
use crate::base::{Error, ErrorKind, FileStamp, Result, Text, unless_damaged};
use crate::engine::{SessionRef, SourceQuery, SourceRecord, Tie};
use crate::jsonl::{self, Plan};
use crate::model::{Alignment, Contents, Kind, versions};
use crate::store::session::Session;
use crate::store::store_handle::Store;

pub(super) enum Verdict {
    /// It is shown, or was removed already.
    Stands,
    Removed,
    /// It is an earlier version now, with this id.
    SetAside {
        id: Text,
        files: Vec<PathBuf>,
    },
}

/// The records of which `follows` holds are given `tie`.
pub(super) fn review(
    store: &Store,
    reference: &SessionRef,
    tie: &Tie,
    follows: impl Fn(&SourceRecord) -> bool,
) -> Result<Verdict> {
    // Opened before its files are read, so that they have at least what it has. A damaged one is for `check`.
    let Some(session) = unless_damaged(store.session_even_if_removed(&reference.id))? else {
        return Ok(Verdict::Stands);
    };
    if session.record.key != reference.key {
        return Err(Error::session_not_found(&reference.id));
    }
    let records: Vec<SourceRecord> =
        store.sources(SourceQuery::Session(reference))?.into_iter().map(|source| source.record).collect();
    let mut is_exempt = has_own_entries(&session, &records);
    let (mut followed, others): (Vec<_>, Vec<_>) = records.into_iter().partition(follows);
    is_exempt |= followed.is_empty() || others.iter().any(is_another_origin);

    let (mut files, mut holdings) = (Vec::new(), Vec::new());
    for record in &mut followed {
        let file = store.path_of(record);
        let stamp = stamp_of(&file).unwrap_or_default();
        record.cursor.tie = tie.checked_at(Some(stamp));
        if !is_exempt && let Some(contents) = contents_of(&file, stamp, &record.origin)? {
            holdings.push(contents);
            files.push(file);
        }
    }
    let is_whole =
        is_exempt || (!files.is_empty() && is_held(&session, &holdings)?) || has_journal(store, &session)?;
    if !is_whole && !files.is_empty() {
        return Ok(Verdict::SetAside { id: store.set_aside(&session)?, files });
    }
    followed.iter().try_for_each(|record| session.set_removed(!is_whole, Some(record)))?;
    Ok(if is_whole || session.record.is_removed { Verdict::Stands } else { Verdict::Removed })
}

/// Removes what a session's file held before it was masked beyond recognition, and returns the ids.
///
/// A plain import takes such a file for another conversation, and leaves the first with no file at all.
pub(super) fn remove_displaced(store: &Store, reference: &SessionRef, origin: &Text) -> Result<Vec<Text>> {
    let mut removed = Vec::new();
    for id in versions::namesakes_before(origin, &reference.id) {
        let Some(found) = store.find(&id)? else { break };
        if !store.sources(SourceQuery::Session(&found))?.is_empty() {
            break;
        }
        let (earlier, later) =
            (store.session_even_if_removed(&id)?, store.session_even_if_removed(&reference.id)?);
        if !earlier.record.is_removed
            && later.contents()?.rewrites(&earlier.contents()?)
            && !has_journal(store, &earlier)?
        {
            earlier.set_removed(true, None)?;
            removed.push(id);
        }
    }
    Ok(removed)
}

/// Whether a program has appended to it through the store. It seems so to a backup that finds a displaced session.
fn has_own_entries(session: &Session, records: &[SourceRecord]) -> bool {
    let tells_so = |SourceRecord { file, cursor, .. }: &SourceRecord| {
        (cursor.has_own_entries || cursor.diverged) && !jsonl::is_backup(Path::new(file))
    };
    records.iter().any(tells_so) || !records.iter().any(|record| record.cursor.count == session.seen)
}

/// Tells the same of a session that an earlier release exported and took in again.
fn has_journal(store: &Store, session: &Session) -> Result<bool> {
    let transitions =
        store.ask(|engine| engine.inspect(session.record.key)?.map(|found| found.journal()).transpose());
    Ok(unless_damaged(transitions)?.flatten().is_some_and(|(transitions, _)| !transitions.is_empty()))
}

/// A file that was imported by hand, or that another machine still has.
fn is_another_origin(record: &SourceRecord) -> bool {
    match &record.cursor.tie {
        Tie::Loose => true,
        Tie::Kept { .. } => false,
        tie @ Tie::Follows { .. } => !tie.is_checked_at(FileStamp::default()),
    }
}

/// None if the file is gone, or no longer has the session. One that cannot be read now is looked at again next time.
fn contents_of(file: &Path, stamp: FileStamp, origin: &Text) -> Result<Option<Contents>> {
    if stamp == FileStamp::default() {
        return Ok(None);
    }
    let read = Plan::make(file, stamp.size, |_| Ok(())).and_then(|(plan, outlines)| {
        let mut sessions = plan.contents(&outlines)?.into_iter().zip(&outlines);
        Ok(sessions.find(|(_, outline)| outline.header.id == *origin).map(|(contents, _)| contents))
    });
    match read {
        Err(error) if matches!(error.kind(), ErrorKind::Io | ErrorKind::NotFound) => {
            Err(ErrorKind::Conflict.because(error.to_string()))
        }
        Err(error) if !matches!(error.kind(), ErrorKind::Aborted | ErrorKind::Conflict) => Ok(None),
        read => read,
    }
}

/// Whether the files together have all that was said or set in a session, as it is stored. A damaged one stays.
fn is_held(session: &Session, files: &[Contents]) -> Result<bool> {
    let (mut stored, mut is_held) = (Contents::default(), Vec::new());
    let read = session.for_each_page(0..session.seen, None, |page| {
        for entry in &page {
            stored.push(entry);
            is_held.push(stand_ins::is_stand_in(entry));
        }
        Ok(())
    });
    if unless_damaged(read)?.is_none() {
        return Ok(true);
    }
    for file in files {
        stored.face(file);
        Alignment::new(file, &stored).intact().for_each(|at| is_held[at] = true);
    }
    Ok(stored
        .entries
        .iter()
        .zip(is_held)
        .all(|(entry, is_held)| is_held || entry.is_made() || entry.kind == Kind::Leaf))
}
