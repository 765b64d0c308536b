//! A session's [`EntryMap`], whose shared ranges are in the table `loans`.

use std::ops::Range;

use super::chunks;
use super::chunks::{ANY_KIND, Chunk, PAGE_BYTES};
use crate::base::{Result, Text};
use crate::engine::{EntryMap, SessionKey, SharedRange};
use crate::model::{Entry, Seq};
use crate::sqlite::connection::Transaction;
use crate::sqlite::encoding::{Pos, checksum, int, seq_of};

impl EntryMap {
    pub fn load(tx: &Transaction, key: SessionKey) -> Result<Self> {
        let mut map = Self::own(key);
        tx.each("SELECT seq, length, pos FROM loans WHERE session = ?1 ORDER BY seq", [key], |row| {
            map.share(SharedRange { seq: row.get(0)?, length: row.get(1)?, pos: row.get(2)? });
            Ok(true)
        })?;
        Ok(map)
    }

    pub fn save(&self, tx: &Transaction) -> Result<()> {
        tx.run("DELETE FROM loans WHERE session = ?1", [self.key])?;
        self.shared.iter().try_for_each(|range| self.save_range(tx, range))
    }

    pub fn save_range(&self, tx: &Transaction, range: &SharedRange) -> Result<()> {
        tx.run("INSERT INTO loans VALUES (?1, ?2, ?3, ?4)", (self.key, range.seq, range.length, range.pos))
            .map(drop)
    }

    /// Kept with the header, so that a damaged range cannot pass another session's entries off as these.
    pub fn checksum(&self) -> u64 {
        let fields = self.shared.iter().flat_map(|range| [range.seq.into(), range.length.into(), range.pos]);
        checksum(&fields.flat_map(i64::to_le_bytes).collect::<Vec<_>>(), 0)
    }

    /// The first page of `range`, or its entries of one type. Shortens `range` by as much.
    pub fn next_page(
        &self,
        tx: &Transaction,
        range: &mut Range<Seq>,
        kind: Option<&Text>,
    ) -> Result<Vec<Entry>> {
        let (mut page, mut bytes) = (Vec::new(), 0);
        while range.start < range.end && bytes < int(PAGE_BYTES) {
            let stored = self.range_at(range.start);
            let chunk = Chunk::holding(tx, stored.pos, kind.map_or(ANY_KIND, chunks::kind_bit))?;
            let chunk = chunk.ok_or_else(|| chunks::damaged(stored.pos))?;
            let in_chunk = seq_of(chunk.header.range().end - stored.pos);
            let length = in_chunk.min(stored.length).min(range.end - range.start).max(1);
            if !chunk.is_empty() {
                for pos in stored.pos..stored.pos + Pos::from(length) {
                    let entry = chunk.entry(pos)?;
                    if kind.is_none_or(|kind| entry.kind() == kind) {
                        page.push(entry);
                    }
                }
                bytes += chunk.header.size;
            }
            range.start += length;
        }
        Ok(page)
    }
}
