//! The host's own values in a journal: turn events, and one piece of state.

use serde::Deserialize;

use super::{Journal, Rows};
use crate::journal::{TurnEvent, open_turn};
use crate::sqlite::position::{Key, Pos, pos, whole};
use crate::sqlite::seal::Sealed;
use crate::sqlite::tx::Tx;
use crate::{Json, Result, Text, json};

/// Which turn events are meant.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct EventFilter {
    /// Only this turn's.
    pub turn_id: Option<Text>,
    /// Only those with a greater `seq`.
    pub after: u32,
    /// Only the first so many.
    pub limit: Option<u32>,
}

impl EventFilter {
    fn select(&self, columns: &str, session: Key) -> (String, (Pos, Pos, Option<&Text>, i64)) {
        let by_turn = if self.turn_id.is_some() { "turn = ?3" } else { "?3 IS NULL" };
        let sql = format!(
            "SELECT {columns} FROM turn_events WHERE pos > ?1 AND pos < ?2 AND {by_turn} ORDER BY pos LIMIT ?4"
        );
        (
            sql,
            (
                pos(session, self.after),
                whole(session).end,
                self.turn_id.as_ref(),
                self.limit.map_or(-1, i64::from),
            ),
        )
    }
}

impl Journal<'_> {
    /// Adds an event to an open turn, and returns its `seq`.
    pub fn append_event(&mut self, turn_id: &Text, event: &Json) -> Result<u32> {
        const NEXT: &str = "INSERT INTO event_counters VALUES (?1, 1) ON CONFLICT DO UPDATE SET last = last + 1 RETURNING last";
        json::check_limits("The event", event.as_str())?;
        self.session.edit(|view| {
            open_turn(&Rows::of(view), turn_id)?;
            let seq = view.tx.column(NEXT, [view.layout.key])?.pop().unwrap_or_default();
            let (pos, event) = (
                pos(view.layout.key, seq),
                TurnEvent { seq, turn_id: turn_id.clone(), event: event.clone() },
            );
            view.tx.run(
                "INSERT INTO turn_events VALUES (?1, ?2, ?3)",
                (pos, turn_id, Sealed::compressed(&event, pos)?),
            )?;
            Ok(seq)
        })
    }

    /// Events in the order they were added.
    pub fn events(&self, filter: &EventFilter) -> Result<Vec<TurnEvent>> {
        let (sql, params) = filter.select("pos, event", self.session.identity.key);
        self.session.view(|view| {
            view.tx.rows(&sql, params, |row| row.get::<_, Sealed>(1)?.open(row.get(0)?, "a turn event"))
        })
    }

    /// How many events there are.
    pub fn count_events(&self, filter: &EventFilter) -> Result<u32> {
        let (sql, params) = filter.select("pos", self.session.identity.key);
        Ok(self
            .session
            .view(|view| view.tx.value(&format!("SELECT count(*) FROM ({sql})"), params))?
            .unwrap_or_default())
    }

    /// Removes events, and returns how many.
    pub fn clear_events(&mut self, filter: &EventFilter) -> Result<usize> {
        let (sql, params) = filter.select("pos", self.session.identity.key);
        self.session
            .edit(|view| view.tx.run(&format!("DELETE FROM turn_events WHERE pos IN ({sql})"), params))
    }

    /// Replaces the host's state, or deletes it.
    pub fn set_state(&mut self, state: Option<&Json>) -> Result<()> {
        let key = self.session.identity.key;
        state.map_or(Ok(()), |state| json::check_limits("The state", state.as_str()))?;
        let sealed = state.map(|state| Sealed::compressed(state, key)).transpose()?;
        self.session.edit(|view| match sealed {
            Some(sealed) => {
                view.tx.run("INSERT OR REPLACE INTO host_state VALUES (?1, ?2)", (key, sealed)).map(drop)
            }
            None => view.tx.run("DELETE FROM host_state WHERE session = ?1", [key]).map(drop),
        })
    }

    /// The host's state.
    pub fn state(&self) -> Result<Option<Json>> {
        self.session.view(|view| {
            let sealed: Option<Sealed> =
                view.tx.value("SELECT state FROM host_state WHERE session = ?1", [view.layout.key])?;
            sealed.map(|sealed| sealed.open(view.layout.key, "its host's state")).transpose()
        })
    }
}

pub(in crate::sqlite) fn verify_host_values(tx: &Tx, key: Key) -> Result<()> {
    const SQL: &str = "SELECT pos, event FROM turn_events WHERE pos >= ?2 AND pos < ?3
                       UNION ALL SELECT session, state FROM host_state WHERE session = ?1";
    tx.each(SQL, [key, whole(key).start, whole(key).end], |row| {
        row.get::<_, Sealed>(1)?.open::<Json>(row.get(0)?, "a value in its journal").map(|_| true)
    })
}
