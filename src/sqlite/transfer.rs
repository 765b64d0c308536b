//! The engine's [`Transfer`].

use super::connection::{Database, schema};
use super::encoding::pos;
use super::tables::{KeptTally, PayerRow, SessionRow, kept_spend, sessions};
use super::upkeep::gc;
use crate::base::Result;
use crate::engine::{DeletedSession, Group, Payer, Provenance, SessionKey, SessionRef, Transfer, WaitPolicy};
use crate::model::EntrySpend;

impl Transfer for Database {
    fn provenance(&self, session: SessionKey) -> Result<Option<Provenance>> {
        self.read(WaitPolicy::Full, |tx| {
            let Some(row) = SessionRow::by_key(tx, session)? else { return Ok(None) };
            let parent_alias = tx.value("SELECT parent_file FROM sessions WHERE key = ?1", [session])?;
            Ok(Some(Provenance { map: row.entry_map(tx)?, parent_alias }))
        })
    }

    fn deleted_sessions(&self) -> Result<Vec<DeletedSession>> {
        self.read(WaitPolicy::Full, |tx| {
            if !schema::has_version_2(tx)? {
                return Ok(Vec::new());
            }
            let deleted =
                |key| Ok(DeletedSession { key, payer: PayerRow::load(tx, key)?.and_then(|row| row.payer) });
            tx.column("SELECT session FROM payers ORDER BY session", [])?.into_iter().map(deleted).collect()
        })
    }

    fn kept_spend(&self, session: SessionKey) -> Result<Vec<Vec<EntrySpend>>> {
        self.read(WaitPolicy::Full, |tx| {
            kept_spend::of_log(tx, session)?
                .into_iter()
                .map(|(pos, _)| kept_spend::entries(tx, pos))
                .collect()
        })
    }

    fn delete_as(
        &self,
        reference: &SessionRef,
        payer: Option<Payer>,
        kept: Vec<Vec<EntrySpend>>,
    ) -> Result<()> {
        let session = reference.key;
        let row = PayerRow { log: session, is_kept: !kept.is_empty(), payer };
        self.write(WaitPolicy::Full, |tx| {
            if !sessions::exists(tx, reference)? {
                return Ok(());
            }
            for (pos, entries) in (pos(session, 0)..).zip(kept) {
                KeptTally::of(&Group { pos, entries })?.insert(tx)?;
            }
            sessions::hide(tx, session)?;
            row.save(tx)
        })?;
        gc::collect(self, WaitPolicy::Full, &[session])
    }
}
