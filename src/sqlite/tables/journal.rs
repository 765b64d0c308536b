//! A journal's transitions, and the runs, turns and tool calls that result from them.

use std::ops::Range;
use std::rc::Rc;

use rusqlite::Row;

use super::journal_blocks::{JournalBlock, damaged};
use crate::base::{Result, Text, unless_damaged};
use crate::engine::SessionKey;
use crate::model::{
    CallRef, JournalStep, OwnerId, Record, RecordKey, Records, Run, RunStatus, StoredTransition, ToolCall,
    ToolStatus, Transition,
};
use crate::sqlite::connection::Transaction;
use crate::sqlite::encoding::{Checksummed, Pos, whole};

const SELECT: &str = "SELECT changed, record, tag FROM records";

pub(crate) struct JournalRows<'t> {
    pub tx: &'t Transaction<'t>,
    pub session: SessionKey,
}

impl JournalRows<'_> {
    pub fn append(&self, steps: &[JournalStep]) -> Result<()> {
        if steps.is_empty() {
            return Ok(());
        }
        for (pos, step) in (self.end()?.unwrap_or(whole(self.session).start)..).zip(steps) {
            let row = (pos, Checksummed::compressed(&step.stored, pos)?);
            self.tx.run("INSERT INTO transitions VALUES (?1, ?2)", row)?;
            self.save_records(pos, step)?;
        }
        Ok(())
    }

    /// Stores the records of the transition at `pos`. A record's `tag` is what it is looked up by: the owner of
    /// a run that has not ended, or a call's operation id.
    pub fn save_records(&self, pos: Pos, step: &JournalStep) -> Result<()> {
        const SET_TAG: &str = "UPDATE records SET tag = ?5, tagged = ?6 WHERE session = ?1 AND kind = ?2 AND id = ?3 AND scope = ?4";
        for record in &step.records {
            self.save(record, pos, &step.stored.at)?;
            let tag: Option<Text> = match (&step.stored.transition, record) {
                (transition, _) if transition.started_run().is_some() => {
                    Some(step.stored.owner.unwrap_or_default().to_string().into())
                }
                (transition, Record::Run(_)) if transition.ended_run().is_some() => None,
                (
                    Transition::StartTool { operation_id: Some(id), .. }
                    | Transition::SetOperationId { operation_id: id, .. },
                    _,
                ) => Some(id.clone()),
                _ => continue,
            };
            let (kind, id, scope) = columns(record.key());
            self.tx.run(SET_TAG, (self.session, kind, id, scope, tag, pos))?;
        }
        Ok(())
    }

    fn save(&self, record: &Record, pos: Pos, at: &Text) -> Result<()> {
        const SQL: &str = "INSERT INTO records VALUES (?1, ?2, ?3, ?4, ?5, ?5, NULL, NULL, ?6, ?7, ?8)
                           ON CONFLICT DO UPDATE SET changed = ?5, record = ?6, list = ?7, since = ?8";
        let stored = Checksummed::compressed(&record.without_result(), pos)?;
        let ((kind, id, scope), (list, since)) = (columns(record.key()), record.listing(at).unzip());
        self.tx
            .run(SQL, (self.session, kind, id, scope, pos, stored, list.map(|list| list as i64), since))
            .map(drop)
    }

    /// Puts the open runs and the approvals that an earlier format has stored on their lists.
    pub fn backfill_lists(tx: &Transaction) -> Result<()> {
        const SQL: &str = "SELECT changed, record, session FROM records WHERE kind = 'run' AND tag IS NOT NULL OR kind = 'call' AND record != ''";
        let mut listed = Vec::new();
        tx.each(SQL, [], |row| {
            let (changed, session): (Pos, SessionKey) = (row.get(0)?, row.get(2)?);
            let record: Option<Record> = unless_damaged(row.get::<_, Checksummed>(1)?.open(changed, ""))?;
            listed.extend(
                record
                    .filter(|record| record.listing(&Text::default()).is_some())
                    .map(|record| (session, changed, record)),
            );
            Ok(true)
        })?;
        listed.into_iter().try_for_each(|(session, changed, record)| {
            let rows = JournalRows { tx, session };
            let last = unless_damaged(rows.first_transitions(changed..changed + 1))?
                .and_then(|mut found| found.pop());
            rows.save(&record, changed, &last.map(|(_, stored)| stored.at).unwrap_or_default())
        })
    }

    /// The number after that of its last transition.
    pub fn end(&self) -> Result<Option<Pos>> {
        const SQL: &str = "SELECT 1 + coalesce((SELECT max(pos) FROM transitions WHERE pos >= ?1 AND pos < ?2),
                                               (SELECT max(pos) FROM journal_blocks WHERE pos >= ?1 AND pos < ?2))";
        self.tx.value(SQL, [whole(self.session).start, whole(self.session).end])
    }

    /// The row starts with `changed` and `record`.
    pub fn read(&self, row: &Row) -> Result<Record> {
        self.read_with(row, &mut None)
    }

    /// `last_block` spares a run of reads from unpacking the same block again.
    fn read_with(&self, row: &Row, last_block: &mut Option<Rc<JournalBlock>>) -> Result<Record> {
        let changed = row.get(0)?;
        let mut block = || match last_block
            .clone()
            .filter(|block| (block.first..block.end()).contains(&changed))
        {
            Some(block) => Result::<_>::Ok(block),
            None => Ok(Rc::clone(last_block.insert(Rc::new(self.block_from(changed)?.ok_or_else(damaged)?)))),
        };
        let stored: Checksummed = row.get(1)?;
        let mut record = if stored.is_empty() {
            block()?.record(changed)?
        } else {
            stored.open(changed, "its journal")?
        };
        if let Record::Call(call @ ToolCall { status: ToolStatus::Finished, .. }) = &mut record {
            let finish = match self.loose_transition(changed)? {
                Some(finish) => finish,
                None => block()?.transition(self.tx, changed)?,
            };
            let Transition::FinishTool { result, .. } = finish.transition else { return Err(damaged()) };
            call.result = Some(result);
        }
        Ok(record)
    }

    pub(super) fn block_from(&self, pos: Pos) -> Result<Option<JournalBlock>> {
        JournalBlock::load(self.tx, pos, whole(self.session).end)
    }

    pub fn loose_transition(&self, pos: Pos) -> Result<Option<StoredTransition>> {
        let stored: Option<Checksummed> =
            self.tx.value("SELECT transition FROM transitions WHERE pos = ?1", [pos])?;
        stored.map(|stored| stored.open(pos, "its journal")).transpose()
    }

    /// A record as its row has it, if the transition at `pos` was the last to change it.
    pub fn left_by(&self, pos: Pos, key: RecordKey) -> Result<Option<Record>> {
        const SQL: &str = "SELECT record FROM records WHERE session = ?1 AND kind = ?2 AND id = ?3 AND scope = ?4 AND changed = ?5";
        let (kind, id, scope) = columns(key);
        let stored: Option<Checksummed> = self.tx.value(SQL, (self.session, kind, id, scope, pos))?;
        stored.map(|stored| stored.open(pos, "its journal")).transpose()
    }

    /// Puts a block in place of its rows, unless another process has packed or deleted any of them meanwhile.
    pub fn replace_with(&self, block: &JournalBlock, encoded: &Checksummed) -> Result<()> {
        // Emptied in place, the rows would leave their pages mostly unused.
        const TAKE: &str =
            "DELETE FROM records WHERE session = ?1 AND kind = ?2 AND id = ?3 AND scope = ?4 AND changed = ?5
                            RETURNING born, tag, tagged";
        const PUT_EMPTY: &str = "INSERT INTO records VALUES (?1, ?2, ?3, ?4, ?6, ?5, ?7, ?8, '', NULL, NULL)";
        let range = [block.first, block.end()];
        let loose = self.tx.value("SELECT count(*) FROM transitions WHERE pos >= ?1 AND pos < ?2", range)?;
        if loose != Some(block.end() - block.first) {
            return Ok(());
        }
        self.tx.run("DELETE FROM transitions WHERE pos >= ?1 AND pos < ?2", range)?;
        self.tx.run("INSERT INTO journal_blocks VALUES (?1, ?2)", (block.end() - 1, encoded))?;
        block.records().try_for_each(|(pos, record)| {
            let (kind, id, scope) = columns(record.key());
            let taken: Option<(Pos, Option<Text>, Option<Pos>)> =
                self.tx.row(TAKE, (self.session, kind, &id, &scope, pos), |row| {
                    Ok((row.get(0)?, row.get(1)?, row.get(2)?))
                })?;
            let Some((born, tag, tagged)) = taken else { return Ok(()) };
            self.tx.run(PUT_EMPTY, (self.session, kind, id, scope, pos, born, tag, tagged)).map(drop)
        })
    }

    pub fn open_runs(&self) -> Result<Vec<(Run, OwnerId)>> {
        let sql = format!(
            "{SELECT} INDEXED BY records_by_tag WHERE session = ?1 AND kind = 'run' AND tag IS NOT NULL ORDER BY tagged"
        );
        self.tx.rows(&sql, [self.session], |row| match (self.read(row)?, row.get::<_, String>(2)?.parse()) {
            (Record::Run(run), Ok(owner)) if run.status == RunStatus::Running => Ok((run, owner)),
            _ => Err(damaged()),
        })
    }

    pub fn by_operation(&self, id: &Text) -> Result<Option<ToolCall>> {
        let sql = format!(
            "{SELECT} INDEXED BY records_by_tag WHERE session = ?1 AND kind = 'call' AND tag = ?2 ORDER BY tagged DESC LIMIT 1"
        );
        Ok(match self.tx.row(&sql, (self.session, id), |row| self.read(row))? {
            Some(Record::Call(call)) => Some(call),
            _ => None,
        })
    }

    pub fn transitions(&self) -> Result<Vec<(Pos, StoredTransition)>> {
        let mut all: Vec<(Pos, StoredTransition)> = Vec::new();
        loop {
            let page = self.first_transitions(all.last().map_or(0, |(pos, _)| pos + 1)..Pos::MAX)?;
            if page.is_empty() {
                return Ok(all);
            }
            all.extend(page);
        }
    }

    /// Those in the first block that has any of the positions, or else the first loose ones.
    pub fn first_transitions(&self, range: Range<Pos>) -> Result<Vec<(Pos, StoredTransition)>> {
        const LOOSE: &str =
            "SELECT pos, transition FROM transitions WHERE pos >= ?1 AND pos < ?2 ORDER BY pos LIMIT 64";
        let (start, end) =
            (range.start.max(whole(self.session).start), range.end.min(whole(self.session).end));
        if let Some(block) = self.block_from(start)? {
            return (block.first.max(start)..block.end().min(end))
                .map(|pos| Ok((pos, block.transition(self.tx, pos)?)))
                .collect();
        }
        self.tx.rows(LOOSE, [start, end], |row| {
            Ok((row.get(0)?, row.get::<_, Checksummed>(1)?.open(row.get(0)?, "its journal")?))
        })
    }

    pub fn span(&self, key: RecordKey) -> Result<Option<Range<Pos>>> {
        const SQL: &str = "SELECT born, changed + 1 FROM records WHERE session = ?1 AND kind = ?2 AND id = ?3 AND scope = ?4";
        let (kind, id, scope) = columns(key);
        self.tx.row(SQL, (self.session, kind, id, scope), |row| Ok(row.get(0)?..row.get(1)?))
    }

    pub fn all_records(&self) -> Result<Vec<Record>> {
        let (sql, mut last_block) = (format!("{SELECT} WHERE session = ?1 ORDER BY changed"), None);
        self.tx.rows(&sql, [self.session], |row| self.read_with(row, &mut last_block))
    }
}

impl Records for JournalRows<'_> {
    fn record(&self, key: &RecordKey) -> Result<Option<Record>> {
        if let RecordKey::Call(CallRef { call_id, entry_id: None }) = key {
            let sql = format!(
                "{SELECT} INDEXED BY calls_by_age WHERE session = ?1 AND kind = 'call' AND id = ?2 ORDER BY born DESC LIMIT 1"
            );
            return self.tx.row(&sql, (self.session, call_id), |row| self.read(row));
        }
        let (kind, id, scope) = columns(key.clone());
        let sql = format!("{SELECT} WHERE session = ?1 AND kind = ?2 AND id = ?3 AND scope = ?4");
        self.tx.row(&sql, (self.session, kind, id, scope), |row| self.read(row))
    }
}

pub(super) fn columns(key: RecordKey) -> (&'static str, Text, Text) {
    match key {
        RecordKey::Run(id) => ("run", id, Text::default()),
        RecordKey::Turn(id) => ("turn", id, Text::default()),
        RecordKey::Call(call) => ("call", call.call_id, call.entry_id.unwrap_or_default()),
        RecordKey::Request(id) => ("request", id, Text::default()),
        RecordKey::Unfinished => ("unfinished", Text::default(), Text::default()),
    }
}
