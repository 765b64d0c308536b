//! What one sync knows of pi's files, and which sessions are due for a review.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use foldhash::HashMap;
use serde::Deserialize;

use super::review::{self, Verdict};
use super::sources::{SourceFile, stamp_of};
use crate::base::{ErrorKind, FileStamp, Micros, Result, Text, abort, files, unless_damaged};
use crate::engine::{SessionRef, Source, SourceQuery, SourceRecord, Tie};
use crate::jsonl;
use crate::jsonl::{Found, Outline};
use crate::model::{Failed, Header, ImportReport};
use crate::store::store_handle::Store;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[cfg_attr(feature = "node", derive(ts_rs::TS), ts(optional_fields = nullable))]
pub(crate) struct SyncOptions {
    /// pi's folders, which need not exist. With any, the files that earlier syncs met elsewhere are looked at too.
    folders: Vec<PathBuf>,
    /// The file that pi has open. It may be one that the user has imported by hand, and then stays such.
    file: Option<PathBuf>,
    /// If `file` may be someone else's, when pi opened it, in milliseconds since 1970. Its older entries then do not count in spend.
    #[cfg_attr(feature = "node", ts(type = "number", optional))]
    opened_at: Option<i64>,
    /// Names this machine, for a store that several share.
    machine: Option<Text>,
    /// Whether the report is to list the sessions of files that have not been touched.
    pub lists_all: bool,
}

/// A file and its recorded name.
type Named = (String, Found);

pub(super) struct Survey<'a> {
    store: &'a Store,
    machine: Option<&'a Text>,
    /// With links resolved.
    folders: Vec<PathBuf>,
    /// By recorded name, the files in the folders.
    listed: HashMap<String, FileStamp>,
    /// The recorded name of the file that pi has open.
    open_file: Option<String>,
    opened_at: Option<Micros>,
    pub removed: RefCell<Vec<Text>>,
    /// The files of the sessions that have been set aside.
    pub orphans: RefCell<Vec<PathBuf>>,
}

impl<'a> Survey<'a> {
    pub fn begin(
        store: &'a Store,
        what: &'a SyncOptions,
        report: &mut ImportReport,
    ) -> Result<(Self, Vec<Named>)> {
        let named = |mut file: Found| {
            let real = file.real.take().map_or_else(|| files::canonical(&file.path), Ok)?;
            Result::<Named>::Ok((store.recorded_name(&real), file))
        };
        let mut found = Vec::new();
        for folder in what.folders.iter().filter(|folder| folder.is_dir()) {
            let (files, unlisted) = jsonl::files_under(&files::absolute(folder)?)?;
            report.failed.extend(unlisted.iter().map(|(place, error)| Failed::new(place, error)));
            let files = files.into_iter().filter(|file| !jsonl::is_backup(&file.path));
            found.extend(files.map(named).collect::<Result<Vec<_>>>()?);
        }
        let listed: HashMap<_, _> = found.iter().map(|(name, file)| (name.clone(), file.stamp)).collect();
        let open_file = what.file.clone().and_then(found_at).map(named).transpose()?;
        let sync = Self {
            store,
            machine: what.machine.as_ref(),
            folders: what.folders.iter().map(|folder| real_folder(folder)).collect::<Result<_>>()?,
            open_file: open_file.as_ref().map(|(name, _)| name.clone()),
            opened_at: what.opened_at.map(|millis| millis.saturating_mul(1000)),
            listed,
            removed: RefCell::default(),
            orphans: RefCell::default(),
        };
        found.extend(open_file.filter(|(name, _)| !sync.listed.contains_key(name)));
        Ok((sync, found))
    }

    /// From when on the user has paid for a file's entries, if it is someone else's or a fork of such a one.
    pub fn paid_since(&self, file: &SourceFile, header: &Header) -> Option<Micros> {
        let is_from_elsewhere = |path: PathBuf| {
            !self.folders.is_empty() && !self.folders.iter().any(|folder| path.starts_with(folder))
        };
        let parent = header.parent().map(|parent| PathBuf::from(&*parent.to_string_lossy()));
        // A source that is gone may have been in pi's folder on another machine.
        let source = parent
            .filter(|parent| parent.is_absolute() && parent.is_file())
            .and_then(|parent| files::canonical(&parent).ok());
        let is_open =
            self.open_file.as_ref() == Some(&file.recorded) && !self.listed.contains_key(&file.recorded);
        let is_foreign = source.is_some_and(|source| {
            !self.listed.contains_key(&self.store.recorded_name(&source)) && is_from_elsewhere(source)
        });
        self.opened_at.filter(|_| is_open).or(is_foreign.then(|| header.created()))
    }

    /// That of a file which this sync is the first to import.
    pub fn tie(&self) -> Tie {
        Tie::Follows { machine: self.machine.cloned(), checked: None }
    }

