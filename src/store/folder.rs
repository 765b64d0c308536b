//! A project's folder, which symbolic links give several names.

use std::collections::HashMap;
use std::fs;
use std::path::PathBuf;

use super::store_handle::Store;
use crate::base::{Result, Text};
use crate::engine::Engine;

pub(super) struct Folder<'a> {
    name: &'a Text,
    /// None if only its name is to match.
    real: Option<PathBuf>,
    verdicts: HashMap<Text, bool>,
}

impl<'a> Folder<'a> {
    pub fn new(name: &'a Text, follow_links: bool) -> Self {
        Self { name, real: follow_links.then(|| real_path(name)).flatten(), verdicts: HashMap::new() }
    }

    pub fn is(&mut self, cwd: &Text) -> bool {
        let Some(real) = self.real.as_ref().filter(|_| cwd != self.name) else { return cwd == self.name };
        *self.verdicts.entry(cwd.clone()).or_insert_with(|| real_path(cwd).as_ref() == Some(real))
    }
}

impl Store {
    /// The directories of sessions that a `cwd` option stands for.
    pub(super) fn names_of_folder(&self, cwd: &Text, follow_links: bool) -> Result<Vec<Text>> {
        let mut folder = Folder::new(cwd, follow_links);
        if folder.real.is_none() {
            return Ok(vec![cwd.clone()]);
        }
        let mut names = self.ask(<dyn Engine>::directories)?;
        names.retain(|name| folder.is(name));
        Ok(names)
    }
}

fn real_path(name: &Text) -> Option<PathBuf> {
    Some(PathBuf::from(&*name.to_string_lossy()))
        .filter(|path| path.is_absolute())
        .and_then(|path| fs::canonicalize(path).ok())
}
