//! The engine's [`Activity`].

use super::connection::{Database, Row, Sql, Statement, sql};
use super::tables::encoding::bytes_of;
use super::tables::journal::{IS_ALIVE, WHAT, hashed};
use super::tables::sessions;
use crate::base::{Error, Result, Text, unless_damaged};
use crate::engine::position::int;
use crate::engine::{Activity, ListPlace, News, Pending, PendingQuery, SessionKey, SessionTag};
use crate::model::{DeltaBatch, Record, RecordKey, Run};

impl Activity for Database {
    fn pending(&self, query: &PendingQuery) -> Result<Vec<(ListPlace, Option<Pending>)>> {
        const PAGE: &str = "SELECT found.* FROM unnest($1, $5) AS lists (wanted, horizon), LATERAL (
            SELECT record, since, session, born FROM @.records WHERE list = wanted AND (since, session, born) > ($2, $3, $4)
            AND since <= horizon AND";
        let runs = |column: &str| {
            let select =
                format!("SELECT {column} AS value, born FROM @.records r WHERE r.session = s.key AND");
            format!(
                "ARRAY(SELECT value FROM ({select} owner IS NOT NULL AND key <> $2 UNION ALL {select} key = $2) runs ORDER BY born)"
            )
        };
        let (record, records, lives) = (sessions::RECORD, runs("record"), runs(IS_ALIVE));
        let rest = format!(
            "ORDER BY 2, 3, 4 LIMIT $1) found ORDER BY 2, 3, 4 LIMIT $1)
             SELECT {record}, page.*, {records}, {lives} FROM page JOIN @.sessions s ON s.key = session ORDER BY since, session, born"
        );
        let (since, session, born) = query.after;
        let (lists, horizons): (Vec<i64>, Vec<i64>) =
            query.lists.iter().map(|&list| (list as i64, list.horizon())).unzip();
        let may_match = match query.metadata {
            Some(_) => sql!("EXISTS (SELECT FROM @.sessions s WHERE s.key = session AND")
                .then(sessions::may_match(query.metadata))
                .then(sql!(")")),
            None => sql!("true"),
        };
        let statement = sql!("WITH page AS (")
            .then(sql!(PAGE, lists, since, session, born, horizons))
            .then(may_match)
            .then(sql!(rest, int(query.limit), hashed(&RecordKey::Unfinished)));
        let read = |row: &Row| Ok(((row.get(6)?, row.get(7)?, row.get(8)?), unless_damaged(pending(row))?));
        self.pool.rows(statement)?.iter().map(read).collect()
    }

    fn runs(&self, wanted: &[(SessionKey, Text)]) -> Result<Vec<Option<Run>>> {
        const SQL: &str = "SELECT (SELECT record FROM @.records r WHERE (r.session, r.key) = (wanted.session, wanted.key))
                           FROM unnest($1, $2) WITH ORDINALITY AS wanted (session, key, place) ORDER BY place";
        let (sessions, keys): (Vec<i64>, Vec<Vec<u8>>) =
            wanted.iter().map(|(session, id)| (*session, run_key(id))).unzip();
        let read = |row: &Row| match row.optional_json(0, WHAT) {
            Ok(Some(Record::Run(run))) => Some(run),
            _ => None,
        };
        Ok(self.pool.rows(sql!(SQL, sessions, keys))?.iter().map(read).collect())
    }

    fn add_deltas(&self, batches: &[DeltaBatch]) -> Result<()> {
        const SQL: &str =
            "SELECT set_config('synchronous_commit', 'off', true), @.add_deltas($1, $2, $3, $4, $5, $6)";
        let mut rows = Vec::new();
        for DeltaBatch { key, run_id, edition, first, deltas } in batches {
            for (number, delta) in (i64::from(*first)..).zip(deltas) {
                rows.push((*key, run_key(run_id), i64::from(*edition), number, bytes_of(delta)?));
            }
        }
        let (sessions, runs, editions, numbers, deltas): (Vec<_>, Vec<_>, Vec<_>, Vec<_>, Vec<_>) =
            rows.into_iter().collect();
        self.writer()?
            .run(sql!(SQL, self.pool.address.schema.as_str(), sessions, runs, editions, numbers, deltas))
            .map(drop)
    }

    fn news(&self, wanted: &[(SessionTag, u32)], checks_owners: bool) -> Result<Vec<Option<News>>> {
        const SQL: &str = "SELECT * FROM @.news($1, $2, $3, $4, $5)";
        let (keys, times, firsts): (Vec<i64>, Vec<i64>, Vec<i64>) =
            wanted.iter().map(|(tag, first)| (tag.key, tag.created, i64::from(*first))).collect();
        let statement = sql!(
            SQL,
            self.pool.address.schema.as_str(),
            keys,
            times,
            firsts,
            checks_owners.then(|| hashed(&RecordKey::Unfinished))
        );
        self.pool.rows(statement)?.iter().map(news).collect()
    }
}

fn run_key(id: &Text) -> Vec<u8> {
    hashed(&RecordKey::Run(id.clone()))
}

/// A deleted session has no header, and so counts as damaged.
fn pending(row: &Row) -> Result<Pending> {
    let runs = row.json_array(9, WHAT)?.into_iter().zip(row.get::<Vec<bool>>(10)?).collect();
    Ok(Pending { session: sessions::record(row)?.0, record: row.json(5, WHAT)?, runs })
}

fn news(row: &Row) -> Result<Option<News>> {
    const DELTAS: &str = "the response that is streaming";
    if row.get::<Option<i64>>(0)?.is_none() {
        return Ok(None);
    }
    let numbers = row.get::<Option<Vec<i64>>>(3)?.into_iter().flatten();
    let numbers = numbers
        .map(|number| number.try_into().map_err(|_| Error::damaged(DELTAS)))
        .collect::<Result<Vec<u32>>>()?;
    Ok(Some(News {
        count: row.small(0)?,
        next_transition: row.get::<Option<i64>>(1)?.unwrap_or_default(),
        is_cut_off: row.get::<Option<bool>>(2)?.unwrap_or_default(),
        deltas: numbers.into_iter().zip(row.json_array(4, DELTAS)?).collect(),
    }))
}
