//! The host program's own values in a journal: turn events, and one piece of state.

use crate::base::{Json, Result, Text};
use crate::engine::{Belongings, HostValueChange, SessionKey};
use crate::model::{EventFilter, TurnEvent};
use crate::sqlite::connection::Transaction;
use crate::sqlite::encoding::{Checksummed, Pos, pos, whole};

pub(crate) fn events(tx: &Transaction, session: SessionKey, filter: &EventFilter) -> Result<Vec<TurnEvent>> {
    let (sql, params) = select("pos, event", session, filter);
    tx.rows(&sql, params, |row| row.get::<_, Checksummed>(1)?.open(row.get(0)?, "a turn event"))
}

pub(crate) fn count_events(tx: &Transaction, session: SessionKey, filter: &EventFilter) -> Result<u32> {
    let (sql, params) = select("pos", session, filter);
    Ok(tx.value(&format!("SELECT count(*) FROM ({sql})"), params)?.unwrap_or_default())
}

pub(crate) fn last_event_seq(tx: &Transaction, session: SessionKey) -> Result<u32> {
    Ok(tx.value("SELECT last FROM event_counters WHERE session = ?1", [session])?.unwrap_or_default())
}

pub(crate) fn state(tx: &Transaction, session: SessionKey) -> Result<Option<Json>> {
    let stored: Option<Checksummed> =
        tx.value("SELECT state FROM host_state WHERE session = ?1", [session])?;
    stored.map(|stored| stored.open(session, "its host's state")).transpose()
}

pub(crate) fn apply(tx: &Transaction, session: SessionKey, change: &HostValueChange) -> Result<()> {
    match change {
        HostValueChange::AddEvent(event) => {
            put_event(tx, session, event)?;
            tx.run("INSERT OR REPLACE INTO event_counters VALUES (?1, ?2)", (session, event.seq))?
        }
        HostValueChange::ClearEvents(filter) => {
            let (sql, params) = select("pos", session, filter);
            tx.run(&format!("DELETE FROM turn_events WHERE pos IN ({sql})"), params)?
        }
        HostValueChange::SetState(Some(state)) => {
            let row = (session, Checksummed::compressed(state, session)?);
            tx.run("INSERT OR REPLACE INTO host_state VALUES (?1, ?2)", row)?
        }
        HostValueChange::SetState(None) => tx.run("DELETE FROM host_state WHERE session = ?1", [session])?,
    };
    Ok(())
}

pub(crate) fn put_event(tx: &Transaction, session: SessionKey, event: &TurnEvent) -> Result<()> {
    let pos = pos(session, event.seq);
    let row = (pos, &event.turn_id, Checksummed::compressed(event, pos)?);
    tx.run("INSERT OR REPLACE INTO turn_events VALUES (?1, ?2, ?3)", row).map(drop)
}

pub(crate) fn restore(tx: &Transaction, session: SessionKey, belongings: &Belongings) -> Result<()> {
    for event in &belongings.events {
        apply(tx, session, &HostValueChange::AddEvent(event.clone()))?;
    }
    if belongings.last_event_seq > 0 {
        tx.run(
            "INSERT OR REPLACE INTO event_counters VALUES (?1, ?2)",
            (session, belongings.last_event_seq),
        )?;
    }
    belongings
        .host_state
        .as_ref()
        .map_or(Ok(()), |state| apply(tx, session, &HostValueChange::SetState(Some(state))))
}

fn select<'a>(
    columns: &str,
    session: SessionKey,
    filter: &'a EventFilter,
) -> (String, (Pos, Pos, Option<&'a Text>, i64)) {
    let by_turn = if filter.turn_id.is_some() { "turn = ?3" } else { "?3 IS NULL" };
    let sql = format!(
        "SELECT {columns} FROM turn_events WHERE pos > ?1 AND pos < ?2 AND {by_turn} ORDER BY pos LIMIT ?4"
    );
    let limit = filter.limit.map_or(-1, i64::from);
    (sql, (pos(session, filter.after), whole(session).end, filter.turn_id.as_ref(), limit))
}
