//! The engine's [`Draft`]: a row in `sessions` with no id yet, filled in short transactions.

use std::sync::Arc;
use std::thread::{self, JoinHandle};

use super::connection::{Database, OwnerLock, Task, Transaction};
use super::encoding::pos;
use super::session::SqliteSession;
use super::tables::{
    Block, Head, IdHash, JournalRows, PAGE_BYTES, SessionRow, copies, derived, host_values, id_hash,
    index_id, items, sessions, sources, unreadable,
};
use super::upkeep::gc;
use crate::base::{Error, ErrorKind, Result, abort, compression};
use crate::engine::{
    Draft, EntryMap, OpenedSession, Owner, Publication, SessionKey, SessionRef, SharedRange, WaitPolicy,
};
use crate::model::{CompressedUnreadable, Derived, Edition, Entry, OwnerId, Seq, redaction};

/// What a row costs beyond its data, for deciding when enough of them have gathered.
const ROW_BYTES: usize = 512;

/// A row in `sessions`, and its builder.
type Reservation = (SessionKey, OwnerId);

pub(crate) struct SqliteDraft {
    database: Arc<Database>,
    map: EntryMap,
    /// The sessions that it shares entries with.
    sources: Vec<(SessionRef, Edition)>,
    ids: Vec<(IdHash, Seq)>,
    copies: Vec<(u32, Seq)>,
    blocks: Vec<Block>,
    block_bytes: usize,
    unreadable: Vec<CompressedUnreadable>,
    unreadable_bytes: usize,
    /// Compresses and writes one batch of blocks while the next is gathered.
    writer: Option<JoinHandle<Result<()>>>,
    is_published: bool,
    /// Keeps other processes from collecting the draft as garbage.
    owner: Arc<OwnerLock>,
}

impl SqliteDraft {
    pub fn begin(database: Arc<Database>) -> Result<Self> {
        database.info.require_writable()?;
        let owner = database.owners.acquire()?;
        let key = database.write(WaitPolicy::Full, |tx| sessions::reserve(tx, Some(Owner::id(&*owner))))?;
        Ok(Self {
            database,
            map: EntryMap::own(key),
            sources: Vec::new(),
            ids: Vec::new(),
            copies: Vec::new(),
            blocks: Vec::new(),
            block_bytes: 0,
            unreadable: Vec::new(),
            unreadable_bytes: 0,
            writer: None,
            is_published: false,
            owner,
        })
    }

    fn reservation(&self) -> Reservation {
        (self.map.key, self.owner.id())
    }

    fn write<T>(&self, work: impl FnOnce(&Transaction) -> Result<T>) -> Result<T> {
        self.database
            .write(WaitPolicy::Full, |tx| require_reserved(tx, self.reservation()).and_then(|()| work(tx)))
    }

    fn write_full_blocks_in_background(&mut self) -> Result<()> {
        self.join_writer()?;
        let unfilled = self.blocks.split_off(self.blocks.len() - 1);
        let full = std::mem::replace(&mut self.blocks, unfilled);
        let (database, row, abort) = (Arc::clone(&self.database), self.reservation(), abort::current());
        let writer = thread::Builder::new().spawn(move || abort.run(|| write_blocks(&database, row, full)));
        self.writer =
            Some(writer.map_err(|error| ErrorKind::Io.because(format!("cannot start a thread: {error}")))?);
        self.block_bytes = 0;
        Ok(())
    }

    fn join_writer(&mut self) -> Result<()> {
        let Some(writer) = self.writer.take() else { return Ok(()) };
        writer.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }

    fn write_indexes(&mut self, derived: &Derived) -> Result<()> {
        let (key, reservation) = (self.map.key, self.reservation());
        self.ids.sort_unstable();
        self.copies.sort_unstable();
        let (mut ids, mut copies, mut shared) =
            (self.ids.chunks(256), self.copies.chunks(256), self.map.shared.iter());
        let mut write_derived = derived::writer(key, derived);
        self.database.write_in_steps(WaitPolicy::Full, |tx| {
            require_reserved(tx, reservation)?;
            if let Some(ids) = ids.next() {
                ids.iter().try_for_each(|&id| index_id(tx, key, id))?;
            } else if let Some(some) = copies.next() {
                some.iter().try_for_each(|&copy| copies::insert(tx, key, copy))?;
            } else if let Some(range) = shared.next() {
                self.map.save_range(tx, range)?;
            } else {
                return write_derived(tx);
            }
            Ok(true)
        })
    }
}

