//! Transitions and the records that they fold to, as rows.

use std::collections::BTreeMap;

use rusqlite::Row;
use serde::{Deserialize, Serialize};

use crate::journal::{
    CallRef, Record, RecordKey, Records, Run, RunStatus, ToolCall, ToolStatus, Transition, reduce,
};
use crate::presence::Token;
use crate::sqlite::position::{Key, Pos, whole};
use crate::sqlite::seal::Sealed;
use crate::sqlite::tx::Tx;
use crate::sqlite::view::View;
use crate::{Error, Result, Text, json, time};

const SELECT: &str = "SELECT changed, record, tag FROM records";

#[derive(Serialize, Deserialize)]
struct Logged {
    at: Text,
    /// Of a run that this starts.
    #[serde(skip_serializing_if = "Option::is_none")]
    owner: Option<Token>,
    transition: Transition,
}

pub(in crate::sqlite) struct Rows<'t> {
    pub tx: &'t Tx<'t>,
    pub session: Key,
}

impl<'t> Rows<'t> {
    pub fn of(view: &View<'t>) -> Self {
        Self { tx: view.tx, session: view.layout.key }
    }

    pub fn apply(&self, mut transition: Transition, owner: Option<Token>) -> Result<Record> {
        // The log names each call in full, so that replaying it needs no notion of "latest".
        if let Some(call) = transition.call_mut()
            && let Some(Record::Call(found)) = self.record(&RecordKey::Call(call.clone()))?
        {
            call.entry_id = Some(found.entry_id);
        }
        if let Transition::FinishTool { result: value, .. }
        | Transition::Checkpoint {
            checkpoint: crate::journal::Checkpoint { data: Some(value), .. },
            ..
        } = &transition
        {
            json::check_limits("The value", value.as_str())?;
        }
        let range = whole(self.session);
        let last: Option<Pos> = self.tx.value(
            "SELECT max(pos) FROM transitions WHERE pos >= ?1 AND pos < ?2",
            [range.start, range.end],
        )?;
        let pos = last.map_or(range.start, |last| last + 1);
        let owner = owner.filter(|_| matches!(transition, Transition::StartRun { .. }));
        let logged = Logged { at: time::iso(time::now()), owner, transition };
        self.tx.run("INSERT INTO transitions VALUES (?1, ?2)", (pos, Sealed::compressed(&logged, pos)?))?;
        self.fold(pos, &logged)
    }

    fn fold(&self, pos: Pos, logged: &Logged) -> Result<Record> {
        let mut records = reduce(self, &logged.transition, &logged.at)?;
        for record in &records {
            self.save(record, pos)?;
            let tag = match (&logged.transition, record) {
                (Transition::StartRun { .. }, _) => Some(logged.owner.unwrap_or_default().to_string().into()),
                (Transition::EndRun { .. }, Record::Run(_)) => None,
                (
                    Transition::StartTool { operation_id: Some(id), .. }
                    | Transition::SetOperationId { operation_id: id, .. },
                    _,
                ) => Some(id.clone()),
                _ => continue,
            };
            let (kind, id, scope) = columns(record.key());
            let sql = "UPDATE records SET tag = ?5, tagged = ?6 WHERE session = ?1 AND kind = ?2 AND id = ?3 AND scope = ?4";
            self.tx.run(sql, (self.session, kind, id, scope, tag as Option<Text>, pos))?;
        }
        records.pop().ok_or_else(|| Error::damaged("its journal"))
    }

    /// A result is left out: the transition that finished the call holds it.
    fn save(&self, record: &Record, pos: Pos) -> Result<()> {
        let sealed = match record {
            Record::Call(call) => {
                Sealed::compressed(&Record::Call(ToolCall { result: None, ..call.clone() }), pos)?
            }
            other => Sealed::compressed(other, pos)?,
        };
        let (kind, id, scope) = columns(record.key());
        let sql = "INSERT INTO records VALUES (?1, ?2, ?3, ?4, ?5, ?5, NULL, NULL, ?6)
                   ON CONFLICT DO UPDATE SET changed = ?5, record = ?6";
        self.tx.run(sql, (self.session, kind, id, scope, pos, sealed)).map(drop)
    }

    fn read(&self, row: &Row) -> Result<Record> {
        let changed = row.get(0)?;
        let mut record = row.get::<_, Sealed>(1)?.open(changed, "its journal")?;
        if let Record::Call(call @ ToolCall { status: ToolStatus::Finished, .. }) = &mut record {
            let sealed: Option<Sealed> =
                self.tx.value("SELECT transition FROM transitions WHERE pos = ?1", [changed])?;
            match sealed.map(|sealed| sealed.open(changed, "its journal")).transpose()? {
                Some(Logged { transition: Transition::FinishTool { result, .. }, .. }) => {
                    call.result = Some(result);
                }
                _ => return Err(Error::damaged("its journal")),
            }
        }
        Ok(record)
    }

    pub fn open_runs(&self) -> Result<Vec<(Run, Token)>> {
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

    fn log(&self) -> Result<Vec<(Pos, Logged)>> {
        let range = whole(self.session);
        self.tx.rows(
            "SELECT pos, transition FROM transitions WHERE pos >= ?1 AND pos < ?2 ORDER BY pos",
            [range.start, range.end],
            |row| Ok((row.get(0)?, row.get::<_, Sealed>(1)?.open(row.get(0)?, "its journal")?)),
        )
    }

    /// Whether replaying the transitions gives the stored records. Fails if a transition is damaged.
    pub fn match_replay(&self) -> Result<bool> {
        let mut replayed = BTreeMap::new();
        for (_, logged) in self.log()? {
            let records = reduce(&replayed, &logged.transition, &logged.at)
                .map_err(|_| Error::damaged("its journal"))?;
            replayed.extend(records.into_iter().map(|record| (record.key(), record)));
        }
        let stored =
            self.tx.rows(&format!("{SELECT} WHERE session = ?1"), [self.session], |row| self.read(row));
        Ok(stored.is_ok_and(|stored| {
            stored.into_iter().map(|record| (record.key(), record)).collect::<BTreeMap<_, _>>() == replayed
        }))
    }
}

impl Records for Rows<'_> {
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

pub(in crate::sqlite) fn rebuild(rows: &Rows) -> Result<()> {
    rows.tx.run("DELETE FROM records WHERE session = ?1", [rows.session])?;
    rows.log()?.iter().try_for_each(|(pos, logged)| rows.fold(*pos, logged).map(drop))
}

fn columns(key: RecordKey) -> (&'static str, Text, Text) {
    match key {
        RecordKey::Run(id) => ("run", id, Text::default()),
        RecordKey::Turn(id) => ("turn", id, Text::default()),
        RecordKey::Call(call) => ("call", call.call_id, call.entry_id.unwrap_or_default()),
    }
}
