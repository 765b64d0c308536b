//! The directories that a `cwd` option stands for.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use super::project::Location;
use super::store_handle::Store;
use crate::base::{Result, Text};
use crate::engine::Engine;

pub(super) struct Folder<'a> {
    name: &'a Text,
    same_project: bool,
    /// What the directories that match have in common. None if only its name is to match.
    real: Option<PathBuf>,
    verdicts: HashMap<Text, bool>,
}

impl<'a> Folder<'a> {
    pub fn new(name: &'a Text, follow_links: bool, same_project: bool) -> Self {
        let real = (follow_links || same_project).then(|| real_path(name, same_project)).flatten();
        Self { name, same_project, real, verdicts: HashMap::new() }
    }

    pub fn is(&mut self, cwd: &Text) -> bool {
        let Some(real) = self.real.as_ref().filter(|_| cwd != self.name) else { return cwd == self.name };
        *self
            .verdicts
            .entry(cwd.clone())
            .or_insert_with(|| real_path(cwd, self.same_project).as_ref() == Some(real))
    }
}

impl Store {
    /// Those of them that have sessions.
    pub(super) fn names_of_folder(&self, mut folder: Folder) -> Result<Vec<Text>> {
        if folder.real.is_none() {
            return Ok(vec![folder.name.clone()]);
        }
        let mut names = self.ask(<dyn Engine>::directories)?;
        names.retain(|name| folder.is(name));
        Ok(names)
    }
}

fn real_path(name: &Text, of_project: bool) -> Option<PathBuf> {
    let name = name.to_string_lossy();
    let path = Some(Path::new(&*name)).filter(|path| path.is_absolute())?;
    if of_project { Some(Location::of(path)?.project) } else { dunce::canonicalize(path).ok() }
}
