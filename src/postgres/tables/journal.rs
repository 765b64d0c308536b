//! A journal's transitions, and the runs, turns and tool calls that result from them.

use std::collections::BTreeMap;
use std::ops::Range;

use super::encoding::{bytes_of, key_of};
use crate::base::{Error, Result, Text};
use crate::engine::{Revision, SessionKey};
use crate::model::{
    CallRef, JournalStep, OwnerId, Record, RecordKey, Run, RunStatus, StoredTransition, ToolCall, ToolStatus,
    Transition,
};
use crate::postgres::connection::{Batch, Row, Sql, Statement, sql};

pub(crate) const WHAT: &str = "its journal";

/// A call comes with the transition that last changed it, which holds any result.
const SELECT: &str = "SELECT record, (SELECT transition FROM @.transitions t
                                      WHERE t.session = r.session AND number = changed AND call_id IS NOT NULL)
                      FROM @.records r WHERE session = $1";

pub(crate) fn hashed(key: &RecordKey) -> Vec<u8> {
    match key {
        RecordKey::Run(id) => key_of(&["run", id.escaped()]),
        RecordKey::Turn(id) => key_of(&["turn", id.escaped()]),
        RecordKey::Call(call) => {
            key_of(&["call", call.call_id.escaped(), call.entry_id.as_ref().map_or("", Text::escaped)])
        }
        RecordKey::Request(id) => key_of(&["request", id.escaped()]),
        RecordKey::Unfinished => key_of(&["unfinished"]),
    }
}

fn read(row: &Row) -> Result<Record> {
    let mut record = row.json(0, WHAT)?;
    if let Record::Call(call @ ToolCall { status: ToolStatus::Finished, .. }) = &mut record {
        let Transition::FinishTool { result, .. } = row.json::<StoredTransition>(1, WHAT)?.transition else {
            return Err(Error::damaged(WHAT));
        };
        call.result = Some(result);
    }
    Ok(record)
}

pub(crate) fn record(sql: &dyn Sql, session: SessionKey, key: &RecordKey) -> Result<Option<Record>> {
    let condition = match key {
        RecordKey::Call(CallRef { call_id, entry_id: None }) => {
            sql!("AND call_id = $1 ORDER BY born DESC LIMIT 1", key_of(&[call_id.escaped()]))
        }
        _ => sql!("AND key = $1", hashed(key)),
    };
    sql.row(sql!(SELECT, session).then(condition))?.as_ref().map(read).transpose()
}

pub(crate) fn by_operation(sql: &dyn Sql, session: SessionKey, id: &Text) -> Result<Option<ToolCall>> {
    let condition = sql!("AND operation = $1 ORDER BY tagged DESC LIMIT 1", key_of(&[id.escaped()]));
    Ok(match sql.row(sql!(SELECT, session).then(condition))?.as_ref().map(read).transpose()? {
        Some(Record::Call(call)) => Some(call),
        _ => None,
    })
}

/// A condition on `records r`: that its owner or worker is alive.
pub(crate) const IS_ALIVE: &str =
    "EXISTS (SELECT FROM @.leases WHERE id = r.owner AND expires > clock_timestamp())";

/// The open runs, oldest first, and the `Unfinished`. Each has its owner, and whether that is alive.
pub(crate) fn runs(sql: &dyn Sql, session: SessionKey) -> Result<Vec<(Record, Option<OwnerId>, bool)>> {
    let select = format!("SELECT record, owner, {IS_ALIVE}, born FROM @.records r WHERE session = $1 AND");
    let query = format!("{select} owner IS NOT NULL AND key <> $2 UNION ALL {select} key = $2 ORDER BY born");
    let rows = sql.rows(sql!(query, session, hashed(&RecordKey::Unfinished)))?;
    rows.iter().map(|row| Ok((row.json(0, WHAT)?, row.get(1)?, row.get(2)?))).collect()
}

pub(crate) fn all_records(sql: &dyn Sql, session: SessionKey) -> Result<Vec<Record>> {
    sql.rows(sql!(SELECT, session))?.iter().map(read).collect()
}

pub(crate) fn transitions(sql: &dyn Sql, session: SessionKey) -> Result<Vec<(i64, StoredTransition)>> {
    let rows = sql.rows(sql!(
        "SELECT number, transition FROM @.transitions WHERE session = $1 ORDER BY number",
        session
    ))?;
    rows.iter().map(|row| Ok((row.get(0)?, row.json(1, WHAT)?))).collect()
}

pub(crate) fn first_transitions(
    sql: &dyn Sql,
    session: SessionKey,
    numbers: Range<i64>,
) -> Result<Vec<(i64, StoredTransition)>> {
    const SQL: &str = "SELECT number, transition FROM @.transitions WHERE session = $1 AND number >= $2 AND number < $3 ORDER BY number LIMIT 256";
    sql.rows(sql!(SQL, session, numbers.start, numbers.end))?
        .iter()
        .map(|row| Ok((row.get(0)?, row.json(1, WHAT)?)))
        .collect()
}

