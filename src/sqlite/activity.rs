//! The engine's [`Activity`].

use rusqlite::Row;

use super::connection::{Database, Transaction};
use super::encoding::int;
use super::tables::{Head, JournalRows, SessionRow, deltas, metadata_terms};
use crate::base::{Result, Text, unless_damaged};
use crate::engine::{
    Activity, Commit, ListPlace, News, Pending, PendingQuery, SessionKey, SessionRef, SessionTag, WaitPolicy,
};
use crate::model::{DeltaBatch, Record, Run, journal};

impl Activity for Database {
    fn pending(&self, query: &PendingQuery) -> Result<Vec<(ListPlace, Option<Pending>)>> {
        const SQL: &str = "SELECT changed, record, since, session, born FROM records INDEXED BY records_by_list
            WHERE list = ?1 AND (since, session, born) > (?2, ?3, ?4) AND since <= ?7
              AND (?5 IS NULL OR EXISTS (SELECT 1 FROM metadata_terms t WHERE term = ?5 AND t.session = records.session))
            ORDER BY since, session, born LIMIT ?6";
        self.read(WaitPolicy::Full, |tx| {
            let rarest =
                query.metadata.map(|filter| metadata_terms::rarest(tx, filter)).transpose()?.flatten();
            let (term, (since, session, born), mut found) =
                (rarest.map(|rarest| rarest.term), query.after, Vec::new());
            for &list in query.lists {
                found.extend(tx.rows(
                    SQL,
                    (list as i64, since, session, born, term, int(query.limit), list.horizon()),
                    |row| {
                        let place = (row.get(2)?, row.get(3)?, row.get(4)?);
                        Ok((place, unless_damaged(self.pending_in(tx, place.1, row))?.flatten()))
                    },
                )?);
            }
            found.sort_by_key(|(place, _)| *place);
            found.truncate(query.limit);
            Ok(found)
        })
    }

    fn runs(&self, wanted: &[(SessionKey, Text)]) -> Result<Vec<Option<Run>>> {
        self.read(WaitPolicy::Full, |tx| {
            let find =
                |(session, id): &(SessionKey, Text)| journal::run(&JournalRows { tx, session: *session }, id);
            wanted.iter().map(|wanted| Ok(unless_damaged(find(wanted))?.flatten())).collect()
        })
    }

    fn add_deltas(&self, batches: &[DeltaBatch]) -> Result<()> {
        const SQL: &str = "SELECT sessions.id, head FROM records CROSS JOIN sessions ON sessions.key = session CROSS JOIN logs USING (key)
            WHERE session = ?1 AND kind = 'run' AND records.id = ?2 AND scope = '' AND tag IS NOT NULL AND head IS NOT NULL";
        self.write_as(WaitPolicy::Full, Commit::Unsynced, |tx| {
            for batch in batches {
                let head = tx.row(SQL, (batch.key, &batch.run_id), |row| {
                    unless_damaged(Head::decode(
                        &row.get(1)?,
                        &SessionRef { key: batch.key, id: row.get(0)? },
                    ))
                })?;
                if head.flatten().is_some_and(|head| head.state.edition == batch.edition) {
                    deltas::add(tx, batch)?;
                }
            }
            Ok(())
        })
    }

    fn news(&self, wanted: &[(SessionTag, u32)], checks_owners: bool) -> Result<Vec<Option<News>>> {
        const COUNT: &str = "SELECT length FROM sessions JOIN logs USING (key) WHERE key = ?1 AND created_at = ?2 AND id IS NOT NULL";
        self.read(WaitPolicy::Full, |tx| {
            let news = |&(SessionTag { key, created }, first): &(SessionTag, u32)| {
                let Some(count) = tx.value(COUNT, [key, created])? else { return Ok(None) };
                let rows = JournalRows { tx, session: key };
                let runs = if checks_owners { rows.open_runs()? } else { Vec::new() };
                Ok(Some(News {
                    count,
                    next_transition: rows.end()?.unwrap_or_default(),
                    is_cut_off: !runs.is_empty()
                        && !runs.iter().any(|(_, owner)| self.owners.is_alive(*owner)),
                    deltas: deltas::from(tx, key, first)?,
                }))
            };
            wanted.iter().map(news).collect()
        })
    }
}

impl Database {
    fn pending_in(&self, tx: &Transaction, key: SessionKey, row: &Row) -> Result<Option<Pending>> {
        let Some(session) = SessionRow::by_key(tx, key)? else { return Ok(None) };
        let rows = JournalRows { tx, session: key };
        let open = rows.open_runs()?.into_iter().map(|(run, owner)| (Some(owner), Record::Run(run)));
        let unfinished =
            journal::unfinished(&rows)?.map(|unfinished| (unfinished.worker, Record::Unfinished(unfinished)));
        let runs = open
            .chain(unfinished)
            .map(|(owner, record)| (record, owner.is_some_and(|owner| self.owners.is_alive(owner))));
        Ok(Some(Pending { session: session.record, record: rows.read(row)?, runs: runs.collect() }))
    }
}
