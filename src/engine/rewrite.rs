//! Changing what is stored, which only a redaction does.

use super::position::Pos;
use super::record::SessionRef;
use super::sharing::EntryMap;
use super::survey::Survey;
use crate::base::{Result, Text};
use crate::model::{Edition, Entry, Profile, Redaction, State};

/// Decides what to rewrite. As in a write, it may be called again.
pub(crate) type PlanRewrite<'a> = &'a mut dyn FnMut(&dyn Survey) -> Result<Rewrite>;

/// Entries, and every session that has one of them before or after.
#[derive(Default)]
pub(crate) struct Rewrite {
    /// In rising order.
    pub entries: Vec<Rewritten>,
    pub sessions: Vec<RewrittenSession>,
}

/// It takes the place of the entry at `pos`, or of one that its session has shared until now.
pub(crate) struct Rewritten {
    pub pos: Pos,
    pub entry: Entry,
    /// What the search index is to have of it, if that has come so far.
    pub document: Option<(String, Profile)>,
    /// Whether its spend has moved elsewhere, so that a cached tally of it is wrong.
    pub drops_tally: bool,
}

pub(crate) struct RewrittenSession {
    pub session: SessionRef,
    /// The edition that `state` follows. The count is the same.
    pub former_edition: Edition,
    pub state: State,
    pub labels: Vec<(Text, Option<Text>)>,
    /// Where its entries are from now on, if it shares fewer.
    pub map: Option<EntryMap>,
    /// Each of those that it no longer shares: where it was, and where it is.
    pub moves: Vec<(Pos, Pos)>,
}

pub(crate) trait Rewriting {
    /// Stores a rewrite in one atomic step, provided that its sessions are still as `plan` saw them, and no other has come to share an entry
    /// that it replaces. No cache, draft or work in the background brings an old form back. That may stay in the engine's files until
    /// [`Catalog::collect`](super::Catalog::collect).
    fn rewrite(&self, plan: PlanRewrite) -> Result<()>;

    /// Remembers redactions under these ids, of sessions or in their files. Saving one again changes nothing.
    fn save_redactions(&self, ids: &[Text], redactions: &[Redaction]) -> Result<()>;

    /// Those that were saved under any of the ids, each once. Damaged ones are left out.
    fn redactions(&self, ids: &[Text]) -> Result<Vec<Redaction>>;
}
