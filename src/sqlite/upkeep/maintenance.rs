//! The engine's [`Maintenance`].

use std::path::Path;

use super::inspection::SqliteInspection;
use super::{backup, optimize};
use crate::base::{OnProgress, Result, unless_damaged};
use crate::engine::{Inspection, Maintenance, SessionKey, SessionRef, WaitPolicy};
use crate::model::{MetadataFilter, Optimized, Problem, Seq};
use crate::sqlite::connection::{Database, Transaction};
use crate::sqlite::encoding::whole;
use crate::sqlite::tables::{kept_spend, metadata_terms, payers, search_index};

impl Maintenance for Database {
    fn check_storage(&self, repair: bool) -> Result<Vec<Problem>> {
        let faults = || -> Result<Vec<String>> {
            let faults: Vec<String> = self.read(WaitPolicy::Full, |tx| {
                // Any damage that this meets is for the check to describe.
                _ = search_index::refresh(tx);
                tx.column("PRAGMA integrity_check(20)", [])
            })?;
            Ok(faults.into_iter().filter(|fault| fault != "ok").collect())
        };
        let found = faults()?;
        let rebuild = |tx: &Transaction| tx.script("REINDEX").and_then(|()| search_index::discard(tx));
        let repaired = repair
            && !found.is_empty()
            && self.write(WaitPolicy::Full, rebuild).is_ok()
            && faults()?.is_empty();
        let problem =
            |fault| Problem { session_id: None, message: format!("SQLite reports: {fault}"), repaired };
        Ok(found.into_iter().map(problem).chain(check_payers(self, repair)?).collect())
    }

    fn all_sessions(&self) -> Result<Vec<(SessionRef, Seq)>> {
        const SQL: &str = "SELECT sessions.key, id, coalesce(length, 0) FROM sessions NOT INDEXED
                           LEFT JOIN logs USING (key) WHERE id IS NOT NULL";
        self.read(WaitPolicy::Full, |tx| {
            tx.rows(SQL, [], |row| Ok((SessionRef { key: row.get(0)?, id: row.get(1)? }, row.get(2)?)))
        })
    }

    fn inspect(&self, session: SessionKey) -> Result<Option<Box<dyn Inspection + '_>>> {
        match self.read(WaitPolicy::Full, |tx| SqliteInspection::begin(self, tx, session))? {
            Some(inspection) => Ok(Some(Box::new(inspection))),
            None => Ok(None),
        }
    }

    fn optimize(&self, on_progress: OnProgress) -> Result<Optimized> {
        optimize::optimize(self, on_progress)
    }

    fn backup(&self, file: &Path) -> Result<u64> {
        backup::backup(self, file)
    }
}

/// A damaged record of spend cannot be rebuilt, and fails the reports it belongs to until a repair removes it.
fn check_payers(database: &Database, repair: bool) -> Result<Vec<Problem>> {
    let verify = |tx: &Transaction, log| {
        let payer = payers::load(tx, log)?.and_then(|deleted| deleted.payer);
        kept_spend::entries(tx, whole(log))?;
        metadata_terms::is_complete(tx, log, &payer.map(|payer| payer.metadata.terms()).unwrap_or_default())
    };
    let mut problems = Vec::new();
    for log in database.read(WaitPolicy::Full, |tx| payers::candidates(tx, &MetadataFilter::ANY))? {
        let (message, mend): (_, fn(&Transaction, SessionKey) -> Result<()>) =
            match unless_damaged(database.read(WaitPolicy::Full, |tx| verify(tx, log)))? {
                Some(true) => continue,
                Some(false) => {
                    ("A deleted session's spend is missing from the index of metadata", payers::reindex)
                }
                None => ("A deleted session's spend is damaged. A repair removes it", payers::forget),
            };
        if repair {
            database.write(WaitPolicy::Full, |tx| mend(tx, log))?;
        }
        problems.push(Problem { session_id: None, message: message.into(), repaired: repair });
    }
    Ok(problems)
}
