//! Finding session files.

use std::collections::{HashSet, VecDeque};
use std::ffi::OsString;
use std::fs::{self, DirEntry};
use std::io;
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use crate::base::{Error, FileStamp, Result, Text, abort, files};

type Unlisted = (PathBuf, Error);

/// A file, with what finding it has told anyway.
pub(crate) struct Found {
    pub path: PathBuf,
    /// With links resolved. None if the file is itself a link, or was named on its own.
    pub real: Option<PathBuf>,
    pub stamp: FileStamp,
}

/// `root` if it is a file, else the files below it that have `.jsonl` in their names, and the places that could
/// not be listed. Each real folder is visited once, however many links lead to it.
///
/// pi starts a file's name with its time, so in the order of names a parent comes before its forks.
pub(crate) fn files_under(root: &Path) -> Result<(Vec<Found>, Vec<Unlisted>)> {
    let metadata = fs::metadata(root).map_err(|error| Error::io("read", root, &error))?;
    if !metadata.is_dir() {
        return Ok((
            vec![Found { path: root.to_owned(), real: None, stamp: FileStamp::from(&metadata) }],
            Vec::new(),
        ));
    }
    let mut walk = Walk { pending: VecDeque::from([root.to_owned()]), ..Walk::default() };
    while let Some(folder) = walk.pending.pop_front() {
        if let Err(error) = walk.list(&folder) {
            walk.note_failure(folder, &error);
        }
        abort::check()?;
    }
    walk.found.sort_unstable_by(|(left_name, left), (right_name, right)| {
        (left_name, &left.path).cmp(&(right_name, &right.path))
    });
    Ok((walk.found.into_iter().map(|(_, found)| found).collect(), walk.unlisted))
}

#[derive(Default)]
struct Walk {
    pending: VecDeque<PathBuf>,
    visited: HashSet<PathBuf>,
    /// Each with its name.
    found: Vec<(OsString, Found)>,
    unlisted: Vec<Unlisted>,
}

impl Walk {
    fn list(&mut self, folder: &Path) -> io::Result<()> {
        let real_folder = dunce::canonicalize(folder)?;
        if !self.visited.insert(real_folder.clone()) {
            return Ok(());
        }
        for item in fs::read_dir(folder)?.take_while(|_| !abort::is_requested()) {
            let item = item?;
            // Emacs marks a file that is being edited with a link that leads nowhere.
            if let Err(error) = self.take(&item, &real_folder)
                && !item.file_name().as_encoded_bytes().starts_with(b".#")
            {
                self.note_failure(item.path(), &error);
            }
        }
        Ok(())
    }

    fn take(&mut self, item: &DirEntry, real_folder: &Path) -> io::Result<()> {
        let (path, name, is_link) = (item.path(), item.file_name(), item.file_type()?.is_symlink());
        let target = if is_link { path.metadata() } else { item.metadata() }?;
        // Links are followed last, so that a folder which can be reached without one is known by its own name.
        if target.is_dir() && is_link {
            self.pending.push_back(path);
        } else if target.is_dir() {
            self.pending.push_front(path);
        } else if target.is_file() && name_when_live(Path::new(&name)).is_some() {
            let real = (!is_link).then(|| real_folder.join(&name));
            self.found.push((name, Found { path, real, stamp: FileStamp::from(&target) }));
        }
        Ok(())
    }

    fn note_failure(&mut self, place: PathBuf, error: &io::Error) {
        let error = Error::io("read", &place, error);
        self.unlisted.push((place, error));
    }
}

/// The files that the harness's repo lists: those in the folders directly under `root`. It goes into a
/// linked folder only when it is asked for one `cwd`.
pub(crate) fn files_in_repo(root: &Path, follows_links: bool) -> impl Iterator<Item = PathBuf> {
    paths_in_repo(root, follows_links).filter(|path| is_session_file(path))
}

/// The files in a repo that are named for the session `id`.
pub(crate) fn files_named_for(root: &Path, id: &Text) -> impl Iterator<Item = PathBuf> {
    let is_named = |file: &PathBuf| {
        file.file_name().and_then(|name| id_in_name(name.to_str()?)) == Some(&id.to_string_lossy())
    };
    paths_in_repo(root, true).filter(is_named).filter(|path| is_session_file(path))
}

fn paths_in_repo(root: &Path, follows_links: bool) -> impl Iterator<Item = PathBuf> {
    let walk = WalkDir::new(root).follow_links(follows_links).min_depth(2).max_depth(2);
    walk.into_iter().flatten().map(|item| item.path().to_owned())
}

fn is_session_file(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("jsonl")) && path.is_file()
}

/// What a `parentSession` and the file it means have in common. pi's own file names hold a time and an
/// id, so they still match after the folder has moved, even to another system.
pub(crate) fn alias(path: &str) -> String {
    let name = path.rsplit(['/', '\\']).next().unwrap_or(path);
    if let Some(name) = name_when_live(Path::new(name)).filter(|name| id_in_name(name).is_some()) {
        return name;
    }
    files::canonical(Path::new(path))
        .map_or_else(|_| path.to_owned(), |path| path.to_string_lossy().into_owned())
}

/// A file's name without what archiving has added: `s.jsonl` for `s.jsonl.gz` or `s.jsonl.reset.2026-03-01`.
pub(super) fn name_when_live(path: &Path) -> Option<String> {
    let name = path.file_name()?.to_string_lossy();
    let end = name.to_ascii_lowercase().rfind(".jsonl")? + ".jsonl".len();
    (!name[end..].starts_with(char::is_alphanumeric)).then(|| name[..end].to_owned())
}

/// Whether a file is a copy that pi does not list, such as `s.jsonl.bak`. One that is only compressed is none.
pub(crate) fn is_backup(path: &Path) -> bool {
    let name = path.as_os_str().as_encoded_bytes();
    let is_current =
        [".jsonl", ".jsonl.gz", ".jsonl.zst"].iter().any(|ending| name.ends_with(ending.as_bytes()));
    !is_current && name_when_live(path).is_some_and(|live| !path.ends_with(live))
}

/// The id in a name such as `2026-03-02T09-00-00-000Z_<id>.jsonl`.
pub(super) fn id_in_name(name: &str) -> Option<&str> {
    let (time, id) = name.strip_suffix(".jsonl")?.split_once("Z_")?;
    (time.starts_with(|first: char| first.is_ascii_digit()) && !id.is_empty()).then_some(id)
}