impl Draft for SqliteDraft {
    fn copy(&mut self, seq: Seq, entry: &Entry) -> Result<()> {
        self.ids.push((id_hash(entry.id()), seq));
        self.copies.extend(redaction::copies::keys(entry).into_iter().map(|key| (key, seq)));
        Block::gather(&mut self.blocks, pos(self.map.key, seq), entry);
        self.block_bytes += entry.as_json().len();
        if self.block_bytes >= 2 * PAGE_BYTES && self.blocks.len() > 1 {
            self.write_full_blocks_in_background()?;
        }
        Ok(())
    }

    fn borrow_from(&mut self, source: &SessionRef, edition: Edition) -> Result<EntryMap> {
        self.sources.push((source.clone(), edition));
        self.database.read(WaitPolicy::Full, |tx| {
            let row = SessionRow::by_key(tx, source.key)?.filter(|row| row.record.header.id == source.id);
            row.ok_or_else(|| Error::session_not_found(&source.id))?.entry_map(tx)
        })
    }

    fn keep_unreadable(&mut self, piece: CompressedUnreadable) -> Result<()> {
        self.unreadable_bytes += piece.compressed.len() + ROW_BYTES;
        self.unreadable.push(piece);
        if self.unreadable_bytes >= PAGE_BYTES {
            self.write(|tx| unreadable::insert(tx, self.map.key, &self.unreadable))?;
            (self.unreadable, self.unreadable_bytes) = (Vec::new(), 0);
        }
        Ok(())
    }

    fn publish(
        mut self: Box<Self>,
        publication: &Publication,
        derived: &Derived,
        shared: &[SharedRange],
    ) -> Result<OpenedSession> {
        for &range in shared {
            self.map.share(range);
        }
        let key = self.map.key;
        self.join_writer()?;
        write_blocks(&self.database, self.reservation(), std::mem::take(&mut self.blocks))?;
        self.write_indexes(derived)?;
        let opened = self.write(|tx| {
            // A source that is still there has lost no entry, and from now on the shared ranges protect them.
            self.sources
                .iter()
                .try_for_each(|(source, edition)| Head::prepare_to_share(tx, source, *edition))?;
            let row = sessions::publish(tx, &self.map, publication)?;
            Head::reset(tx, &row.record.reference(), derived.state.clone(), publication.updated)?;
            unreadable::insert(tx, key, &self.unreadable)?;
            for source in publication.source.iter().chain(&publication.belongings.sources) {
                sources::save(tx, source, Some(key))?;
            }
            JournalRows { tx, session: key }.append(&publication.belongings.journal)?;
            host_values::restore(tx, key, &publication.belongings)?;
            items::save(tx, key, &[], &publication.belongings.items)?;
            SqliteSession::open(&self.database, tx, row)
        })?;
        self.is_published = true;
        Ok(opened)
    }
}

impl Drop for SqliteDraft {
    fn drop(&mut self) {
        if self.is_published {
            return;
        }
        _ = self.writer.take().map(JoinHandle::join);
        if gc::abandon(&self.database, WaitPolicy::Full, self.map.key).is_err() {
            self.database.request(Task::Tidy);
        }
    }
}

fn write_blocks(database: &Database, reservation: Reservation, blocks: Vec<Block>) -> Result<()> {
    if blocks.is_empty() {
        return Ok(());
    }
    let blocks =
        blocks.into_iter().map(|block| block.pack(compression::FAST_LEVEL)).collect::<Result<Vec<_>>>()?;
    database.write(WaitPolicy::Full, |tx| {
        require_reserved(tx, reservation)?;
        blocks.iter().try_for_each(|block| block.insert(tx))
    })
}

fn require_reserved(tx: &Transaction, (key, builder): Reservation) -> Result<()> {
    if tx.value("SELECT builder FROM sessions WHERE key = ?1", [key])? != Some(builder) {
        return Err(
            ErrorKind::Conflict.because("another process discarded the unfinished session. Try again")
        );
    }
    Ok(())
}
