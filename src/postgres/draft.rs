//! The engine's [`Draft`]: a row in `sessions` with no id yet, which a lease keeps from being cleared away.

use std::sync::Arc;

use super::commit;
use super::connection::{Batch, Database, Sql, Statement, Written, sql};
use super::session::PostgresSession;
use super::tables::encoding::{bytes_of, hash, key_of};
use super::tables::entries::{NewEntries, PAGE_BYTES};
use super::tables::sessions::SessionRow;
use super::tables::{copies, derived, host_values, items, journal, sessions, sources};
use super::upkeep::gc;
use crate::base::{AbortHandle, Error, ErrorKind, Result, Text};
use crate::engine::position::{Pos, pos};
use crate::engine::{
    Draft, EntryMap, OpenedSession, Owner, Publication, SessionKey, SessionRef, SharedRange,
    source_was_redacted,
};
use crate::model::{CompressedUnreadable, Derived, Edition, Entry, Seq};

/// What a row costs beyond its data, for deciding when enough of them have gathered.
const ROW_BYTES: usize = 256;

pub(crate) struct PostgresDraft {
    database: Database,
    key: SessionKey,
    /// The sessions that it shares entries with.
    sources: Vec<(SessionRef, Edition)>,
    /// Each write replaces it in the row, and so finds out if the server has lost the one before.
    stamp: i64,
    entries: Vec<(Pos, Entry)>,
    unreadable: Vec<CompressedUnreadable>,
    bytes: usize,
    is_published: bool,
    owner: Arc<dyn Owner>,
}

impl PostgresDraft {
    pub fn begin(database: &Database) -> Result<Self> {
        let (pool, owner) = (database.writer()?, database.leases.acquire()?);
        let stamp = commit::random_name();
        let row = pool
            .run(sql!(
                "INSERT INTO @.sessions (builder, creator) VALUES ($1, $2) RETURNING key",
                owner.id(),
                stamp
            ))?
            .pop();
        Ok(Self {
            database: database.clone(),
            key: row.ok_or_else(discarded)?.get(0)?,
            sources: Vec::new(),
            stamp,
            entries: Vec::new(),
            unreadable: Vec::new(),
            bytes: 0,
            is_published: false,
            owner,
        })
    }

    /// What has gathered since the last write.
    fn gathered(&self) -> Batch<'_> {
        const SQL: &str =
            "INSERT INTO @.entries SELECT * FROM unnest($1, $2, $3, $4, $5) ON CONFLICT DO NOTHING";
        let (mut batch, new) =
            (Batch::default(), NewEntries::of(self.entries.iter().map(|(pos, entry)| (*pos, entry))));
        let positions: Vec<Pos> = self.entries.iter().map(|(pos, _)| *pos).collect();
        batch.push(sql!(SQL, positions, new.id_hashes, new.kinds, new.sums, new.texts));
        copies::add(&mut batch, self.entries.iter().map(|(pos, entry)| (*pos, entry)));
        sources::keep_unreadable(&mut batch, self.key, &self.unreadable, None);
        batch
    }

    fn write_if_due(&mut self) -> Result<()> {
        if self.bytes < PAGE_BYTES { Ok(()) } else { self.write() }
    }

    fn write(&mut self) -> Result<()> {
        const STAMP: &str = "UPDATE @.sessions SET creator = $3 WHERE key = $1 AND builder IS NOT NULL AND creator IN ($2, $3) RETURNING key";
        let (mut batch, next) = (self.gathered(), commit::random_name());
        batch.push_as("ours", sql!(STAMP, self.key, self.stamp, next));
        if let Written::Refused { .. } =
            self.database.pool.write(&batch.finish(sql!("SELECT @.require(EXISTS (TABLE ours))")))?
        {
            return Err(discarded());
        }
        (self.stamp, self.entries, self.unreadable, self.bytes) = (next, Vec::new(), Vec::new(), 0);
        Ok(())
    }

    fn publishing<'a>(
        &'a self,
        publication: &'a Publication,
        derived: &'a Derived,
        shared: &[SharedRange],
    ) -> Result<Statement<'a>> {
        const NAME: &str = "UPDATE @.sessions SET id = $2, builder = NULL, cwd = $3, created = $4, parent_alias = $5, header = $6,
                                given_name = $7, terms = $8, own_from = $9, searched = $9, tallied = $9, id_key = $10,
                                is_removed = $11
                            WHERE key = $1 AND builder IS NOT NULL AND creator = $12 RETURNING key";
        // A source that is still there has lost no entry. The lock keeps it so until the shared ranges protect them.
        const CONDITION: &str = "SELECT @.require(EXISTS (SELECT FROM named)
                                 AND (SELECT count(*) FROM (SELECT FROM @.heads WHERE key = ANY ($1)
                AND edition = ($2)[array_position($1, key)] FOR KEY SHARE) held) = cardinality($1))";
        let Publication { header, given_name, is_removed, updated, source, parent_alias, belongings } =
            publication;
        let (key, mut batch) = (self.key, self.gathered());
        let own_from =
            shared.iter().fold(0, |next, range| if range.seq == next { next + range.length } else { next });
        batch.push_as(
            "named",
            sql!(
                NAME,
                key,
                header.id.escaped(),
                header.cwd.escaped(),
                header.created(),
                parent_alias.as_deref().map(sources::storable),
                header.fields.as_str().as_bytes(),
                given_name.as_ref().map(Text::escaped),
                header.terms(),
                i64::from(own_from),
                key_of(&[header.id.escaped()]),
                *is_removed,
                self.stamp,
            ),
        );
        let (count, state) = (i64::from(derived.state.count), bytes_of(&derived.state)?);
        batch.push(sql!(
            "INSERT INTO @.heads VALUES ($1, 0, $6, $2, $3, $3 >> 22, $4, $5, NULL, NULL, $6, $7)",
            key,
            count,
            *updated,
            hash(&header.cwd),
            state,
            self.stamp,
            i64::from(derived.state.edition)
        ));
        sessions::add_shared(&mut batch, key, shared);
        derived::set_all(&mut batch, key, derived)?;
        journal::append(&mut batch, &self.database.pool.address.schema, (key, 0), &belongings.journal)?;
        host_values::restore(&mut batch, key, belongings)?;
        items::save(&mut batch, (&self.database.pool.address.schema, key), &[], &belongings.items);
        for record in source.iter().chain(&belongings.sources) {
            batch.push(sources::save(record, Some(key))?);
        }
        Ok(batch.finish(sql!(
            CONDITION,
            self.sources.iter().map(|(source, _)| source.key).collect::<Vec<_>>(),
            self.sources.iter().map(|(_, edition)| i64::from(*edition)).collect::<Vec<_>>(),
        )))
    }

    fn why_refused(&self, id: &Text) -> Result<Error> {
        let pool = &*self.database.pool;
        for (source, edition) in &self.sources {
            match pool.row(sql!("SELECT edition FROM @.heads WHERE key = $1", source.key))? {
                None => return Ok(Error::session_not_found(&source.id)),
                Some(row) if row.small(0)? != *edition => return Ok(source_was_redacted()),
                Some(_) => {}
            }
        }
        let is_ours = pool.row(sql!(
            "SELECT FROM @.sessions WHERE key = $1 AND builder IS NOT NULL AND creator = $2",
            self.key,
            self.stamp
        ))?;
        Ok(if is_ours.is_some() { Error::session_exists(id) } else { discarded() })
    }
}

