//! Goes through the files of an import, and reports what became of each.

use std::collections::HashMap;
use std::path::Path;

use super::mode::Mode;
use super::reading::Reading;
use super::target::Target;
use crate::base::{Error, ErrorKind, OnProgress, ProgressReporter, Result, Text, files};
use crate::jsonl;
use crate::jsonl::{Found, Plan};
use crate::model::{Failed, ImportOptions, ImportReport, Skipped, Unchanged};
use crate::store::open;
use crate::store::store_handle::Store;

const ATTEMPTS: usize = 3;

/// A file, and the ids of its sessions if it is known to be unchanged.
pub(super) type Candidate = (Found, Option<Vec<Text>>);

impl Store {
    /// Imports a file, or every session file and archive below a directory. A file that cannot be taken is
    /// listed as failed and stops no other. Sources are only read.
    pub fn import_jsonl(
        &self,
        path: impl AsRef<Path>,
        options: ImportOptions,
        on_progress: OnProgress,
    ) -> Result<ImportReport> {
        self.require_writable()?;
        let root = files::absolute(path.as_ref())?;
        let (found, unlisted) = jsonl::files_under(&root)?;
        let mut report = ImportReport::default();
        report.failed.extend(unlisted.iter().map(|(place, error)| Failed::new(place, error)));
        let unchanged = self.unchanged_below(&root, &found, options.restore_deleted)?;
        let candidates: Vec<Candidate> = found.into_iter().zip(unchanged).collect();
        self.import_each(
            candidates,
            Some(&root),
            Mode { options, ..Mode::default() },
            &mut report,
            on_progress,
        )?;
        Ok(report)
    }

    /// A file that is no session is skipped, unless it is the one that was `named`.
    pub(super) fn import_each(
        &self,
        candidates: Vec<Candidate>,
        named: Option<&Path>,
        mode: Mode,
        report: &mut ImportReport,
        on_progress: OnProgress,
    ) -> Result<()> {
        let total = candidates.iter().map(|(file, _)| file.stamp.size).sum();
        let mut reporter = ProgressReporter::new(total, on_progress);
        for (Found { path: ref file, stamp, .. }, ids) in candidates {
            let (start, size) = (reporter.progress.done, stamp.size);
            if let Some(ids) = ids {
                report.unchanged.extend(
                    ids.into_iter().map(|id| Unchanged { id, file: file.to_string_lossy().into_owned() }),
                );
                reporter.progress.done += size;
                continue;
            }
            reporter.progress.file = Some(file.to_string_lossy().into_owned());
            reporter.reach(start)?;
            // A file is read twice, and each pass counts as half.
            match self
                .import_file(file, mode, report, &mut |read| reporter.reach(start + (read / 2).min(size)))
            {
                Err(error)
                    if matches!(
                        error.kind(),
                        ErrorKind::Aborted | ErrorKind::Closed | ErrorKind::DiskFull | ErrorKind::Busy
                    ) =>
                {
                    return Err(self.name_in_error(error));
                }
                Err(error) if Some(file.as_path()) != named && is_sidecar(file, &error) => {
                    let Failed { file, message } = Failed::new(file, &error);
                    report.skipped.push(Skipped { file, message });
                }
                Err(error) => report.failed.push(Failed::new(file, &error)),
                Ok(()) => {}
            }
            reporter.progress.done = start + size;
        }
        // All is done, so it is too late to stop.
        _ = reporter.reach(u64::MAX);
        Ok(())
    }

    pub(crate) fn import_quietly(&self, file: &Path) -> Result<()> {
        self.require_writable()?;
        self.import_file(file, Mode::default(), &mut ImportReport::default(), &mut |_| Ok(()))
    }

    fn import_file(
        &self,
        file: &Path,
        mode: Mode,
        report: &mut ImportReport,
        on_read: &mut dyn FnMut(u64) -> Result<()>,
    ) -> Result<()> {
        for _ in 1..ATTEMPTS {
            match self.try_import(file, mode, false, report, on_read) {
                // Another process took the id first, most likely by importing this very file, or changed or deleted
                // a session that this one was compared with, or rewrote the file.
                Err(error)
                    if matches!(
                        error.kind(),
                        ErrorKind::AlreadyExists | ErrorKind::NotFound | ErrorKind::Conflict
                    ) => {}
                outcome => return outcome,
            }
        }
        self.try_import(file, mode, true, report, on_read)
    }

    fn try_import(
        &self,
        path: &Path,
        mut mode: Mode,
        is_last_attempt: bool,
        report: &mut ImportReport,
        on_read: &mut dyn FnMut(u64) -> Result<()>,
    ) -> Result<()> {
        let file = self.source_file(path)?;
        if let Some(ids) = self.ids_if_unchanged(&file, mode.options.restore_deleted)? {
            report.unchanged.extend(ids.into_iter().map(|id| Unchanged { id, file: file.name.clone() }));
            return Ok(());
        }
        // Merely reading a live database here could drop this process's locks on it.
        if open::is_database_file(path) {
            return Err(ErrorKind::InvalidSession
                .because(format!("{} is not a pi session: it is a database", file.name)));
        }
        let (plan, outlines) = Plan::make(path, file.stamp.size, &mut *on_read)?;
        if let Some(damage) = outlines
            .iter()
            .flat_map(|outline| &outline.warnings)
            .min_by_key(|warning| warning.line)
            .filter(|_| mode.options.strict)
        {
            let fault =
                damage.message.rsplit_once("; ").map_or(damage.message.as_str(), |(fault, _repair)| fault);
            return Err(ErrorKind::InvalidSession.because(format!(
                "{}, line {}: {fault}. Import without `strict` to repair it",
                file.name, damage.line
            )));
        }
        if let Some(sync) = mode.sync {
            mode.is_fresh |= sync.review_if_rewritten(&file, &outlines)?;
        }
        let mut reading = Reading::new(&file, &plan, outlines);
        let mut targets = HashMap::new();
        plan.follow(
            |read| on_read(file.stamp.size + read),
            |session, piece| {
                let mut target = match targets.remove(&session) {
                    Some(target) => target,
                    None => Target::choose(self, &mut reading, session, mode, is_last_attempt)?,
                };
                let outline = &mut reading.outlines[session];
                let Some(piece) = piece else { return target.finish(outline, report) };
                target.take(outline, piece)?;
                targets.insert(session, target);
                Ok(())
            },
        )
    }
}

/// Whether a file failed only because it is something else than a session.
fn is_sidecar(file: &Path, error: &Error) -> bool {
    error.kind() == ErrorKind::InvalidSession
        && (open::is_database_file(file) || jsonl::is_sidecar(file).unwrap_or(false))
}
