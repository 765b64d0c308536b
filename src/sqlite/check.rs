//! Verifies a store, and rebuilds what can be derived again.

use std::collections::HashSet;

use serde::Serialize;

use super::catalog::Listing;
use super::database::Pace;
use super::head::{Head, IdHash, id_hash, index_id};
use super::journal::{self, Rows};
use super::layout::Layout;
use super::position::{Key, log_of, seq_of, whole};
use super::seal::Sealed;
use super::tx::Tx;
use super::view::View;
use super::{Store, derived, search};
use crate::entry::Seq;
use crate::progress::Meter;
use crate::state::{Derived, Replay};
use crate::{ErrorKind, Json, OnProgress, Result, Text, json, time};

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
            if outcome.is_ok() || self.store.read(|tx| super::catalog::is_visible(tx, key))? {
                self.report.sessions += 1;
                self.note_damage(Some(&id), outcome)?;
            }
        }
        Ok(())
    }

    fn pages(&mut self) -> Result<()> {
        let faults = || {
            let faults: Vec<String> = self.store.read(|tx| tx.column("PRAGMA integrity_check(20)", []))?;
            Result::Ok(faults.into_iter().filter(|fault| fault != "ok").collect::<Vec<_>>())
        };
        let found: Result<Vec<String>> = faults();
        let mut left = found.clone()?;
        if self.repair
            && !left.is_empty()
            && self.store.write(|tx| tx.script("REINDEX").and_then(|()| search::discard_index(tx))).is_ok()
        {
            left = faults()?;
        }
        for fault in found? {
            self.note(None, format!("SQLite reports: {fault}"), left.is_empty());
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
        self.read(|tx| verify_host_values(tx, key))
    }

    fn read<T>(&self, work: impl FnOnce(&Tx) -> Result<T>) -> Result<T> {
        self.store.database.read(Pace::Patient, work)
    }

    fn note_damage(&mut self, session: Option<&Text>, outcome: Result<()>) -> Result<()> {
        match outcome {
            Err(error) if error.kind() == ErrorKind::Corrupt => {
                let message = error.to_string();
                self.note(session, message.split(". Run check()").next().unwrap_or_default().into(), false);
                Ok(())
            }
            other => other,
        }
    }

    fn note(&mut self, session: Option<&Text>, message: String, repaired: bool) {
        self.report.problems.push(Problem { session_id: session.cloned(), message, repaired });
    }
}

type IndexedId = (Key, IdHash, Seq);

/// A session's derived state at one moment.
struct Stored {
    listing: Listing,
    layout: Layout,
    count: Seq,
    /// None if any of it is damaged.
    derived: Option<(Derived, HashSet<IndexedId>)>,
}

impl Stored {
    fn load(tx: &Tx, key: Key) -> Result<Option<Self>> {
        let Some(listing) = Listing::by_key(tx, key)? else { return Ok(None) };
        let layout = listing.layout(tx)?;
        let head = Head::load(tx, &listing.identity());
        // Of several witnesses the highest counts, so that a lost entry is reported and never forgotten.
        let logged = tx.value::<Seq>("SELECT length FROM logs WHERE key = ?1", [key]).unwrap_or_default();
        let count = head
            .as_ref()
            .map_or(logged.unwrap_or_default(), |head| head.state.count)
            .max(entries_present(tx, &layout)?);
        let derived = head.and_then(|head| {
            let mut ids: HashSet<IndexedId> = head.recent().map(|(hash, seq)| (key, hash, seq)).collect();
            for &log in &layout.logs {
                ids.extend(tx.rows("SELECT hash, seq FROM entry_ids WHERE log = ?1", [log], |row| {
                    Ok((log, row.get(0)?, row.get(1)?))
                })?);
            }
            Ok((derived::load(tx, key, head.state)?, ids))
        });
        Ok(Some(Self { listing, layout, count, derived: derived.ok().filter(|_| logged == Some(count)) }))
    }

    fn agrees_with(&self, rebuilt: &Derived, ids: &[IndexedId]) -> bool {
        self.derived.as_ref().is_some_and(|(stored, indexed)| {
            // As text, so that a total of NaN equals itself.
            json::encode(&stored.state) == json::encode(&rebuilt.state)
                && (&stored.labels, &stored.marks) == (&rebuilt.labels, &rebuilt.marks)
                && ids.iter().all(|id| indexed.contains(id))
        })
    }

    /// False if the session has changed since it was read.
    fn replace(&self, tx: &Tx, rebuilt: &Derived, ids: &[IndexedId]) -> Result<bool> {
        let (key, range) = (self.listing.key, whole(self.listing.key));
        if !super::catalog::is_visible(tx, key)? || entries_present(tx, &self.layout)? != self.count {
            return Ok(false);
        }
        tx.run("DELETE FROM labels WHERE session = ?1", [key])?;
        tx.run("DELETE FROM marks WHERE pos >= ?1 AND pos < ?2", [range.start, range.end])?;
        let mut write_next = derived::writer(key, rebuilt);
        while write_next(tx)? {}
        ids.iter().try_for_each(|&(log, hash, seq)| index_id(tx, log, (hash, seq)))?;
        let head =
            Head { state: rebuilt.state.clone(), recent_ids: Vec::new() }.seal(&self.listing.identity())?;
        let sql = "INSERT INTO logs (key, length, updated_at, loose_from, loose_bytes, head) VALUES (?1, ?2, ?3, ?2, 0, ?4)
                           ON CONFLICT DO UPDATE SET length = ?2, head = ?4";
        tx.run(sql, (key, self.count, time::now(), head)).map(|_| true)
    }
}

fn entries_present(tx: &Tx, layout: &Layout) -> Result<Seq> {
    const SQL: &str = "SELECT pos + count FROM chunks WHERE pos >= ?1 AND pos < ?2 ORDER BY pos DESC LIMIT 1";
    let own = tx.value(SQL, [whole(layout.key).start, whole(layout.key).end])?.map_or(0, seq_of);
    Ok(own.max(layout.loans.last().map_or(0, |loan| loan.seq.saturating_add(loan.length))))
}

fn verify_host_values(tx: &Tx, key: Key) -> Result<()> {
    const SQL: &str = "SELECT pos, event FROM turn_events WHERE pos >= ?2 AND pos < ?3
                       UNION ALL SELECT session, state FROM host_state WHERE session = ?1";
    tx.each(SQL, [key, whole(key).start, whole(key).end], |row| {
        row.get::<_, Sealed>(1)?.open::<Json>(row.get(0)?, "a value in its journal").map(|_| true)
    })
}
