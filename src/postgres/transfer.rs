//! The engine's [`Transfer`].

use super::connection::{Batch, Database, Row, Sql, Statement, sql};
use super::tables::sessions::SessionRow;
use super::tables::tallies;
use super::upkeep::{deletion, gc};
use crate::base::Result;
use crate::engine::position::{pos, whole};
use crate::engine::{DeletedSession, Group, Payer, Provenance, SessionKey, SessionRef, Transfer};
use crate::model::EntrySpend;

impl Transfer for Database {
    fn provenance(&self, session: SessionKey) -> Result<Option<Provenance>> {
        Ok(SessionRow::by_key(&*self.pool, session)?
            .map(|row| Provenance { map: row.map, parent_alias: row.parent_alias }))
    }

    fn deleted_sessions(&self) -> Result<Vec<DeletedSession>> {
        const SQL: &str =
            "SELECT key, payer FROM @.sessions WHERE id IS NULL AND builder IS NULL ORDER BY key";
        let read =
            |row: &Row| Ok(DeletedSession { key: row.get(0)?, payer: row.optional_json(1, tallies::KEPT)? });
        self.pool.rows(sql!(SQL).slow())?.iter().map(read).collect()
    }

    fn kept_spend(&self, session: SessionKey) -> Result<Vec<Vec<EntrySpend>>> {
        const SQL: &str = "SELECT entries FROM @.kept_spend WHERE pos >= $1 AND pos < $2 ORDER BY pos";
        self.pool
            .rows(sql!(SQL, whole(session).start, whole(session).end))?
            .iter()
            .map(|row| row.json(0, tallies::KEPT))
            .collect()
    }

    fn delete_as(
        &self,
        session: &SessionRef,
        payer: Option<Payer>,
        kept: Vec<Vec<EntrySpend>>,
    ) -> Result<()> {
        let groups: Vec<Group> =
            (pos(session.key, 0)..).zip(kept).map(|(pos, entries)| Group { pos, entries }).collect();
        deletion::hide(self.writer()?, Batch::default(), (session, None), payer.as_ref(), &groups)?;
        gc::sweep(&self.pool)
    }
}
