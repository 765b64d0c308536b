//! Goes through the sessions of a copy, and reports what became of each.

use std::collections::HashSet;

use super::placements::Placements;
use super::{deleted, session};
use crate::base::{Error, ErrorKind, OnProgress, ProgressReporter, Result, Text};
use crate::engine::{Engine, ListQuery, ListedSession, Presence};
use crate::model::{CopyOptions, CopyReport, MetadataFilter, Uncopied};
use crate::store::store_handle::Store;

impl Store {
    /// Copies sessions to another store, each whole or not at all, with their journals and what they share. It is safe
    /// to repeat. A session that differs in the target is left alone, and listed as failed.
    pub fn copy_to(
        &self,
        target: &Self,
        options: &CopyOptions,
        on_progress: OnProgress,
    ) -> Result<CopyReport> {
        self.copy_matching(None, target, options, on_progress)
    }

    /// To a filter, the sessions that do not match are not there.
    pub(crate) fn copy_matching(
        &self,
        filter: Option<&MetadataFilter>,
        target: &Self,
        options: &CopyOptions,
        on_progress: OnProgress,
    ) -> Result<CopyReport> {
        target.require_writable()?;
        if self.engine.info().storage_id == target.engine.info().storage_id {
            return Err(
                ErrorKind::InvalidArgument.because(format!("{} cannot be copied to itself", self.path()))
            );
        }
        let mut report = CopyReport::default();
        let sessions = self.sessions_to_copy(filter, options.ids.as_deref(), &mut report)?;
        let total = sessions.iter().map(|listed| u64::from(listed.state.count)).sum();
        let (mut reporter, mut placements) =
            (ProgressReporter::new(total, on_progress), Placements::find(self, target)?);
        let stand_ins = (options.ids.is_none() && filter.is_none())
            .then(|| deleted::stand_ins((self, target), &sessions, &mut placements, &mut report));
        let stand_ins = stand_ins.transpose()?;
        for listed in &sessions {
            let (id, start) = (listed.record.header.id.clone(), reporter.progress.done);
            match session::copy((self, target), listed, &mut placements, &mut reporter) {
                Ok(true) => report.copied.push(id),
                Ok(false) => report.unchanged.push(id),
                Err(error) if concerns_one_session(&error) => {
                    report.failed.push(Uncopied { id, message: error.to_string() });
                }
                Err(error) => return Err(error),
            }
            reporter.reach(start + u64::from(listed.state.count))?;
        }
        stand_ins.map_or(Ok(()), |stand_ins| deleted::finish((self, target), stand_ins))?;
        Ok(report)
    }

    /// By key, which puts a session before those that share its entries. Damaged ones go into the report.
    fn sessions_to_copy(
        &self,
        metadata: Option<&MetadataFilter>,
        ids: Option<&[Text]>,
        report: &mut CopyReport,
    ) -> Result<Vec<ListedSession>> {
        let query = ListQuery { metadata, presence: Presence::Either, ..ListQuery::default() };
        let list = |id_prefix| self.ask(|engine| engine.list(&ListQuery { id_prefix, ..query }));
        let (mut sessions, mut wanted) = (Vec::new(), Vec::new());
        if let Some(ids) = ids {
            for id in ids {
                let listed = list(Some(id))?.into_iter().find(|listed| listed.record.header.id == *id);
                if listed.is_none() && (metadata.is_some() || self.find(id)?.is_none()) {
                    return Err(Error::session_not_found(id));
                }
                sessions.extend(listed);
                wanted.push(id.clone());
            }
        } else {
            if metadata.is_none() {
                wanted
                    .extend(self.ask(<dyn Engine>::all_sessions)?.into_iter().map(|(session, _)| session.id));
            }
            sessions = list(None)?;
        }
        sessions.sort_by_key(|listed| listed.record.key);
        sessions.dedup_by_key(|listed| listed.record.key);
        let listed: HashSet<&Text> = sessions.iter().map(|listed| &listed.record.header.id).collect();
        for id in wanted.into_iter().filter(|id| !listed.contains(id)) {
            report.failed.extend(
                self.session_even_if_removed(&id)
                    .err()
                    .map(|error| Uncopied { id, message: error.to_string() }),
            );
        }
        Ok(sessions)
    }
}

fn concerns_one_session(error: &Error) -> bool {
    use ErrorKind::{AlreadyExists, Conflict, Corrupt, NotFound, TooLarge};
    matches!(error.kind(), AlreadyExists | Conflict | Corrupt | NotFound | TooLarge)
}
