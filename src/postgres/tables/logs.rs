//! Sessions as the places where entries are stored: who holds each log's entries, and who paid for them.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use crate::base::Result;
use crate::engine::position::{Pos, log_of, pos};
use crate::engine::{Holder, Holding, Payer, SessionKey};
use crate::postgres::connection::{Row, Sql, Statement, sql};

pub(crate) struct Log {
    /// The positions that it has stored entries at.
    pub extent: Range<Pos>,
    pub is_imported: bool,
    pub is_visible: bool,
    /// Only a report of spend fails if it is damaged.
    pub payer: Result<Option<Payer>>,
    pub keeps_spend: bool,
    /// Its own session first, and then those that share from it, oldest first. An older session that was imported goes
    /// before even its own, which is then a fork whose file came in first.
    pub holdings: Vec<Holding>,
}

pub(crate) type Logs = BTreeMap<SessionKey, Log>;

/// These logs, or all. With `holders`, only those sessions' shared ranges count.
pub(crate) fn load(
    sql: &dyn Sql,
    keys: Option<&[SessionKey]>,
    holders: Option<&[SessionKey]>,
) -> Result<Logs> {
    const LOGS: &str = "SELECT key, id, cwd, is_removed, created, first_own, coalesce(count, final_count),
                               EXISTS (SELECT FROM @.sources WHERE session = sessions.key), payer, keeps_spend
                        FROM @.sessions LEFT JOIN @.heads USING (key) WHERE builder IS NULL AND";
    const LOANS: &str = "SELECT key, id, cwd, is_removed, created, pos, length, EXISTS (SELECT FROM @.sources WHERE sources.session = loans.session)
                         FROM @.loans JOIN @.sessions ON key = session WHERE id IS NOT NULL AND";
    let (mut logs, mut created) = (Logs::new(), BTreeMap::new());
    for row in sql.rows(sql!(LOGS).then(among("key", keys)).slow())? {
        let key = row.get(0)?;
        let at = |column| Result::<Pos>::Ok(pos(key, row.small(column)?));
        let extent = at(5)?..at(6)?;
        let own = row.get::<Option<&str>>(1)?.map(|_| holding(&row, extent.clone())).transpose()?;
        created.extend(own.as_ref().map(|_| key).zip(row.get::<Option<i64>>(4)?));
        let (payer, keeps_spend) =
            (row.optional_json(8, "the record of a deleted session's spend"), row.get(9)?);
        let (is_imported, is_visible) = (row.get(7)?, own.is_some());
        logs.insert(
            key,
            Log { extent, is_imported, is_visible, payer, keeps_spend, holdings: Vec::from_iter(own) },
        );
    }
    let loans = sql!(LOANS).then(among("pos >> 32", keys)).then(sql!("AND")).then(among("session", holders));
    for row in sql.rows(loans.then(sql!("ORDER BY created, key")).slow())? {
        let start: Pos = row.get(5)?;
        let (key, held) = (log_of(start), holding(&row, start..start.saturating_add(row.get(6)?))?);
        let Some(Log { holdings, .. }) = logs.get_mut(&key) else { continue };
        let goes_first = row.get(7)? && created.get(&key) > Some(&row.get(4)?);
        let own = holdings.iter().position(|holding| holding.session == key).filter(|_| goes_first);
        holdings.insert(own.unwrap_or(holdings.len()), held);
    }
    Ok(logs)
}

/// The logs that these sessions have entries in.
pub(crate) fn used_by(sql: &dyn Sql, sessions: &[SessionKey]) -> Result<Vec<SessionKey>> {
    let rows = sql.rows(
        sql!("SELECT DISTINCT pos >> 32 FROM @.loans WHERE session = ANY ($1)", sessions.to_vec()).slow(),
    )?;
    let shared = rows.iter().map(|row| row.get(0)).collect::<Result<BTreeSet<SessionKey>>>()?;
    Ok(shared.union(&sessions.iter().copied().collect()).copied().collect())
}

/// A condition that `column` is one of the keys, if there are any to go by.
pub(crate) fn among(column: &str, keys: Option<&[SessionKey]>) -> Statement<'static> {
    keys.map_or_else(|| sql!("true"), |keys| sql!(format!("{column} = ANY ($1)"), keys.to_vec()))
}

/// The rows of a table with a `pos` that lie in these logs, or all, for a `FROM`. The `OFFSET` keeps the planner from
/// going through the rows of everybody else, whatever it makes of their statistics.
pub(crate) fn rows_of(table: &str, keys: Option<&[SessionKey]>) -> Statement<'static> {
    let Some(keys) = keys else { return sql!(format!("@.{table}")) };
    let rows = format!("SELECT * FROM @.{table} WHERE pos >= log << 32 AND pos < (log + 1) << 32 OFFSET 0");
    sql!(format!("unnest($1) AS wanted (log), LATERAL ({rows}) {table}"), keys.to_vec())
}

fn holding(row: &Row, range: Range<Pos>) -> Result<Holding> {
    Ok(Holding {
        range,
        session: row.get(0)?,
        holder: Holder { id: row.text(1)?, cwd: row.text(2)?, is_removed: row.get(3)? },
    })
}
