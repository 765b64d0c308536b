//! A session as the database has it, for `check` to compare with a rebuild.

use std::ops::Range;

use crate::base::{ErrorKind, Result, unless_damaged};
use crate::engine::position::{Pos, seq_of, whole};
use crate::engine::{Inspection, SessionKey};
use crate::model::{Derived, Entry, JournalStep, Record, Seq, State, StoredTransition};
use crate::postgres::commit;
use crate::postgres::connection::{Batch, Database, Sql, Statement, sql};
use crate::postgres::tables::encoding::{bytes_of, hash};
use crate::postgres::tables::entries::NewEntries;
use crate::postgres::tables::sessions::{SessionRow, Stamp};
use crate::postgres::tables::{derived, entries, journal};

pub(crate) struct PostgresInspection<'a> {
    database: &'a Database,
    row: SessionRow,
    unread: Range<Seq>,
    /// None if any of it is damaged.
    stored: Option<Derived>,
    /// The entries whose id or type is indexed wrongly, with the right hashes.
    misfiled: Vec<(Pos, i64, i64)>,
}

impl<'a> PostgresInspection<'a> {
    pub fn begin(database: &'a Database, key: SessionKey) -> Result<Option<Self>> {
        const SQL: &str = "SELECT (SELECT max(pos) + 1 FROM @.entries WHERE pos >= $2 AND pos < $3), terms @> $4 AND cwd_hash = $5
                           FROM @.sessions JOIN @.heads USING (key) WHERE key = $1";
        database.pool.snapshot(|sql| {
            let Some(row) = SessionRow::by_key(sql, key)? else { return Ok(None) };
            let (terms, cwd) = (row.record.header.terms(), hash(&row.record.header.cwd));
            let Some(found) = sql.row(sql!(SQL, key, whole(key).start, whole(key).end, terms, cwd))? else {
                return Ok(None);
            };
            // The highest count wins, so that a lost entry is reported and never forgotten.
            let count = row.count.max(found.get::<Option<Pos>>(0)?.map_or(0, seq_of));
            let stored =
                unless_damaged(row.head.clone().and_then(|head| derived::load(sql, key, head.state)))?;
            let stored = stored.filter(|_| row.count == count && found.get(1) == Ok(true));
            Ok(Some(Self { database, row, unread: 0..count, stored, misfiled: Vec::new() }))
        })
    }

    /// Commits a repair as the next version of the session, unless that has changed since `row`.
    fn commit<'s>(&'s self, row: &SessionRow, mut batch: Batch<'s>, change: Statement<'s>) -> Result<bool> {
        const IS_MADE: &str = "SELECT EXISTS (SELECT FROM @.heads WHERE key = $1 AND writer = $2
                                              UNION ALL SELECT FROM @.receipts WHERE session = $1 AND writer = $2)";
        let (key, Stamp { version, writer }, name) = (row.record.key, row.stamp, commit::random_name());
        commit::keep_receipt(&mut batch, &self.database.pool.address.schema, key, row.stamp);
        let update = sql!("UPDATE @.heads SET version = version + 1, writer = $1", name).then(change);
        let condition =
            sql!("WHERE key = $1 AND version = $2 AND writer = $3 RETURNING key", key, version, writer);
        batch.push_as("moved", update.then(condition));
        let statement = batch.finish(sql!("SELECT @.require(EXISTS (SELECT FROM moved))")).slow();
        self.database.writer()?.commit(&statement, || sql!(IS_MADE, key, name))
    }
}

impl Inspection for PostgresInspection<'_> {
    fn state(&self) -> Option<&State> {
        self.row.head.as_ref().ok().map(|head| &head.state)
    }

    fn next_page(&mut self) -> Result<Vec<Entry>> {
        const SQL: &str = "SELECT given.* FROM unnest($1, $2, $3) AS given (pos, id_hash, kind) JOIN @.entries e USING (pos)
                           WHERE (e.id_hash, e.kind) <> (given.id_hash, given.kind)";
        if self.unread.is_empty() {
            return Ok(Vec::new());
        }
        let (pool, map, first) = (&*self.database.pool, &self.row.map, self.unread.start);
        let page = entries::next_page(pool, map, &mut self.unread, None)?;
        let positions: Vec<Pos> =
            map.ranges(first..self.unread.start).flat_map(|range| range.positions()).collect();
        let right = NewEntries::of(positions.iter().copied().zip(&page));
        for row in pool.rows(sql!(SQL, positions, right.id_hashes, right.kinds))? {
            self.misfiled.push((row.get(0)?, row.get(1)?, row.get(2)?));
        }
        Ok(page)
    }

    fn matches(&self, rebuilt: &Derived) -> bool {
        self.misfiled.is_empty() && self.stored.as_ref().is_some_and(|stored| stored.is_same_as(rebuilt))
    }

    fn replace_derived(&self, rebuilt: &Derived) -> Result<bool> {
        const REFILE: &str = "UPDATE @.entries e SET id_hash = given.id_hash, kind = given.kind
                              FROM unnest($1, $2, $3) AS given (pos, id_hash, kind) WHERE e.pos = given.pos";
        let (key, header, mut batch) = (self.row.record.key, &self.row.record.header, Batch::default());
        derived::remove_others(&mut batch, key, rebuilt);
        derived::set_all(&mut batch, key, rebuilt)?;
        let (positions, ids, kinds): (Vec<_>, Vec<_>, Vec<_>) = self.misfiled.iter().copied().collect();
        batch.push(sql!(REFILE, positions, ids, kinds));
        batch.push(sql!("UPDATE @.sessions SET terms = $2 WHERE key = $1", key, header.terms()));
        let (count, state) = (i64::from(rebuilt.state.count), bytes_of(&rebuilt.state)?);
        self.commit(
            &self.row,
            batch,
            sql!(
                ", count = $1, state = $2, cwd_hash = $3, edition = $4",
                count,
                state,
                hash(&header.cwd),
                i64::from(rebuilt.state.edition)
            ),
        )
    }

    fn journal(&self) -> Result<(Vec<StoredTransition>, Option<Vec<Record>>)> {
        let key = self.row.record.key;
        self.database.pool.snapshot(|sql| {
            let transitions = journal::transitions(sql, key)?.into_iter().map(|(_, stored)| stored).collect();
            Ok((transitions, unless_damaged(journal::all_records(sql, key))?))
        })
    }

    fn replace_records(&self, replay: fn(Vec<StoredTransition>) -> Result<Vec<JournalStep>>) -> Result<()> {
        let (pool, key, mut batch) = (&*self.database.pool, self.row.record.key, Batch::default());
        let Some(row) = SessionRow::by_key(pool, key)?.filter(|row| row.birth == self.row.birth) else {
            return Ok(());
        };
        let (numbers, transitions): (Vec<i64>, _) = journal::transitions(pool, key)?.into_iter().unzip();
        let keys = journal::save_records(
            &mut batch,
            &pool.address.schema,
            key,
            numbers.into_iter().zip(&replay(transitions)?),
        )?;
        batch.push(sql!("DELETE FROM @.records WHERE session = $1 AND key <> ALL ($2)", key, keys));
        if !self.commit(&row, batch, sql!(""))? {
            return Err(ErrorKind::Conflict
                .because("a session was written while its journal was repaired. Try again"));
        }
        Ok(())
    }
}
