//! The project that a path of this machine belongs to: its Git repository, with that one's sub-folders and worktrees.

use std::fs;
use std::path::{Path, PathBuf};

use crate::base::Text;

#[derive(PartialEq, Eq)]
pub(super) struct Location {
    /// The repository's main folder. Outside of one, a path is a project by itself.
    pub project: PathBuf,
    /// The path from the top of its worktree.
    pub rest: PathBuf,
}

impl Location {
    /// None for a relative path. One that is gone counts for the repository around it.
    pub fn of(path: &Path) -> Option<Self> {
        let resolved =
            |there: &Path| Some(dunce::canonicalize(there).ok()?.join(path.strip_prefix(there).ok()?));
        let real: PathBuf =
            path.is_absolute().then(|| path.ancestors().find_map(resolved))??.components().collect();
        // A home folder is often a repository of settings, and holds every other project.
        let home = std::env::home_dir().and_then(|home| dunce::canonicalize(home).ok());
        let is_too_wide = |folder: &Path| Some(folder) == home.as_deref() || folder.parent().is_none();
        let mut folders = real.ancestors().take_while(|folder| !is_too_wide(folder));
        let top = folders.find(|folder| folder.join(".git").exists()).unwrap_or(&real);
        let main = main_folder(top).filter(|main| !is_too_wide(main));
        Some(Self {
            project: main.unwrap_or_else(|| top.to_owned()),
            rest: real.strip_prefix(top).ok()?.to_owned(),
        })
    }
}

/// What a report calls the project of a session's directory.
pub(super) fn name_of(cwd: &Text) -> Text {
    Location::of(Path::new(&*cwd.to_string_lossy()))
        .map_or_else(|| cwd.clone(), |found| Text::from(&*found.project.to_string_lossy()))
}

/// For a linked worktree. The repository must name it in turn, so that no folder can declare itself part of another project.
fn main_folder(worktree: &Path) -> Option<PathBuf> {
    let follow = |folder: &Path, file: &str, prefix: &str| {
        let text = fs::read_to_string(Some(folder.join(file)).filter(|file| file.is_file())?).ok()?;
        dunce::canonicalize(folder.join(text.strip_prefix(prefix)?.trim())).ok()
    };
    let record = follow(worktree, ".git", "gitdir:")?;
    (follow(&record, "gitdir", "")? == worktree.join(".git")).then_some(())?;
    let repository = record.parent().filter(|folder| folder.ends_with("worktrees"))?.parent()?;
    Some(repository.parent().filter(|_| repository.ends_with(".git")).unwrap_or(repository).to_owned())
}
