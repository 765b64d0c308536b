//! A session's entries within one transaction.

use std::ops::Range;
use std::rc::Rc;

use super::chunks::{self, ANY_KIND, Chunk, PAGE_BYTES};
use super::derived;
use super::head::{Head, id_hash};
use super::layout::Layout;
use super::position::{Pos, int, pos, seq_of};
use super::tx::Tx;
use crate::entry::Seq;
use crate::settings::Mark;
use crate::tree::{Node, Tree};
use crate::{Entry, ErrorKind, Result, Settings, Text};

pub(super) struct View<'t> {
    pub tx: &'t Tx<'t>,
    pub layout: &'t Layout,
    pub head: Head,
    chunk: Option<Rc<Chunk>>,
}

impl<'t> View<'t> {
    pub fn new(tx: &'t Tx<'t>, layout: &'t Layout, head: Head) -> Self {
        Self { tx, layout, head, chunk: None }
    }

    /// Like [`Tree::find`], without reading the last entry just to learn its place.
    pub fn seq_of(&mut self, id: &Text) -> Result<Option<Seq>> {
        if self.head.state.last_id.as_ref() == Some(id) {
            return Ok(self.head.state.count.checked_sub(1));
        }
        Ok(self.find(id)?.map(|(seq, _)| seq))
    }

    pub fn mark_of(&mut self, id: &Text) -> Result<Option<Mark>> {
        match self.seq_of(id)? {
            Some(seq) if seq + 1 == self.head.state.count => Ok(Some(self.head.state.last_mark.clone())),
            seq => seq.map(|seq| derived::mark_at(self.tx, self.layout.key, seq)).transpose(),
        }
    }

    pub fn settings(&mut self, id: &Text) -> Result<Settings> {
        self.mark_of(id)?
            .ok_or_else(|| ErrorKind::NotFound.missing_entry(id))?
            .resolve(|gap| self.mark_of(gap))
    }

    /// The first page of `range`, or its entries of one type. Shortens `range` by as much.
    pub fn next_page(&self, range: &mut Range<Seq>, kind: Option<&Text>) -> Result<Vec<Entry>> {
        let (mut page, mut bytes) = (Vec::new(), 0);
        while range.start < range.end && bytes < int(PAGE_BYTES) {
            let run = self.layout.run_at(range.start);
            let chunk = Chunk::holding(self.tx, run.pos, kind.map_or(ANY_KIND, chunks::kind_bit))?;
            let chunk = chunk.ok_or_else(|| chunks::damaged(run.pos))?;
            let length =
                seq_of(chunk.frame.range().end - run.pos).min(run.length).min(range.end - range.start).max(1);
            if !chunk.is_empty() {
                for pos in run.pos..run.pos + Pos::from(length) {
                    page.extend(
                        Some(chunk.entry(pos)?).filter(|entry| kind.is_none_or(|kind| entry.kind() == kind)),
                    );
                }
                bytes += chunk.frame.size;
            }
            range.start += length;
        }
        Ok(page)
    }

    /// Where an entry with this id may be.
    pub fn candidates(&self, id: &Text) -> Result<Vec<Seq>> {
        let hash = id_hash(id);
        let mut seqs: Vec<Seq> =
            self.head.recent().filter(|(recent, _)| *recent == hash).map(|(_, seq)| seq).collect();
        for &log in &self.layout.logs {
            let found =
                self.tx.column("SELECT seq FROM entry_ids WHERE log = ?1 AND hash = ?2", (log, hash))?;
            seqs.extend(found.into_iter().filter_map(|seq| self.layout.seq_at(pos(log, seq))));
        }
        Ok(seqs)
    }
}

impl Tree for View<'_> {
    fn at(&mut self, seq: Seq) -> Result<Entry> {
        let pos = self.layout.run_at(seq).pos;
        let chunk = match self.chunk.take().filter(|chunk| chunk.frame.range().contains(&pos)) {
            Some(chunk) => chunk,
            None => Chunk::holding(self.tx, pos, ANY_KIND)?.ok_or_else(|| chunks::damaged(pos))?,
        };
        self.chunk.insert(chunk).entry(pos)
    }

    fn find(&mut self, id: &Text) -> Result<Option<Node>> {
        for seq in self.candidates(id)? {
            let entry = self.at(seq)?;
            if entry.id() == id {
                return Ok(Some((seq, entry)));
            }
        }
        Ok(None)
    }
}
