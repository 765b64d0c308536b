//! The engine's [`SessionAccess`]. A read or a write is one transaction.

use std::sync::Arc;

use super::commit;
use super::connection::{Database, Task, Transaction};
use super::snapshot::SqliteSnapshot;
use super::tables::{Head, SessionRow};
use crate::base::{Micros, Result};
use crate::engine::{
    Change, Commit, EntryMap, OpenedSession, Reach, SessionAccess, SessionRef, Snapshot, WaitPolicy,
};

pub(crate) struct SqliteSession {
    database: Arc<Database>,
    session: SessionRef,
    created: Option<Micros>,
    map: EntryMap,
}

impl SqliteSession {
    pub fn open(database: &Database, tx: &Transaction, row: SessionRow) -> Result<OpenedSession> {
        let session = row.record.reference();
        let state = Head::load(tx, &session)?.state;
        let created = tx.value("SELECT created_at FROM sessions WHERE key = ?1", [session.key])?;
        let access =
            Box::new(Self { database: database.shared()?, session, created, map: row.entry_map(tx)? });
        Ok(OpenedSession { record: row.record, state, access })
    }

    fn snapshot<'t>(&'t self, tx: &'t Transaction<'t>) -> Result<SqliteSnapshot<'t>> {
        let head = Head::load_if_created(tx, &self.session, self.created)?;
        Ok(SqliteSnapshot::new(tx, &self.database.owners, &self.map, head))
    }
}

impl SessionAccess for SqliteSession {
    fn read(
        &self,
        wait: WaitPolicy,
        _: Reach,
        work: &mut dyn FnMut(&mut dyn Snapshot) -> Result<()>,
    ) -> Result<()> {
        self.database.read(wait, |tx| work(&mut self.snapshot(tx)?))
    }

    fn write<'e>(
        &self,
        wait: WaitPolicy,
        commit: Commit,
        prepare: &mut dyn FnMut(&mut dyn Snapshot) -> Result<Change<'e>>,
    ) -> Result<()> {
        let committed = self.database.write_as(wait, commit, |tx| {
            let mut snapshot = self.snapshot(tx)?;
            let change = prepare(&mut snapshot)?;
            commit::store(tx, &self.session, &self.map, snapshot.head, change)
        })?;
        for owner in committed.dead_owners {
            self.database.owners.remove_file(owner);
        }
        if committed.is_packing_due {
            self.database.request(Task::Pack(self.session.key));
        }
        Ok(())
    }
}
