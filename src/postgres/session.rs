//! The engine's [`SessionAccess`]. A write is prepared on what the handle last saw, and again if that was out of date.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::sync::Arc;

use parking_lot::Mutex;

use super::attempts::Attempts;
use super::commit;
use super::commit::Basis;
use super::connection::{Database, Row, Sql, Statement, sql};
use super::known::Known;
use super::snapshot::{PostgresSnapshot, SECOND_STRIDE};
use super::tables::sessions::{Head, SessionRow, Stamp};
use super::tables::{entries, journal};
use crate::base::{Error, ErrorKind, Result};
use crate::engine::{
    Change, Commit, EntryMap, OpenedSession, Reach, SessionAccess, SessionRecord, SessionRef, Snapshot,
    WaitPolicy,
};
use crate::model::{Edition, RecordKey};

pub(crate) struct PostgresSession {
    database: Database,
    session: SessionRef,
    birth: i64,
    /// With the edition that it is of.
    map: Mutex<(Edition, Arc<EntryMap>)>,
    seen: Mutex<Seen>,
}

struct Seen {
    head: Head,
    known: Known,
    writer: i64,
    /// Whether the last write's outcome is unknown.
    is_in_doubt: bool,
}

impl Seen {
    fn take(&mut self, head: Head) {
        // Under its old name, the handle would make a version a second time that the server has lost.
        if head.stamp.version < self.head.stamp.version {
            self.writer = commit::random_name();
        }
        if head.stamp != self.head.stamp {
            self.known = Known::default();
        }
        self.head = head;
    }
}

/// Runs a query only while the session has all that it had at some moment. Its key may be another's by then.
struct StillAt<'a> {
    session: &'a PostgresSession,
    count: i64,
}

impl Sql for StillAt<'_> {
    fn rows(&self, query: Statement) -> Result<Vec<Row>> {
        const CONDITION: &str = ") answer WHERE (SELECT @.unchanged(EXISTS (
                                     SELECT FROM @.heads WHERE key = $1 AND birth = $2 AND count >= $3)))";
        let PostgresSession { database, session, birth, .. } = self.session;
        database.pool.rows(sql!("SELECT * FROM (").then(query).then(sql!(
            CONDITION,
            session.key,
            *birth,
            self.count
        )))
    }
}

impl PostgresSession {
    pub fn open(database: &Database, row: SessionRow) -> Result<OpenedSession> {
        Ok(Self::at(database, row.record, row.map, row.head?))
    }

    pub fn at(database: &Database, record: SessionRecord, map: EntryMap, head: Head) -> OpenedSession {
        let (state, birth) = (head.state.clone(), head.birth);
        let seen = Mutex::new(Seen {
            head,
            known: Known::default(),
            writer: commit::random_name(),
            is_in_doubt: false,
        });
        let map = Mutex::new((state.edition, Arc::new(map)));
        let access =
            Box::new(Self { database: database.clone(), session: record.reference(), birth, map, seen });
        OpenedSession { record, state, access }
    }

    fn load(&self) -> Result<Head> {
        Head::load(&*self.database.pool, &self.session, self.birth)
    }

    /// In the same statement, the last entries that this handle has seen, whether there are runs or waiters, and what is unfinished.
    fn load_with_end(&self) -> Result<(Head, Known, entries::Rows)> {
        const HEAD: &str = "SELECT NULL::bigint, NULL::bigint, NULL::bytea, version, writer, birth, state,
                                   EXISTS (SELECT FROM @.records WHERE session = $1 AND owner IS NOT NULL AND key <> $3),
                                   EXISTS (SELECT FROM @.waiters WHERE session = $1),
                                   (SELECT record FROM @.records WHERE session = $1 AND key = $3)
                            FROM @.heads WHERE key = $1 AND birth = $2";
        let (count, mut query) = (
            self.seen.lock().head.state.count,
            sql!(HEAD, self.session.key, self.birth, journal::hashed(&RecordKey::Unfinished)),
        );
        if count > 0 {
            query = query
                .then(sql!("UNION ALL SELECT *, NULL, NULL, NULL, NULL, NULL, NULL, NULL FROM ("))
                .then(entries::query_back(&self.map.lock().1, count.saturating_sub(SECOND_STRIDE)..count))
                .then(sql!(") latest"));
        }
        let mut rows = self.database.pool.rows(query)?;
        let place = rows.iter().position(|row| row.get(0) == Ok(None::<i64>));
        let row = rows.swap_remove(place.ok_or_else(|| Error::session_not_found(&self.session.id))?);
        let (has_runs, has_waiters): (bool, bool) = (row.get(7)?, row.get(8)?);
        let known = Known {
            open_runs: (!has_runs).then(BTreeSet::new),
            has_no_waiters: !has_waiters,
            records: [(RecordKey::Unfinished, row.optional_json(9, journal::WHAT)?)].into(),
            item_head: None,
        };
        Ok((Head::read(&row, 3)?, known, entries::by_position(rows)?))
    }

