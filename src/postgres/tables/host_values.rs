//! The host program's own values in a journal: turn events, and one piece of state.

use super::encoding::{bytes_of, key_of};
use crate::base::{Json, Result};
use crate::engine::{Belongings, HostValueChange, SessionKey};
use crate::model::{EventFilter, TurnEvent};
use crate::postgres::connection::{Batch, Sql, Statement, sql};

pub(crate) fn events(sql: &dyn Sql, session: SessionKey, filter: &EventFilter) -> Result<Vec<TurnEvent>> {
    sql.rows(select("event", session, filter))?.iter().map(|row| row.json(0, "a turn event")).collect()
}

pub(crate) fn count_events(sql: &dyn Sql, session: SessionKey, filter: &EventFilter) -> Result<u32> {
    let query = sql!("SELECT count(*) FROM (").then(select("seq", session, filter)).then(sql!(") found"));
    sql.row(query)?.map_or(Ok(0), |row| row.small(0))
}

pub(crate) fn last_event_seq(sql: &dyn Sql, session: SessionKey) -> Result<u32> {
    sql.row(sql!("SELECT last_event FROM @.host_values WHERE session = $1", session))?
        .map_or(Ok(0), |row| row.small(0))
}

pub(crate) fn state(sql: &dyn Sql, session: SessionKey) -> Result<Option<Json>> {
    let row = sql.row(sql!("SELECT state FROM @.host_values WHERE session = $1", session))?;
    row.map_or(Ok(None), |row| row.optional_json(0, "its host's state"))
}

pub(crate) fn apply(batch: &mut Batch, session: SessionKey, change: &HostValueChange) -> Result<()> {
    const SET_LAST: &str =
        "INSERT INTO @.host_values VALUES ($1, $2) ON CONFLICT (session) DO UPDATE SET last_event = $2";
    const SET_STATE: &str =
        "INSERT INTO @.host_values VALUES ($1, 0, $2) ON CONFLICT (session) DO UPDATE SET state = $2";
    match change {
        HostValueChange::AddEvent(event) => {
            batch.push(sql!(SET_LAST, session, i64::from(event.seq)));
            batch.push(put_events(session, std::slice::from_ref(event))?);
        }
        HostValueChange::ClearEvents(filter) => {
            let delete = sql!("DELETE FROM @.events WHERE session = $1 AND seq IN (", session);
            batch.push(delete.then(select("seq", session, filter)).then(sql!(")")));
        }
        HostValueChange::SetState(state) => {
            batch.push(sql!(SET_STATE, session, state.map(bytes_of).transpose()?));
        }
    }
    Ok(())
}

pub(crate) fn restore(batch: &mut Batch, session: SessionKey, belongings: &Belongings) -> Result<()> {
    let (last, state) =
        (i64::from(belongings.last_event_seq), belongings.host_state.as_ref().map(bytes_of).transpose()?);
    if last > 0 || state.is_some() {
        batch.push(sql!("INSERT INTO @.host_values VALUES ($1, $2, $3)", session, last, state));
        batch.push(put_events(session, &belongings.events)?);
    }
    Ok(())
}

pub(crate) fn put_events(session: SessionKey, events: &[TurnEvent]) -> Result<Statement<'static>> {
    let columns = events
        .iter()
        .map(|event| Ok((i64::from(event.seq), key_of(&[event.turn_id.escaped()]), bytes_of(event)?)));
    let (seqs, turns, stored): (Vec<_>, Vec<_>, Vec<_>) = columns.collect::<Result<_>>()?;
    Ok(sql!(
        "INSERT INTO @.events SELECT $1, * FROM unnest($2, $3, $4) ON CONFLICT (session, seq) DO UPDATE SET event = excluded.event",
        session,
        seqs,
        turns,
        stored
    ))
}

fn select(column: &str, session: SessionKey, filter: &EventFilter) -> Statement<'static> {
    sql!(
        format!(
            "SELECT {column} FROM @.events WHERE session = $1 AND seq > $2 AND ($3 IS NULL OR turn = $3) ORDER BY seq LIMIT $4"
        ),
        session,
        i64::from(filter.after),
        filter.turn_id.as_ref().map(|turn| key_of(&[turn.escaped()])),
        filter.limit.map(i64::from),
    )
}