impl Draft for PostgresDraft {
    fn copy(&mut self, seq: Seq, entry: &Entry) -> Result<()> {
        self.entries.push((pos(self.key, seq), entry.clone()));
        self.bytes += entry.as_json().len() + ROW_BYTES;
        self.write_if_due()
    }

    fn borrow_from(&mut self, source: &SessionRef, edition: Edition) -> Result<EntryMap> {
        // A server loses only its last writes. So if it still has this one at the end, it has the source's too.
        self.write()?;
        self.sources.push((source.clone(), edition));
        let row = SessionRow::by_reference(&*self.database.pool, source)?;
        Ok(row.ok_or_else(|| Error::session_not_found(&source.id))?.map)
    }

    fn keep_unreadable(&mut self, piece: CompressedUnreadable) -> Result<()> {
        // Equal pieces of one line are told apart only within a write.
        if self.unreadable.last().is_none_or(|last| last.line != piece.line) {
            self.write_if_due()?;
        }
        self.bytes += piece.compressed.len() + ROW_BYTES;
        self.unreadable.push(piece);
        Ok(())
    }

    fn publish(
        mut self: Box<Self>,
        publication: &Publication,
        derived: &Derived,
        shared: &[SharedRange],
    ) -> Result<OpenedSession> {
        let (key, id, pool) = (self.key, &publication.header.id, Arc::clone(&self.database.pool));
        if !pool.commit(&self.publishing(publication, derived, shared)?, || {
            sql!("SELECT EXISTS (SELECT FROM @.heads WHERE key = $1 AND birth = $2)", key, self.stamp)
        })? {
            return Err(self.why_refused(id)?);
        }
        self.is_published = true;
        let row = SessionRow::by_key(&*pool, key)?.filter(|row| row.birth == self.stamp);
        PostgresSession::open(&self.database, row.ok_or_else(|| Error::session_not_found(id))?)
    }
}

impl Drop for PostgresDraft {
    /// Whatever cannot be cleared away now is swept up later, once the lease has ended.
    fn drop(&mut self) {
        if !self.is_published {
            _ = AbortHandle::default().run(|| gc::abandon(&self.database.pool, self.owner.id()));
        }
    }
}

fn discarded() -> Error {
    ErrorKind::Conflict
        .because("another process discarded the unfinished session, or the server lost part of it. Try again")
}