    /// A map that is newer than `head` does no harm, since it leads to the same entries.
    fn map_at(&self, head: &Head) -> Result<Arc<EntryMap>> {
        let mut map = self.map.lock();
        if map.0 != head.state.edition {
            let row = SessionRow::by_reference(&*self.database.pool, &self.session)?
                .filter(|row| row.birth == self.birth);
            *map = (
                head.state.edition,
                Arc::new(row.ok_or_else(|| Error::session_not_found(&self.session.id))?.map),
            );
        }
        Ok(Arc::clone(&map.1))
    }

    fn since(&self, head: &Head) -> StillAt<'_> {
        StillAt { session: self, count: head.state.count.into() }
    }
}

impl SessionAccess for PostgresSession {
    fn read(
        &self,
        _: WaitPolicy,
        reach: Reach,
        work: &mut dyn FnMut(&mut dyn Snapshot) -> Result<()>,
    ) -> Result<()> {
        let (mut head, mut known, mut last_entries) = match reach {
            Reach::Any => (self.load()?, Known::default(), None),
            Reach::Seen => (self.seen.lock().head.clone(), Known::default(), None),
            Reach::End => self.load_with_end().map(|(head, known, rows)| (head, known, Some(rows)))?,
        };
        let mut attempts = Attempts::on(&self.database, self.session.key, self.seen.lock().writer);
        loop {
            let (sql, map) = (self.since(&head), self.map_at(&head)?);
            let mut snapshot = PostgresSnapshot::new(&sql, &map, &head.state, known.clone());
            if let Some(rows) = last_entries.take() {
                snapshot.start_with(rows);
            }
            let outcome = work(&mut snapshot);
            let is_settled = outcome.as_ref().map_or_else(is_final, |()| snapshot.is_of_one_moment());
            let has_live_answers = snapshot.has_live_answers();
            // After an error this also tells whether the session has been deleted meanwhile.
            let latest = if is_settled { None } else { Some(self.load()?) };
            let Some(latest) = latest.filter(|latest| has_live_answers && latest.stamp != head.stamp) else {
                let mut seen = self.seen.lock();
                seen.take(head);
                if !known.is_empty() {
                    seen.known = known;
                }
                return outcome;
            };
            known = Known::default();
            head = if attempts.pause()? { self.load()? } else { latest };
        }
    }

    fn write<'e>(
        &self,
        _: WaitPolicy,
        _: Commit,
        prepare: &mut dyn FnMut(&mut dyn Snapshot) -> Result<Change<'e>>,
    ) -> Result<()> {
        let seen = &mut *self.seen.lock();
        let (pool, mut attempts) =
            (self.database.writer()?, Attempts::on(&self.database, self.session.key, seen.writer));
        let (mut may_assume, mut is_fresh) = (true, false);
        loop {
            let (sql, stamp, writer) = (self.since(&seen.head), seen.head.stamp, seen.writer);
            let map = self.map_at(&seen.head)?;
            let mut snapshot = PostgresSnapshot::new(&sql, &map, &seen.head.state, seen.known.clone());
            snapshot.assumed = may_assume.then(RefCell::default);
            let outcome = prepare(&mut snapshot);
            let has_live_answers = snapshot.has_live_answers() || !seen.known.is_empty();
            let (assumed, known) =
                (snapshot.assumed.unwrap_or_default().into_inner(), snapshot.known.into_inner());
            let (latest, is_write) = match outcome {
                Err(error) if is_final(&error) => return Err(error),
                Ok(change) if !change.is_empty() => {
                    let basis = Basis { map: &map, head: &seen.head, assumed, writer };
                    let stored = commit::store(&self.database, basis, &change);
                    if stored.is_err() {
                        // Under a new name, a later write cannot be taken for this one, whose fate may be unknown.
                        (seen.writer, seen.is_in_doubt) = (commit::random_name(), true);
                    }
                    if stored? {
                        (seen.head.stamp, seen.is_in_doubt) =
                            (Stamp { version: stamp.version + 1, writer }, false);
                        seen.known = known.after(&change);
                        if let Some(append) = change.append {
                            seen.head.state = append.state;
                        }
                        return Ok(());
                    }
                    attempts.pause()?;
                    (self.load()?, true)
                }
                nothing_to_store => {
                    let latest = self.load()?;
                    let has_looked = assumed.ids.is_empty() && assumed.keys.is_empty();
                    if has_looked && (latest.stamp == stamp || (is_fresh && !has_live_answers)) {
                        // It may have found the write that is in doubt, and be about to acknowledge that.
                        if seen.is_in_doubt && nothing_to_store.is_ok() {
                            pool.confirm(sql!("SELECT"))?;
                            seen.is_in_doubt = false;
                        }
                        return nothing_to_store.map(drop);
                    }
                    (if attempts.pause()? { self.load()? } else { latest }, false)
                }
            };
            // If nobody else has written, an id or key was taken after all, or it is another's turn.
            (may_assume, is_fresh) = (is_write && latest.stamp != stamp, true);
            seen.take(latest);
            attempts.write_as(seen.writer);
        }
    }
}

/// Whether an error has nothing to do with what was seen of the session.
fn is_final(error: &Error) -> bool {
    matches!(error.kind(), ErrorKind::Busy | ErrorKind::Io | ErrorKind::Closed | ErrorKind::Aborted)
}
