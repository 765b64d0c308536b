//! Keeps the store in step with pi's files, which are the truth for what was synced from them.
//!
//! A sync imports what the files have gained, and has every session [reviewed](super::review) whose file may have
//! lost something. It never erases.

use std::ops::ControlFlow;

use serde::Serialize;

use super::mode::Mode;
use super::run::Candidate;
use super::sources;
use super::survey::{Survey, SyncOptions, found_at};
use crate::base::{OnProgress, Result, Text};
use crate::jsonl::Found;
use crate::model::{ImportOptions, ImportReport};
use crate::store::store_handle::Store;

#[derive(Serialize)]
#[cfg_attr(feature = "node", derive(ts_rs::TS))]
pub(crate) struct SyncReport {
    #[serde(flatten)]
    import: ImportReport,
    /// The ids that are removed now and were not before.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[cfg_attr(feature = "node", ts(as = "Option<Vec<Text>>", optional))]
    removed: Vec<Text>,
}

impl Store {
    pub(crate) fn sync(
        &self,
        what: &SyncOptions,
        options: ImportOptions,
        on_progress: OnProgress,
    ) -> Result<SyncReport> {
        self.require_writable()?;
        let mut report = ImportReport::default();
        let (sync, mut found) = Survey::begin(self, what, &mut report)?;
        let mut sources = sync.sources()?;
        found.extend(sync.files_elsewhere(&sources));
        let by_file = sources::by_file(&sources);
        let unchanged = |name: &str, file: &Found| {
            sources::unchanged_ids(by_file.get(name)?, file.stamp, options.restore_deleted)
        };
        let candidates: Vec<Candidate> = (found.into_iter())
            .map(|(name, file)| {
                let ids = unchanged(&name, &file);
                (file, ids)
            })
            .filter(|(_, ids)| ids.is_none() || what.lists_all)
            .collect();
        let has_news = candidates.iter().any(|(_, ids)| ids.is_none());
        let mode = Mode { options, sync: Some(&sync), is_fresh: false };
        self.import_each(candidates, None, mode, &mut report, on_progress)?;
        if has_news {
            sources = sync.sources()?;
        }
        sync.review_all_due(&sources)?;
        let orphans =
            sync.orphans.take().into_iter().filter_map(|file| Some((found_at(file)?, None))).collect();
        let mut again = ImportReport::default();
        self.import_each(orphans, None, Mode { is_fresh: true, ..mode }, &mut again, &mut |_| {
            ControlFlow::Continue(())
        })?;
        report.imported.extend(again.imported);
        Ok(SyncReport { import: report, removed: sync.removed.take() })
    }
}
