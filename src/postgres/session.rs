//! The engine's [`SessionAccess`]. A write is prepared on what the handle last saw, and again if that was out of date.

use parking_lot::Mutex;

use super::attempts::Attempts;
use super::commit;
use super::commit::Basis;
use super::connection::{Database, Row, Sql, Statement, sql};
use super::snapshot::PostgresSnapshot;
use super::tables::sessions::{Head, SessionRow, Stamp};
use crate::base::{Error, ErrorKind, Result};
use crate::engine::{
    Change, EntryMap, OpenedSession, SessionAccess, SessionRecord, SessionRef, Snapshot, WaitPolicy,
};

pub(crate) struct PostgresSession {
    database: Database,
    session: SessionRef,
    birth: i64,
    map: EntryMap,
    seen: Mutex<Seen>,
}

struct Seen {
    head: Head,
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
        let seen = Mutex::new(Seen { head, writer: commit::random_name(), is_in_doubt: false });
        let access =
            Box::new(Self { database: database.clone(), session: record.reference(), birth, map, seen });
        OpenedSession { record, state, access }
    }

    fn load(&self) -> Result<Head> {
        Head::load(&*self.database.pool, &self.session, self.birth)
    }

    fn since(&self, head: &Head) -> StillAt<'_> {
        StillAt { session: self, count: head.state.count.into() }
    }
}

impl SessionAccess for PostgresSession {
    fn read(&self, _: WaitPolicy, work: &mut dyn FnMut(&mut dyn Snapshot) -> Result<()>) -> Result<()> {
        let (mut head, mut attempts) =
            (self.load()?, Attempts::on(&self.database, self.session.key, self.seen.lock().writer));
        loop {
            let sql = self.since(&head);
            let mut snapshot = PostgresSnapshot::new(&sql, &self.map, &head.state);
            let outcome = work(&mut snapshot);
            let is_settled = outcome.as_ref().map_or_else(is_final, |()| snapshot.is_of_one_moment());
            let has_live_answers = snapshot.has_live_answers();
            // After an error this also tells whether the session has been deleted meanwhile.
            let latest = if is_settled { None } else { Some(self.load()?) };
            let Some(latest) = latest.filter(|latest| has_live_answers && latest.stamp != head.stamp) else {
                self.seen.lock().take(head);
                return outcome;
            };
            head = if attempts.pause()? { self.load()? } else { latest };
        }
    }

    fn write<'e>(
        &self,
        _: WaitPolicy,
        prepare: &mut dyn FnMut(&mut dyn Snapshot) -> Result<Change<'e>>,
    ) -> Result<()> {
        let seen = &mut *self.seen.lock();
        let (pool, mut attempts) =
            (self.database.writer()?, Attempts::on(&self.database, self.session.key, seen.writer));
        let (mut assumes, mut is_fresh) = (true, false);
        loop {
            let (sql, stamp, writer) = (self.since(&seen.head), seen.head.stamp, seen.writer);
            let mut snapshot = PostgresSnapshot::new(&sql, &self.map, &seen.head.state);
            snapshot.assumed_unused = assumes.then(Vec::new);
            let outcome = prepare(&mut snapshot);
            let (unused, has_live_answers) =
                (snapshot.assumed_unused.take().unwrap_or_default(), snapshot.has_live_answers());
            let (latest, is_write) = match outcome {
                Err(error) if is_final(&error) => return Err(error),
                Ok(change) if !change.is_empty() => {
                    let stored = commit::store(
                        pool,
                        Basis { map: &self.map, head: &seen.head, unused, writer },
                        &change,
                    );
                    if stored.is_err() {
                        // Under a new name, a later write cannot be taken for this one, whose fate may be unknown.
                        (seen.writer, seen.is_in_doubt) = (commit::random_name(), true);
                    }
                    if stored? {
                        (seen.head.stamp, seen.is_in_doubt) =
                            (Stamp { version: stamp.version + 1, writer }, false);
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
                    if unused.is_empty() && (latest.stamp == stamp || (is_fresh && !has_live_answers)) {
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
            // If nobody else has written, an id was taken after all, or it is another's turn.
            (assumes, is_fresh) = (is_write && latest.stamp != stamp, true);
            seen.take(latest);
            attempts.write_as(seen.writer);
        }
    }
}

/// Whether an error has nothing to do with what was seen of the session.
fn is_final(error: &Error) -> bool {
    matches!(error.kind(), ErrorKind::Busy | ErrorKind::Io | ErrorKind::Closed | ErrorKind::Aborted)
}
