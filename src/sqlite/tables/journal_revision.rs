//! Changes what a journal has stored, in its rows or its blocks.

use std::collections::BTreeMap;

use super::journal::{JournalRows, columns};
use super::journal_blocks::{JournalBlock, damaged};
use crate::base::Result;
use crate::model::{Record, StoredTransition, ToolCall};
use crate::sqlite::encoding::{Checksummed, Pos, whole};

impl JournalRows<'_> {
    pub fn revise(&self, transitions: &[(Pos, StoredTransition)], records: &[Record]) -> Result<()> {
        const SET_TAG: &str =
            "UPDATE records SET tag = ?5 WHERE session = ?1 AND kind = ?2 AND id = ?3 AND scope = ?4";
        const SET_RECORD: &str =
            "UPDATE records SET record = ?5 WHERE session = ?1 AND kind = ?2 AND id = ?3 AND scope = ?4";
        let mut blocks = Vec::new();
        for (pos, stored) in transitions {
            let row = (pos, Checksummed::compressed(stored, *pos)?);
            if self.tx.run("UPDATE transitions SET transition = ?2 WHERE pos = ?1", row)? == 0 {
                self.block_among(&mut blocks, *pos)?.replace_transition(*pos, stored.clone())?;
            }
        }
        for record in records {
            let (kind, id, scope) = columns(record.key());
            let (changed, is_packed) = self.tx.row(
                "SELECT changed, record = '' FROM records WHERE session = ?1 AND kind = ?2 AND id = ?3 AND scope = ?4",
                (self.session, kind, &id, &scope),
                |row| Ok((row.get(0)?, row.get(1)?)),
            )?.ok_or_else(damaged)?;
            if is_packed {
                self.block_among(&mut blocks, changed)?.replace_record(changed, record.without_result())?;
            } else {
                let stored = Checksummed::compressed(&record.without_result(), changed)?;
                self.tx.run(SET_RECORD, (self.session, kind, &id, &scope, stored))?;
            }
            if let Record::Call(ToolCall { operation_id: Some(tag), .. }) = record {
                self.tx.run(SET_TAG, (self.session, kind, id, scope, tag))?;
            }
        }
        blocks.iter().try_for_each(|block| self.save_block(block))
    }

    /// Has the results that are read from entries follow those to new positions.
    pub fn follow(&self, moves: &BTreeMap<Pos, Pos>) -> Result<()> {
        let mut from = whole(self.session).start;
        while let Some(mut block) = self.block_from(from)? {
            if block.follow(moves) {
                self.save_block(&block)?;
            }
            from = block.end().max(from + 1);
        }
        Ok(())
    }

    /// The block with the transition at `pos`, which is loaded into `blocks` unless it is there.
    fn block_among<'b>(&self, blocks: &'b mut Vec<JournalBlock>, pos: Pos) -> Result<&'b mut JournalBlock> {
        let has_it = |block: &JournalBlock| (block.first..block.end()).contains(&pos);
        if !blocks.iter().any(has_it) {
            blocks.extend(self.block_from(pos)?);
        }
        blocks.iter_mut().find(|block| has_it(block)).ok_or_else(damaged)
    }

    fn save_block(&self, block: &JournalBlock) -> Result<()> {
        self.tx
            .run("UPDATE journal_blocks SET block = ?2 WHERE pos = ?1", (block.end() - 1, block.encode()?))
            .map(drop)
    }
}
