//! Verifies a store, and rebuilds what can be derived again.

mod stored;

use serde::Serialize;

use self::stored::Stored;
use super::database::Pace;
use super::head::{Head, id_hash};
use super::journal::{self, Rows};
use super::position::{Key, log_of, seq_of};
use super::tx::Tx;
use super::view::View;
use super::{Store, catalog, search};
use crate::entry::Seq;
use crate::progress::Meter;
use crate::state::Replay;
use crate::{ErrorKind, OnProgress, Result, Text};

/// What [`Store::check`] found.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct CheckReport {
    /// Whether no problem is left.
    pub ok: bool,
    /// How many sessions were checked.
    pub sessions: u32,
    /// How many entries passed their checksum, shared ones once for each session.
    pub entries: u64,
    /// Everything that was wrong.
    pub problems: Vec<Problem>,
}

/// Something wrong with a store.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Problem {
    /// The session it affects, if it is only one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub session_id: Option<Text>,
    /// What is wrong.
    pub message: String,
    /// Whether it has been put right.
    pub repaired: bool,
}

impl Store {
    /// Runs SQLite's integrity check, verifies every checksum, and compares derived state with a rebuild.
    /// With `repair` it stores the rebuild where they differ. Entries are never changed.
    pub fn check(&self, repair: bool, on_progress: OnProgress) -> Result<CheckReport> {
        let mut checker = Checker {
            store: self,
            repair,
            report: CheckReport::default(),
            meter: Meter::new(0, on_progress),
        };
        let outcome = checker.database();
        checker.note_damage(None, outcome)?;
        let Checker { mut report, .. } = checker;
        report.ok = report.problems.iter().all(|problem| problem.repaired);
        Ok(report)
    }
}

struct Checker<'a> {
    store: &'a Store,
    repair: bool,
    report: CheckReport,
    meter: Meter<'a>,
}

impl Checker<'_> {
    fn database(&mut self) -> Result<()> {
        let pages = self.pages();
        self.note_damage(None, pages)?;
        let sql = "SELECT sessions.key, id, length FROM sessions NOT INDEXED LEFT JOIN logs USING (key) WHERE id IS NOT NULL";
        let sessions: Vec<(Key, Text, Option<Seq>)> =
            self.store.read(|tx| tx.rows(sql, [], |row| Ok((row.get(0)?, row.get(1)?, row.get(2)?))))?;
        self.meter.progress.total =
            sessions.iter().map(|(_, _, length)| u64::from(length.unwrap_or_default())).sum();
        for (key, id, _) in sessions {
            let outcome = self.session(key, &id);
            // A session that is deleted while it is read has not been damaged.
            if outcome.is_ok() || self.store.read(|tx| catalog::is_visible(tx, key))? {
                self.report.sessions += 1;
                self.note_damage(Some(&id), outcome)?;
            }
        }
        Ok(())
    }

    fn pages(&mut self) -> Result<()> {
        let faults = || -> Result<Vec<String>> {
            let faults: Vec<String> = self.store.read(|tx| tx.column("PRAGMA integrity_check(20)", []))?;
            Ok(faults.into_iter().filter(|fault| fault != "ok").collect())
        };
        let found = faults()?;
        let rebuild = |tx: &Tx| tx.script("REINDEX").and_then(|()| search::discard_index(tx));
        let is_repaired =
            self.repair && !found.is_empty() && self.store.write(rebuild).is_ok() && faults()?.is_empty();
        for fault in found {
            self.note(None, format!("SQLite reports: {fault}"), is_repaired);
        }
        Ok(())
    }

    fn session(&mut self, key: Key, id: &Text) -> Result<()> {
        let Some(stored) = self.read(|tx| Stored::load(tx, key))? else { return Ok(()) };
        let (mut replay, mut ids, mut range) = (Replay::default(), Vec::new(), 0..stored.count);
        while !range.is_empty() {
            let page =
                self.read(|tx| View::new(tx, &stored.layout, Head::default()).next_page(&mut range, None))?;
            for entry in &page {
                let pos = stored.layout.run_at(replay.push(entry)?).pos;
                ids.push((log_of(pos), id_hash(entry.id()), seq_of(pos)));
            }
            self.report.entries += page.len() as u64;
            self.meter.advance(page.len() as u64)?;
        }
        if !stored.agrees_with(&replay.derived, &ids) {
            let is_repaired =
                self.repair && self.store.write(|tx| stored.replace(tx, &replay.derived, &ids))?;
            self.note(
                Some(id),
                "Its derived state differs from a rebuild from its entries".into(),
                is_repaired,
            );
        }
        if !self.read(|tx| Rows { tx, session: key }.match_replay())? {
            let is_repaired = self.repair
                && self.store.write(|tx| journal::rebuild(&Rows { tx, session: key })).map(|()| true)?;
            self.note(
                Some(id),
                "Its journal's state differs from a replay of its transitions".into(),
                is_repaired,
            );
        }
        self.read(|tx| journal::verify_host_values(tx, key))
    }

    fn read<T>(&self, work: impl FnOnce(&Tx) -> Result<T>) -> Result<T> {
        self.store.database.read(Pace::Patient, work)
    }

    fn note_damage(&mut self, session: Option<&Text>, outcome: Result<()>) -> Result<()> {
        match outcome {
            Err(error) if error.kind() == ErrorKind::Corrupt => {
                self.note(session, error.without_advice(), false);
                Ok(())
            }
            other => other,
        }
    }

    fn note(&mut self, session: Option<&Text>, message: String, repaired: bool) {
        self.report.problems.push(Problem { session_id: session.cloned(), message, repaired });
    }
}
