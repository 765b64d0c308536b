//! A journal's transitions, and the runs, turns and tool calls that result from them.

use rusqlite::Row;

use crate::base::{Error, Result, Text};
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
        const LAST: &str = "SELECT max(pos) FROM transitions WHERE pos >= ?1 AND pos < ?2";
        if steps.is_empty() {
            return Ok(());
        }
        let range = whole(self.session);
        let last: Option<Pos> = self.tx.value(LAST, [range.start, range.end])?;
        for (pos, step) in (last.map_or(range.start, |last| last + 1)..).zip(steps) {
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
            self.save(record, pos)?;
            let tag: Option<Text> = match (&step.stored.transition, record) {
                (Transition::StartRun { .. }, _) => {
                    Some(step.stored.owner.unwrap_or_default().to_string().into())
                }
                (Transition::EndRun { .. }, Record::Run(_)) => None,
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

    /// A result is left out: the transition that finished the call holds it.
    fn save(&self, record: &Record, pos: Pos) -> Result<()> {
        let stored = match record {
            Record::Call(call) => {
                Checksummed::compressed(&Record::Call(ToolCall { result: None, ..call.clone() }), pos)?
            }
            other => Checksummed::compressed(other, pos)?,
        };
        let (kind, id, scope) = columns(record.key());
        let sql = "INSERT INTO records VALUES (?1, ?2, ?3, ?4, ?5, ?5, NULL, NULL, ?6)
                   ON CONFLICT DO UPDATE SET changed = ?5, record = ?6";
        self.tx.run(sql, (self.session, kind, id, scope, pos, stored)).map(drop)
    }

    fn read(&self, row: &Row) -> Result<Record> {
        let changed = row.get(0)?;
        let mut record = row.get::<_, Checksummed>(1)?.open(changed, "its journal")?;
        if let Record::Call(call @ ToolCall { status: ToolStatus::Finished, .. }) = &mut record {
            let stored: Option<Checksummed> =
                self.tx.value("SELECT transition FROM transitions WHERE pos = ?1", [changed])?;
            match stored.map(|stored| stored.open(changed, "its journal")).transpose()? {
                Some(StoredTransition { transition: Transition::FinishTool { result, .. }, .. }) => {
                    call.result = Some(result);
                }
                _ => return Err(Error::damaged("its journal")),
            }
        }
        Ok(record)
    }

    pub fn open_runs(&self) -> Result<Vec<(Run, OwnerId)>> {
        let sql = format!(
            "{SELECT} INDEXED BY records_by_tag WHERE session = ?1 AND kind = 'run' AND tag IS NOT NULL ORDER BY tagged"
        );
        self.tx.rows(&sql, [self.session], |row| match (self.read(row)?, row.get::<_, String>(2)?.parse()) {
            (Record::Run(run), Ok(owner)) if run.status == RunStatus::Running => Ok((run, owner)),
            _ => Err(Error::damaged("its journal")),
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
        let range = whole(self.session);
        self.tx.rows(
            "SELECT pos, transition FROM transitions WHERE pos >= ?1 AND pos < ?2 ORDER BY pos",
            [range.start, range.end],
            |row| Ok((row.get(0)?, row.get::<_, Checksummed>(1)?.open(row.get(0)?, "its journal")?)),
        )
    }

    pub fn all_records(&self) -> Result<Vec<Record>> {
        self.tx.rows(&format!("{SELECT} WHERE session = ?1"), [self.session], |row| self.read(row))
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

fn columns(key: RecordKey) -> (&'static str, Text, Text) {
    match key {
        RecordKey::Run(id) => ("run", id, Text::default()),
        RecordKey::Turn(id) => ("turn", id, Text::default()),
        RecordKey::Call(call) => ("call", call.call_id, call.entry_id.unwrap_or_default()),
    }
}