    /// Whether a record's session is to share the fate of that file on this machine.
    fn follows(&self, record: &SourceRecord) -> bool {
        let listed = || self.listed.get(&record.file);
        match &record.cursor.tie {
            Tie::Follows { machine, .. } if machine.as_ref() == self.machine => true,
            tie @ Tie::Follows { .. } => listed().is_some() && tie.is_checked_at(FileStamp::default()),
            Tie::Kept { file } => listed().is_some_and(|stamp| stamp != file),
            Tie::Loose => listed().is_some() || self.was_in_a_folder(&self.store.path_of(record)),
        }
    }

    /// On a server it may be another machine's file. pi deletes a file, but not its project's folder.
    fn was_in_a_folder(&self, file: &Path) -> bool {
        self.folders.iter().any(|folder| file.starts_with(folder))
            && (self.machine.is_none() || file.parent().is_some_and(Path::exists))
    }

    /// Comes before a changed file is imported, which would mix its new entries with those that it has lost. Returns
    /// whether a session was set aside.
    pub fn review_if_rewritten(&self, file: &SourceFile, outlines: &[Outline]) -> Result<bool> {
        let mut is_fresh = false;
        for Source { record, session } in self.store.sources(SourceQuery::File(&file.recorded))? {
            let has_only_grown = outlines.iter().any(|outline| {
                outline.header.id == record.origin
                    && outline.digest(record.cursor.records) == Some(record.cursor.digest)
            });
            if let Some(session) = session.filter(|_| !has_only_grown && self.follows(&record)) {
                is_fresh |= self.review(&session)?;
            }
        }
        Ok(is_fresh)
    }

    pub fn sources(&self) -> Result<Vec<Source>> {
        match &self.open_file {
            _ if !self.folders.is_empty() => self.store.sources(SourceQuery::Below("")),
            Some(file) => self.store.sources(SourceQuery::File(file)),
            None => Ok(Vec::new()),
        }
    }

    /// Those that an earlier sync met, in a folder that this one was not told of.
    pub fn files_elsewhere(&self, sources: &[Source]) -> Vec<Named> {
        let is_elsewhere = |Source { record, session }: &&Source| {
            session.is_some()
                && !self.listed.contains_key(&record.file)
                && self.open_file.as_ref() != Some(&record.file)
                && self.follows(record)
        };
        let named = |source: &Source| {
            Some((source.record.file.clone(), found_at(self.store.path_of(&source.record))?))
        };
        let mut found: Vec<Named> = sources.iter().filter(is_elsewhere).filter_map(named).collect();
        found.dedup_by(|left, right| left.0 == right.0);
        found
    }

    pub fn review_all_due(&self, sources: &[Source]) -> Result<()> {
        let stamp = |record: &SourceRecord| {
            let listed = self.listed.get(&record.file).copied();
            listed.or_else(|| stamp_of(&self.store.path_of(record))).unwrap_or_default()
        };
        let mut reviewed = BTreeSet::new();
        for Source { record, session } in sources {
            let is_due = || self.follows(record) && !record.cursor.tie.is_checked_at(stamp(record));
            let Some(session) = session.as_ref().filter(|session| is_due() && reviewed.insert(session.key))
            else {
                continue;
            };
            abort::check()?;
            match self.remove_displaced(session, &record.origin).and_then(|()| self.review(session)) {
                // Another process has changed the session. If it has not reviewed it too, the next sync does.
                Err(error)
                    if matches!(
                        error.kind(),
                        ErrorKind::Conflict | ErrorKind::NotFound | ErrorKind::AlreadyExists
                    ) => {}
                outcome => _ = outcome?,
            }
        }
        Ok(())
    }

    fn remove_displaced(&self, session: &SessionRef, origin: &Text) -> Result<()> {
        let ids = unless_damaged(review::remove_displaced(self.store, session, origin))?;
        self.removed.borrow_mut().extend(ids.unwrap_or_default());
        Ok(())
    }

    /// Returns whether the session was set aside.
    fn review(&self, session: &SessionRef) -> Result<bool> {
        match review::review(self.store, session, &self.tie(), |record| self.follows(record))? {
            Verdict::Stands => Ok(false),
            Verdict::Removed => {
                self.removed.borrow_mut().push(session.id.clone());
                Ok(false)
            }
            Verdict::SetAside { id, files } => {
                self.removed.borrow_mut().push(id);
                self.orphans.borrow_mut().extend(files);
                Ok(true)
            }
        }
    }
}

pub(super) fn found_at(path: PathBuf) -> Option<Found> {
    Some(Found { stamp: stamp_of(&path)?, real: None, path })
}

/// With links resolved, also if the folder itself has gone.
fn real_folder(folder: &Path) -> Result<PathBuf> {
    match folder.parent().zip(folder.file_name()).filter(|_| !folder.exists()) {
        Some((parent, name)) => Ok(real_folder(parent)?.join(name)),
        None => files::canonical(folder),
    }
}
