//! The engine's [`SessionAccess`]. A read or a write is one transaction.

use std::sync::Arc;

use parking_lot::Mutex;

use super::commit;
use super::connection::{Database, Task, Transaction};
use super::snapshot::SqliteSnapshot;
use super::tables::{Head, SessionRow};
use crate::base::{Error, Micros, Result};
use crate::engine::{
    Change, Commit, EntryMap, OpenedSession, Reach, SessionAccess, SessionRef, Snapshot, WaitPolicy,
};
use crate::model::Edition;

pub(crate) struct SqliteSession {
    database: Arc<Database>,
    session: SessionRef,
    created: Option<Micros>,
    /// With the edition that it is of.
    map: Mutex<(Edition, Arc<EntryMap>)>,
}

impl SqliteSession {
    pub fn open(database: &Database, tx: &Transaction, row: SessionRow) -> Result<OpenedSession> {
        let session = row.record.reference();
        let state = Head::load(tx, &session)?.state;
        let created = tx.value("SELECT created_at FROM sessions WHERE key = ?1", [session.key])?;
        let map = Mutex::new((state.edition, Arc::new(row.entry_map(tx)?)));
        let access = Box::new(Self { database: database.shared()?, session, created, map });
        Ok(OpenedSession { record: row.record, state, access })
    }

    fn load(&self, tx: &Transaction) -> Result<(Head, Arc<EntryMap>)> {
        let head = Head::load_if_created(tx, &self.session, self.created)?;
        let mut map = self.map.lock();
        if map.0 != head.state.edition {
            let row =
                SessionRow::by_key(tx, self.session.key)?.ok_or_else(|| Error::damaged("its header"))?;
            *map = (head.state.edition, Arc::new(row.entry_map(tx)?));
        }
        Ok((head, Arc::clone(&map.1)))
    }
}

impl SessionAccess for SqliteSession {
    fn read(
        &self,
        wait: WaitPolicy,
        _: Reach,
        work: &mut dyn FnMut(&mut dyn Snapshot) -> Result<()>,
    ) -> Result<()> {
        self.database.read(wait, |tx| {
            let (head, map) = self.load(tx)?;
            work(&mut SqliteSnapshot::new(tx, &self.database.owners, &map, head))
        })
    }

    fn write<'e>(
        &self,
        wait: WaitPolicy,
        commit: Commit,
        prepare: &mut dyn FnMut(&mut dyn Snapshot) -> Result<Change<'e>>,
    ) -> Result<()> {
        let committed = self.database.write_as(wait, commit, |tx| {
            let (head, map) = self.load(tx)?;
            let mut snapshot = SqliteSnapshot::new(tx, &self.database.owners, &map, head);
            let change = prepare(&mut snapshot)?;
            commit::store(tx, &self.session, &map, snapshot.head, change)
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
