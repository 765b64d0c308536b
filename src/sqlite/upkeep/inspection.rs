//! A session as the database has it, for `check` to compare with a rebuild.

use std::collections::HashSet;
use std::ops::Range;

use crate::base::{Result, abort, time, unless_damaged};
use crate::engine::{EntryMap, Inspection, SessionKey, SessionRef, WaitPolicy};
use crate::model::{Derived, Entry, JournalStep, Record, Seq, State, StoredTransition};
use crate::sqlite::connection::{Database, Transaction};
use crate::sqlite::encoding::{Pos, log_of, seq_of, whole};
use crate::sqlite::tables::{
    Head, IdHash, JournalRows, SessionRow, derived, id_hash, index_id, metadata_terms, sessions,
};

/// A row of `entry_ids`.
type IndexedId = (SessionKey, IdHash, Seq);

pub(crate) struct SqliteInspection<'a> {
    database: &'a Database,
    session: SessionRef,
    map: EntryMap,
    unread: Range<Seq>,
    /// None if the head is damaged.
    state: Option<State>,
    /// What the index of ids must hold for the entries read so far.
    expected_ids: Vec<IndexedId>,
    /// None if any of it is damaged.
    stored: Option<(Derived, HashSet<IndexedId>)>,
}

impl<'a> SqliteInspection<'a> {
    pub fn begin(database: &'a Database, tx: &Transaction, key: SessionKey) -> Result<Option<Self>> {
        let Some(row) = SessionRow::by_key(tx, key)? else { return Ok(None) };
        let (session, map) = (row.record.reference(), row.entry_map(tx)?);
        let head = Head::load(tx, &session);
        // The count is stored in three ways. The highest wins, so that a lost entry is reported and never forgotten.
        let length = tx.value::<Seq>("SELECT length FROM logs WHERE key = ?1", [key]).unwrap_or_default();
        let counted = head.as_ref().map_or(length.unwrap_or_default(), |head| head.state.count);
        let count = counted.max(entries_present(tx, &map)?);
        let state = head.as_ref().ok().map(|head| head.state.clone());
        let stored = head.and_then(|head| {
            let mut ids: HashSet<IndexedId> = head.recent().map(|(hash, seq)| (key, hash, seq)).collect();
            for &log in &map.logs {
                ids.extend(tx.rows("SELECT hash, seq FROM entry_ids WHERE log = ?1", [log], |row| {
                    Ok((log, row.get(0)?, row.get(1)?))
                })?);
            }
            Ok((derived::load(tx, key, head.state)?, ids))
        });
        abort::check()?;
        let is_findable = metadata_terms::is_complete(tx, key, &row.record.header.terms())?;
        let stored = stored.ok().filter(|_| length == Some(count) && is_findable);
        Ok(Some(Self { database, session, map, unread: 0..count, state, expected_ids: Vec::new(), stored }))
    }
}

impl Inspection for SqliteInspection<'_> {
    fn state(&self) -> Option<&State> {
        self.state.as_ref()
    }

    fn next_page(&mut self) -> Result<Vec<Entry>> {
        let first = self.unread.start;
        let page =
            self.database.read(WaitPolicy::Full, |tx| self.map.next_page(tx, &mut self.unread, None))?;
        for (seq, entry) in (first..self.unread.start).zip(&page) {
            let pos = self.map.range_at(seq).pos;
            self.expected_ids.push((log_of(pos), id_hash(entry.id()), seq_of(pos)));
        }
        Ok(page)
    }

    fn matches(&self, rebuilt: &Derived) -> bool {
        self.stored.as_ref().is_some_and(|(stored, indexed)| {
            stored.is_same_as(rebuilt) && self.expected_ids.iter().all(|id| indexed.contains(id))
        })
    }

    fn replace_derived(&self, rebuilt: &Derived) -> Result<bool> {
        let (key, range) = (self.session.key, whole(self.session.key));
        self.database.write(WaitPolicy::Full, |tx| {
            if !sessions::is_visible(tx, key)? || entries_present(tx, &self.map)? != self.unread.end {
                return Ok(false);
            }
            let edition = unless_damaged(Head::load(tx, &self.session))?.map(|head| head.state.edition);
            if edition != self.state.as_ref().map(|state| state.edition) {
                return Ok(false);
            }
            tx.run("DELETE FROM labels WHERE session = ?1", [key])?;
            tx.run("DELETE FROM marks WHERE pos >= ?1 AND pos < ?2", [range.start, range.end])?;
            let mut write_next = derived::writer(key, rebuilt);
            while write_next(tx)? {}
            self.expected_ids.iter().try_for_each(|&(log, hash, seq)| index_id(tx, log, (hash, seq)))?;
            if let Some(row) = SessionRow::by_key(tx, key)? {
                metadata_terms::replace(tx, key, &row.record.header.terms())?;
            }
            Head::reset(tx, &self.session, rebuilt.state.clone(), time::now())?;
            Ok(true)
        })
    }

    fn journal(&self) -> Result<(Vec<StoredTransition>, Option<Vec<Record>>)> {
        self.database.read(WaitPolicy::Full, |tx| {
            let rows = JournalRows { tx, session: self.session.key };
            let transitions = rows.transitions()?.into_iter().map(|(_, stored)| stored).collect();
            Ok((transitions, unless_damaged(rows.all_records())?))
        })
    }

    fn replace_records(&self, replay: fn(Vec<StoredTransition>) -> Result<Vec<JournalStep>>) -> Result<()> {
        self.database.write(WaitPolicy::Full, |tx| {
            let rows = JournalRows { tx, session: self.session.key };
            let (positions, transitions): (Vec<Pos>, _) = rows.transitions()?.into_iter().unzip();
            tx.run("DELETE FROM records WHERE session = ?1", [rows.session])?;
            positions
                .into_iter()
                .zip(replay(transitions)?)
                .try_for_each(|(pos, step)| rows.save_records(pos, &step))
        })
    }
}

fn entries_present(tx: &Transaction, map: &EntryMap) -> Result<Seq> {
    const SQL: &str = "SELECT pos + count FROM chunks WHERE pos >= ?1 AND pos < ?2 ORDER BY pos DESC LIMIT 1";
    let own = tx.value(SQL, [whole(map.key).start, whole(map.key).end])?.map_or(0, seq_of);
    Ok(own.max(map.shared.last().map_or(0, |range| range.seq.saturating_add(range.length))))
}
