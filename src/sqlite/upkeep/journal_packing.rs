//! Packs a journal: moves its transitions, and the records that can no longer change, into blocks.

use super::effort::Effort;
use crate::base::{Result, abort, unless_damaged};
use crate::engine::SessionKey;
use crate::model::{CallRef, Entry, Message, RecordKey, Transition, Tree};
use crate::sqlite::connection::{Database, Transaction};
use crate::sqlite::encoding::{Pos, int, whole};
use crate::sqlite::snapshot::SqliteSnapshot;
use crate::sqlite::tables::{BLOCK_BYTES, Head, JournalBlock, JournalRows, SessionRow, rewrites};

/// Reading one record unpacks this many transitions at most.
const BLOCK_LENGTH: i64 = 512;
/// Fewer are not worth a block.
const MIN_LENGTH: i64 = 16;
/// How far after a response the results of its calls are looked for.
const MAX_RESULTS: u32 = 64;

pub(super) fn pack(database: &Database, session: SessionKey, effort: Effort) -> Result<()> {
    let wait = effort.wait();
    let read = |tx: &Transaction| {
        Ok(next_block(database, tx, session, effort)?.zip(Some(rewrites::count(tx, session)?)))
    };
    while let Some((block, seen)) = database.read(wait, read)? {
        abort::check()?;
        let encoded = block.encode()?;
        database.write(wait, |tx| {
            let is_current = rewrites::count(tx, session)? == seen;
            if is_current { JournalRows { tx, session }.replace_with(&block, &encoded) } else { Ok(()) }
        })?;
    }
    Ok(())
}

/// The sessions that have transitions outside blocks.
pub(super) fn loose_journals(tx: &Transaction) -> Result<Vec<SessionKey>> {
    tx.column("SELECT pos >> 32 FROM transitions GROUP BY 1 HAVING count(*) >= ?1", [MIN_LENGTH])
}

fn next_block(
    database: &Database,
    tx: &Transaction,
    session: SessionKey,
    effort: Effort,
) -> Result<Option<JournalBlock>> {
    const EDGES: &str = "SELECT (SELECT min(pos) FROM transitions WHERE pos >= ?1 AND pos < ?2),
                                (SELECT max(pos) FROM transitions WHERE pos >= ?1 AND pos < ?2)";
    let edges =
        tx.row(EDGES, [whole(session).start, whole(session).end], |row| Ok((row.get(0)?, row.get(1)?)))?;
    let Some((Some::<Pos>(first), Some::<Pos>(last))) = edges else { return Ok(None) };
    // A live session keeps its latest loose: they are read often, and their results may have no entry yet.
    let enough = if effort == Effort::Live { 2 * BLOCK_LENGTH } else { MIN_LENGTH };
    let Some(row) = SessionRow::by_key(tx, session)?.filter(|_| last - first + 1 >= enough) else {
        return Ok(None);
    };
    let map = row.entry_map(tx)?;
    let mut tree = SqliteSnapshot::new(tx, &database.owners, &map, Head::load(tx, &row.record.reference())?);
    let (rows, mut block, mut bytes) = (JournalRows { tx, session }, JournalBlock::starting_at(first), 0);
    while block.end() < first + BLOCK_LENGTH
        && bytes < int(4 * BLOCK_BYTES)
        && let Some(stored) = rows.loose_transition(block.end())?
    {
        let (key, answer) = match &stored.transition {
            Transition::FinishTurn { turn_id } => (Some(RecordKey::Turn(turn_id.clone())), None),
            Transition::FinishTool { call, result } => {
                bytes += int(result.as_str().len());
                let answer = unless_damaged(answer_to(&mut tree, call))?.flatten();
                (
                    Some(RecordKey::Call(call.clone())),
                    answer.map(|(seq, entry)| (map.range_at(seq).pos, entry)),
                )
            }
            Transition::Checkpoint { checkpoint, .. } => {
                bytes += checkpoint.data.as_ref().map_or(0, |data| int(data.as_str().len()));
                (None, None)
            }
            _ => (None, None),
        };
        let settled = key.map(|key| rows.left_by(block.end(), key)).transpose()?.flatten();
        block.push(stored, settled, answer)?;
    }
    Ok(Some(block))
}

/// The `toolResult` entry of a call, among those that were appended after its response and before the next.
fn answer_to(tree: &mut SqliteSnapshot, call: &CallRef) -> Result<Option<(u32, Entry)>> {
    let Some((response, _)) = call.entry_id.as_ref().map(|id| tree.find(id)).transpose()?.flatten() else {
        return Ok(None);
    };
    for seq in response + 1..tree.head.state.count.min(response.saturating_add(MAX_RESULTS)) {
        let entry = tree.at(seq)?;
        match Message::of(&entry) {
            Some(message) if message.answered_call().as_ref() == Some(&call.call_id) => {
                return Ok(Some((seq, entry)));
            }
            Some(message) if message.has_role("assistant") => break,
            _ => {}
        }
    }
    Ok(None)
}
