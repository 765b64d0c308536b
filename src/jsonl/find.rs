//! Finding session files.

use std::collections::{HashSet, VecDeque};
use std::fs;
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use crate::base::{Error, Result, Text, abort, files};

type Unlisted = (PathBuf, Error);

/// `root` if it is a file, else the files below it that have `.jsonl` in their names, and the places that could not be listed. Each
/// real folder is visited once, however many links lead to it.
///
/// pi starts a file's name with its time, so in the order of names a parent comes before its forks.
pub(crate) fn files_under(root: &Path) -> Result<(Vec<PathBuf>, Vec<Unlisted>)> {
    if !fs::metadata(root).map_err(|error| Error::io("read", root, &error))?.is_dir() {
        return Ok((vec![root.to_owned()], Vec::new()));
    }
    let (mut found, mut unlisted) = (Vec::new(), Vec::new());
    // Links are followed last, so that a folder which can be reached without one is known by its own name.
    let (mut pending, mut visited) = (VecDeque::from([root.to_owned()]), HashSet::new());
    while let Some(folder) = pending.pop_front() {
        let listing = match fs::canonicalize(&folder) {
            Ok(real) if visited.contains(&real) => continue,
            real => real.and_then(|real| {
                visited.insert(real);
                fs::read_dir(&folder)
            }),
        };
        let failed = |place: &Path, error| (place.to_owned(), Error::io("read", place, &error));
        for item in listing.map_err(|error| unlisted.push(failed(&folder, error))).into_iter().flatten() {
            abort::check()?;
            match item.map(|item| (item.path(), item.path().metadata())) {
                Ok((path, Ok(target))) if target.is_dir() && path.is_symlink() => pending.push_back(path),
                Ok((path, Ok(target))) if target.is_dir() => pending.push_front(path),
                Ok((path, Ok(target))) if target.is_file() && name_when_live(&path).is_some() => {
                    found.push(path);
                }
                Ok((_, Ok(_))) => {}
                Ok((path, Err(error))) => unlisted.push(failed(&path, error)),
                Err(error) => unlisted.push(failed(&folder, error)),
            }
        }
    }
    found.sort_by(|left, right| (left.file_name(), left).cmp(&(right.file_name(), right)));
    Ok((found, unlisted))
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

/// The id in a name such as `2026-03-02T09-00-00-000Z_<id>.jsonl`.
pub(super) fn id_in_name(name: &str) -> Option<&str> {
    let (time, id) = name.strip_suffix(".jsonl")?.split_once("Z_")?;
    (time.starts_with(|first: char| first.is_ascii_digit()) && !id.is_empty()).then_some(id)
}
