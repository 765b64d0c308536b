//! Redacts the whole content of one entry, with its copies.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::job::Job;
use super::reach::logs_of;
use crate::base::{ErrorKind, Result, Text};
use crate::engine::position::Pos;
use crate::engine::{Consistency, SessionRef, Snapshot};
use crate::model::redaction::copies::{self, Gist};
use crate::model::{CallRef, Entry, Message, RecordKey, Redacted, Redaction, tree};
use crate::store::session::Session;
use crate::store::store_handle::Store;

impl Session {
    /// Replaces all that an entry says, also in the retained tails and the journal that repeat it. Its place in the tree, its tool
    /// calls and its spend stay. It reaches the forks that share the entry if this session stored it, and else this session alone.
    pub fn redact(&self, entry_id: &Text) -> Result<Redacted> {
        let store = Store { engine: Arc::clone(&self.engine) };
        store.require_writable()?;
        let (entry, gists, call) = self.read(|snapshot| {
            let (_, entry) =
                snapshot.find(entry_id)?.ok_or_else(|| ErrorKind::NotFound.missing_entry(entry_id))?;
            let entry = copies::original(snapshot, entry)?;
            Ok((entry.clone(), copies::wanted(snapshot, &entry)?, answered_call(snapshot, &entry)?))
        })?;
        let mut job = Job::new(&store, Redaction::of_entry(&entry, gists.clone()), false);
        store.in_steps(|| {
            let own = store.with_versions(self, None)?;
            job.targets.extend(own.iter().map(|session| session.key));
            let originals = job.positions_of(entry.id())?;
            let sessions: Vec<SessionRef> = job.reached(&originals)?.concat();
            job.targets.extend(sessions.iter().map(|session| session.key));
            // Whatever compaction comes from now on leaves the content out by itself, so the list of copies is complete.
            sessions.iter().try_for_each(|session| job.remember(session))?;
            job.rewrite(&job.changed_among(&originals, &gists)?)?;
            for session in &sessions {
                let Some(session) = store.open_unless_deleted(session)? else { continue };
                job.redact_records(&session, &Vec::from_iter(call.clone().map(RecordKey::Call)))?;
                if job.redaction.has_error() {
                    job.redact_journal(&session)?;
                }
                job.redact_unreadable(&session)?;
            }
            job.finish().map(Redacted::from)
        })
    }
}

impl Job<'_> {
    /// Where its targets have an entry.
    fn positions_of(&self, id: &Text) -> Result<Vec<Pos>> {
        self.store.survey(Consistency::OneMoment, |survey| {
            let mut positions = Vec::new();
            for &key in &self.targets {
                survey.session(key, &mut |snapshot, map| {
                    positions.extend(snapshot.find(id)?.map(|(seq, _)| map.range_at(seq).pos));
                    Ok(())
                })?;
            }
            Ok(positions)
        })
    }

    /// Those of the originals and of their copies that are still to be changed.
    fn changed_among(&self, originals: &[Pos], gists: &[Gist]) -> Result<Vec<Pos>> {
        let keys: Vec<u32> = gists.iter().copied().map(copies::key).collect();
        let found = self
            .store
            .survey(Consistency::Loose, |survey| survey.copies(&logs_of(survey, &self.targets)?, &keys))?;
        let mut changed = BTreeSet::new();
        for mut rest in originals.iter().chain(&found.indexed).map(|&pos| pos..pos + 1).chain(found.unindexed)
        {
            while !rest.is_empty() {
                for (pos, entry) in
                    self.store.survey(Consistency::Loose, |survey| survey.next_page(&mut rest))?
                {
                    let is_wanted =
                        originals.contains(&pos) || copies::keys(&entry).iter().any(|key| keys.contains(key));
                    if is_wanted && self.redaction.entry(&entry)?.is_some() {
                        changed.insert(pos);
                    }
                }
            }
        }
        Ok(Vec::from_iter(changed))
    }
}

/// The call whose result an entry is.
fn answered_call(snapshot: &mut dyn Snapshot, entry: &Entry) -> Result<Option<CallRef>> {
    let Some(call_id) = Message::of(entry).and_then(|message| message.answered_call()) else {
        return Ok(None);
    };
    let mut entry_id = None;
    let outcome = tree::visit_up(snapshot, entry.parent_id(), |above| {
        let has_called =
            Message::of(above).is_some_and(|message| message.calls().iter().any(|call| call.id == call_id));
        entry_id = has_called.then(|| above.id().clone());
        has_called
    });
    match outcome {
        Err(error) if !matches!(error.kind(), ErrorKind::NotFound | ErrorKind::InvalidSession) => Err(error),
        _ => Ok(entry_id.map(|entry_id| CallRef::new(&entry_id, &call_id))),
    }
}
