//! Builds a new session from the entries of other sessions or of a file, and derives its state on the way.

use std::collections::{HashMap, hash_map};
use std::ops::Range;
use std::sync::Arc;

use super::session::Session;
use super::store_handle::Store;
use crate::base::Result;
use crate::engine::{Draft, Engine, EntryMap, Publication, SessionKey, SharedRange};
use crate::model::{CompressedUnreadable, Entry, Node, Replay, Seq};

pub(super) struct Builder {
    engine: Arc<dyn Engine>,
    draft: Box<dyn Draft>,
    replay: Replay,
    /// Where the entries are of each session that it shares from.
    sources: HashMap<SessionKey, EntryMap>,
    shared: Vec<SharedRange>,
}

impl Builder {
    pub fn begin(store: &Store) -> Result<Self> {
        let draft = store.ask(<dyn Engine>::begin_draft)?;
        Ok(Self {
            engine: Arc::clone(&store.engine),
            draft,
            replay: Replay::default(),
            sources: HashMap::new(),
            shared: Vec::new(),
        })
    }

    pub fn copy(&mut self, entry: &Entry) -> Result<()> {
        self.draft.copy(self.replay.push(entry)?, entry)
    }

    /// Adds an entry of `source`, which is in the same storage, without storing it again.
    pub fn share(&mut self, source: &Session, (seq, entry): &Node) -> Result<()> {
        let own = self.replay.push(entry)?;
        self.share_range(own, source, *seq..seq + 1)
    }

    /// Gives an empty builder every entry of `source`, which is in the same storage, without reading any.
    pub fn share_all(&mut self, source: &Session) -> Result<()> {
        self.replay.derived = source.read(|snapshot| snapshot.derived())?;
        self.share_range(0, source, 0..self.replay.derived.state.count)
    }

    /// Its entries from `seq` on are these of `source`.
    fn share_range(&mut self, seq: Seq, source: &Session, entries: Range<Seq>) -> Result<()> {
        let map = match self.sources.entry(source.record.key) {
            hash_map::Entry::Occupied(known) => known.into_mut(),
            hash_map::Entry::Vacant(unknown) => {
                let map = self.draft.borrow_from(&source.record.reference(), source.edition())?;
                source.require_no_loss()?;
                unknown.insert(map)
            }
        };
        for range in map.ranges(entries.clone()) {
            SharedRange { seq: seq + (range.seq - entries.start), ..range }.add_to(&mut self.shared);
        }
        Ok(())
    }

    pub fn keep_unreadable(&mut self, line: u32, bytes: &[u8]) -> Result<()> {
        self.draft.keep_unreadable(CompressedUnreadable::new(line, bytes)?)
    }

    pub fn restore(&mut self, unreadable: Vec<CompressedUnreadable>) -> Result<()> {
        unreadable.into_iter().try_for_each(|piece| self.draft.keep_unreadable(piece))
    }

    pub fn publish(self, publication: &Publication) -> Result<Session> {
        let Self { engine, draft, replay, shared, .. } = self;
        Ok(Session::new(&engine, draft.publish(publication, &replay.into_derived(), &shared)?))
    }
}