pub(crate) fn span(sql: &dyn Sql, session: SessionKey, key: &RecordKey) -> Result<Option<Range<i64>>> {
    let row = sql.row(sql!(
        "SELECT born, changed + 1 FROM @.records WHERE session = $1 AND key = $2",
        session,
        hashed(key)
    ))?;
    row.map(|row| Ok(row.get(0)?..row.get(1)?)).transpose()
}

pub(crate) fn revise(batch: &mut Batch, session: SessionKey, revision: &Revision) -> Result<()> {
    const TRANSITIONS: &str = "UPDATE @.transitions t SET transition = given.transition FROM unnest($2, $3) AS given (number, transition)
        WHERE session = $1 AND t.number = given.number";
    const RECORDS: &str = "UPDATE @.records r SET record = given.record, operation = given.operation
        FROM unnest($2, $3, $4) AS given (key, record, operation) WHERE session = $1 AND r.key = given.key";
    let (numbers, stored): (Vec<i64>, Vec<Vec<u8>>) = revision
        .transitions
        .iter()
        .map(|(number, stored)| Ok((*number, bytes_of(stored)?)))
        .collect::<Result<_>>()?;
    batch.push(sql!(TRANSITIONS, session, numbers, stored));
    let columns = |record: &Record| {
        Ok((hashed(&record.key()), bytes_of(&record.without_result())?, operation_of(record)))
    };
    let (keys, stored, operations): (Vec<_>, Vec<_>, Vec<_>) =
        revision.records.iter().map(columns).collect::<Result<_>>()?;
    batch.push(sql!(RECORDS, session, keys, stored, operations));
    Ok(())
}

fn operation_of(record: &Record) -> Option<Vec<u8>> {
    let Record::Call(call) = record else { return None };
    call.operation_id.as_ref().map(|id| key_of(&[id.escaped()]))
}

/// Adds the steps of the write that makes `version` of the session. `home` is the schema's name.
pub(crate) fn append<'a>(
    batch: &mut Batch<'a>,
    home: &'a str,
    (session, version): (SessionKey, i64),
    steps: &[JournalStep],
) -> Result<()> {
    if !steps.is_empty() {
        let numbers: Vec<i64> = (version << 32..).take(steps.len()).collect();
        let stored = steps.iter().map(|step| bytes_of(&step.stored)).collect::<Result<Vec<_>>>()?;
        save(batch, sql!("", home, session, numbers.clone(), stored), numbers.into_iter().zip(steps))?;
    }
    Ok(())
}

/// Stores the records of steps that the journal has already, and returns their keys.
pub(crate) fn save_records<'a, 's>(
    batch: &mut Batch<'a>,
    home: &'a str,
    session: SessionKey,
    steps: impl Iterator<Item = (i64, &'s JournalStep)>,
) -> Result<Vec<Vec<u8>>> {
    save(batch, sql!("", home, session, Vec::<i64>::new(), Vec::<Vec<u8>>::new()), steps)
}

/// What the steps of one write leave of a record.
struct Folded<'a> {
    record: &'a Record,
    born: i64,
    changed: i64,
    owner: Option<OwnerId>,
    tagged: Option<i64>,
    at: &'a Text,
}

fn save<'a, 's>(
    batch: &mut Batch<'a>,
    first_arguments: Statement<'a>,
    steps: impl Iterator<Item = (i64, &'s JournalStep)>,
) -> Result<Vec<Vec<u8>>> {
    let mut folded: BTreeMap<Vec<u8>, Folded> = BTreeMap::new();
    for (number, step) in steps {
        let tags = matches!(
            step.stored.transition,
            Transition::StartTool { operation_id: Some(_), .. } | Transition::SetOperationId { .. }
        );
        for record in &step.records {
            let StoredTransition { owner, ref at, .. } = step.stored;
            let new = Folded { record, born: number, changed: number, owner, tagged: None, at };
            let one = folded.entry(hashed(&record.key())).or_insert(new);
            (one.record, one.at, one.changed, one.tagged) =
                (record, at, number, tags.then_some(number).or(one.tagged));
        }
    }
    let (mut owners, mut calls, mut operations, mut records) =
        (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    for one in folded.values() {
        let call = if let Record::Call(call) = one.record { Some(call) } else { None };
        owners.push(match one.record {
            Record::Run(Run { status: RunStatus::Running, .. }) => Some(one.owner.unwrap_or_default()),
            Record::Unfinished(unfinished) => unfinished.worker,
            _ => None,
        });
        calls.push(call.map(|call| key_of(&[call.call_id.escaped()])));
        operations.push(operation_of(one.record));
        records.push(bytes_of(&one.record.without_result())?);
    }
    let (born, changed, tagged): (Vec<i64>, Vec<i64>, Vec<Option<i64>>) =
        folded.values().map(|one| (one.born, one.changed, one.tagged)).collect();
    let listing = |one: &Folded| one.record.listing(one.at).map(|(list, since)| (list as i64, since)).unzip();
    let (lists, times): (Vec<Option<i64>>, Vec<Option<i64>>) = folded.values().map(listing).unzip();
    let keys: Vec<Vec<u8>> = folded.into_keys().collect();
    let columns =
        sql!("", keys.clone(), born, changed, owners, calls, operations, tagged, records, lists, times);
    batch.call("save_journal", first_arguments.then(columns));
    Ok(keys)
}
