//! Sessions as the places where entries are stored: who has each log's entries, and whose a deleted one was.

use super::sessions;
use crate::base::{Error, Result};
use crate::engine::position::Pos;
use crate::engine::{DeletedSession, Holder, Holding, KEPT_SPEND, SessionKey, Which};
use crate::postgres::connection::{Row, Sql, Statement, sql};

pub(crate) fn holdings(sql: &dyn Sql, which: Which) -> Result<Vec<Holding>> {
    const HOLDER: &str =
        "key, id, cwd, is_removed, created, EXISTS (SELECT FROM @.sources WHERE sources.session = s.key)";
    let (keys, column) = match which {
        Which::All => (None, ""),
        Which::Logs(logs) => (Some(logs.to_vec()), "pos >> 32"),
        Which::Matching(filter) => (Some(sessions::matching(sql, filter)?), "session"),
    };
    let own = format!(
        "SELECT {HOLDER}, (key << 32) + own_from, (SELECT count FROM @.heads h WHERE h.key = s.key) - own_from
         FROM @.sessions s WHERE id IS NOT NULL AND"
    );
    let shared = format!(
        "UNION ALL SELECT {HOLDER}, pos, length FROM @.loans JOIN @.sessions s ON key = session WHERE id IS NOT NULL AND"
    );
    let query =
        sql!(own).then(among("key", keys.as_deref())).then(sql!(shared)).then(among(column, keys.as_deref()));
    let read = |row: &Row| {
        let (start, holder): (Pos, _) =
            (row.get(6)?, Holder { id: row.text(1)?, cwd: row.text(2)?, is_removed: row.get(3)? });
        let (range, created) = (start..start.saturating_add(row.get(7)?), row.get(4)?);
        Ok::<_, Error>(Holding { range, session: row.get(0)?, holder, created, is_imported: row.get(5)? })
    };
    sql.rows(query.slow())?.iter().map(read).collect()
}

pub(crate) fn visible(sql: &dyn Sql, keys: &[SessionKey]) -> Result<Vec<SessionKey>> {
    let query = sql!("SELECT key FROM @.sessions WHERE id IS NOT NULL AND").then(among("key", Some(keys)));
    sql.rows(query)?.iter().map(|row| row.get(0)).collect()
}

pub(crate) fn deleted(sql: &dyn Sql, which: Which) -> Result<Vec<DeletedSession>> {
    let condition = match which {
        Which::All => sql!("true"),
        Which::Logs([]) => return Ok(Vec::new()),
        Which::Logs(logs) => among("key", Some(logs)),
        Which::Matching(filter) => sessions::may_match(Some(filter)),
    };
    let query =
        sql!("SELECT key, payer, keeps_spend FROM @.sessions WHERE id IS NULL AND builder IS NULL AND");
    let mut found = Vec::new();
    for row in sql.rows(query.then(condition).then(sql!("ORDER BY key + 0")).slow())? {
        let deleted = DeletedSession {
            key: row.get(0)?,
            payer: row.optional_json(1, KEPT_SPEND)?,
            keeps_spend: row.get(2)?,
        };
        found.extend(Some(deleted).filter(|deleted| which.admits(deleted)));
    }
    Ok(found)
}

/// A condition that `column` is one of the keys, if there are any to go by.
pub(crate) fn among(column: &str, keys: Option<&[SessionKey]>) -> Statement<'static> {
    keys.map_or_else(|| sql!("true"), |keys| sql!(format!("{column} = ANY ($1)"), keys.to_vec()))
}
