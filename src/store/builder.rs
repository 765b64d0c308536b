//! Builds a new session from the entries of other sessions or of a file, and derives its state on the way.

use std::collections::HashSet;
use std::ops::Range;
use std::sync::Arc;

use super::session::Session;
use super::store_handle::Store;
use crate::base::Result;
use crate::engine::{Belongings, Draft, Engine, Publication, SessionKey};
use crate::model::{CompressedUnreadable, Entry, Node, Replay, Seq};

pub(super) struct Builder {
    engine: Arc<dyn Engine>,
    draft: Box<dyn Draft>,
    replay: Replay,
    sources: HashSet<SessionKey>,
}

impl Builder {
    pub fn begin(store: &Store) -> Result<Self> {
        let draft = store.ask(<dyn Engine>::begin_draft)?;
        Ok(Self {
            engine: Arc::clone(&store.engine),
            draft,
            replay: Replay::default(),
            sources: HashSet::new(),
        })
    }

    pub fn copy(&mut self, entry: &Entry) -> Result<()> {
        self.replay.push(entry)?;
        self.draft.copy(entry)
    }

    /// Adds an entry of `source`, which is in the same storage, without storing it again.
    pub fn share(&mut self, source: &Session, (seq, entry): &Node) -> Result<()> {
        self.replay.push(entry)?;
        self.share_range(source, *seq..seq + 1)
    }

    /// Gives an empty builder every entry of `source`, which is in the same storage, without reading any.
    pub fn share_all(&mut self, source: &Session) -> Result<()> {
        self.replay.derived = source.read(|snapshot| snapshot.derived())?;
        self.share_range(source, 0..self.replay.derived.state.count)
    }

    fn share_range(&mut self, source: &Session, entries: Range<Seq>) -> Result<()> {
        self.draft.share(&source.record.reference(), entries)?;
        if self.sources.insert(source.record.key) { source.require_no_loss() } else { Ok(()) }
    }

    pub fn keep_unreadable(&mut self, line: u32, bytes: &[u8]) -> Result<()> {
        self.draft.keep_unreadable(CompressedUnreadable::new(line, bytes)?)
    }

    pub fn restore(&mut self, unreadable: Vec<CompressedUnreadable>, belongings: Belongings) -> Result<()> {
        self.draft.attach(belongings);
        unreadable.into_iter().try_for_each(|piece| self.draft.keep_unreadable(piece))
    }

    pub fn publish(self, publication: &Publication) -> Result<Session> {
        let Self { engine, draft, replay, .. } = self;
        Ok(Session::new(&engine, draft.publish(publication, &replay.into_derived())?))
    }
}
