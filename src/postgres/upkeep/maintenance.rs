//! The engine's [`Maintenance`]. The server's own structures and backups are its administrator's business.

use std::path::Path;

use super::inspection::PostgresInspection;
use super::{deletion, gc};
use crate::base::{ErrorKind, OnProgress, Result};
use crate::engine::{Inspection, KEPT_SPEND, Maintenance, Payer, SessionKey, SessionRef};
use crate::model::{EntrySpend, Optimized, Problem, Seq, Tally};
use crate::postgres::connection::{Database, Row, Sql, Statement, sql};

impl Maintenance for Database {
    /// A damaged record of spend cannot be rebuilt, and fails the reports it belongs to until a repair removes it.
    fn check_storage(&self, repair: bool) -> Result<Vec<Problem>> {
        const SQL: &str = "SELECT key, payer, tally, entries FROM @.sessions
                           LEFT JOIN @.kept_spend ON pos >= key << 32 AND pos < (key + 1) << 32 WHERE payer IS NOT NULL ORDER BY key";
        let verify = |row: &Row| {
            row.json::<Payer>(1, KEPT_SPEND)?;
            row.optional_json::<Tally>(2, KEPT_SPEND)?;
            row.optional_json::<Vec<EntrySpend>>(3, KEPT_SPEND)
        };
        let rows = self.pool.rows(sql!(SQL).slow())?;
        let mut damaged = rows
            .iter()
            .filter(|row| verify(row).is_err())
            .map(|row| row.get(0))
            .collect::<Result<Vec<SessionKey>>>()?;
        damaged.dedup();
        let message = "A deleted session's spend is damaged. A repair removes it".to_owned();
        let problems = vec![Problem { session_id: None, message, repaired: repair }; damaged.len()];
        if repair && !damaged.is_empty() {
            deletion::forget(self.writer()?, &damaged)?;
        }
        Ok(problems)
    }

    fn all_sessions(&self) -> Result<Vec<(SessionRef, Seq)>> {
        let rows = self.pool.rows(
            sql!("SELECT key, id, count FROM @.sessions JOIN @.heads USING (key) ORDER BY key").slow(),
        )?;
        rows.iter()
            .map(|row| Ok((SessionRef { key: row.get(0)?, id: row.text(1)? }, row.small(2)?)))
            .collect()
    }

    fn inspect(&self, session: SessionKey) -> Result<Option<Box<dyn Inspection + '_>>> {
        Ok(PostgresInspection::begin(self, session)?
            .map(|inspection| Box::new(inspection) as Box<dyn Inspection>))
    }

    /// The server reuses the space by itself.
    fn optimize(&self, _: OnProgress) -> Result<Optimized> {
        const SIZE: &str = "SELECT sum(pg_total_relation_size(oid))::bigint FROM pg_catalog.pg_class WHERE relkind = 'r'
                            AND relnamespace = (SELECT relnamespace FROM pg_catalog.pg_class WHERE oid = (SELECT tableoid FROM @.store))";
        let pool = self.writer()?;
        let size = || pool.row(sql!(SIZE))?.map_or(Ok(0), |row| row.get(0).map(i64::cast_unsigned));
        let bytes_before = size()?;
        gc::sweep(pool)?;
        gc::remove_empty_logs(pool, None)?;
        pool.run(sql!("DELETE FROM @.leases WHERE expires < now()"))?;
        pool.run(sql!("DELETE FROM @.receipts WHERE noted < now() - interval '1 day'").slow())?;
        Ok(Optimized { bytes_before, bytes_after: size()? })
    }

    fn backup(&self, _: &Path) -> Result<u64> {
        Err(ErrorKind::InvalidArgument.because(
            "A PostgreSQL store has no file to back up. Use pg_dump, or copyTo() or `pi-sessions copy` with a SQLite store",
        ))
    }
}
