//! A file whose first pass is done.

use std::cell::OnceCell;

use super::sources::SourceFile;
use crate::base::Result;
use crate::jsonl::{Outline, Plan};
use crate::model::Contents;

pub(super) struct Reading<'a> {
    pub file: &'a SourceFile,
    pub plan: &'a Plan,
    pub outlines: Vec<Outline>,
    contents: OnceCell<Vec<Contents>>,
}

impl<'a> Reading<'a> {
    pub fn new(file: &'a SourceFile, plan: &'a Plan, outlines: Vec<Outline>) -> Self {
        Self { file, plan, outlines, contents: OnceCell::new() }
    }

    /// This takes another pass over the file, which a new file or one that has only grown does not need.
    pub fn contents(&self, session: usize) -> Result<&Contents> {
        if let Some(known) = self.contents.get() {
            return Ok(&known[session]);
        }
        let contents = self.plan.contents(&self.outlines)?;
        Ok(&self.contents.get_or_init(|| contents)[session])
    }
}
