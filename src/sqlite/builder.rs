//! Builds a session out of sight, in short transactions, and then shows it in one.

use std::sync::Arc;
use std::thread::{self, JoinHandle};

use super::catalog::{self, Debut, Identity};
use super::chunks::{Block, FAST_LEVEL, PAGE_BYTES};
use super::database::{Database, Pace};
use super::head::{Head, IdHash, id_hash, index_id};
use super::layout::{Layout, Loan};
use super::position::{Key, Pos, pos};
use super::session::Session;
use super::tx::Tx;
use super::{derived, reap};
use crate::entry::Seq;
use crate::header::Header;
use crate::presence::Presence;
use crate::state::{Derived, Replay};
use crate::time::Micros;
use crate::{Entry, ErrorKind, Result};

/// A hidden session. Dropped unpublished it is removed, and after a kill the next sweep removes it.
pub(super) struct Builder {
    database: Arc<Database>,
    layout: Layout,
    replay: Replay,
    lenders: Vec<Identity>,
    ids: Vec<(IdHash, Seq)>,
    blocks: Vec<Block>,
    gathered_bytes: usize,
    /// Compresses and writes one batch while the next is gathered.
    writer: Option<JoinHandle<Result<()>>>,
    is_published: bool,
    _presence: Arc<Presence>,
}

impl Builder {
    pub fn begin(database: &Arc<Database>) -> Result<Self> {
        let presence = database.announce()?;
        let key = database.write(Pace::Patient, |tx| catalog::reserve(tx, Some(presence.token)))?;
        Ok(Self {
            database: Arc::clone(database),
            layout: Layout::own(key),
            replay: Replay::default(),
            lenders: Vec::new(),
            ids: Vec::new(),
            blocks: Vec::new(),
            gathered_bytes: 0,
            writer: None,
            is_published: false,
            _presence: presence,
        })
    }

    pub fn key(&self) -> Key {
        self.layout.key
    }

    pub fn write<T>(&self, work: impl FnOnce(&Tx) -> Result<T>) -> Result<T> {
        self.database.write(Pace::Patient, |tx| require_reserved(tx, self.key()).and_then(|()| work(tx)))
    }

    /// Adds an entry to the session's own log.
    pub fn copy(&mut self, entry: &Entry) -> Result<()> {
        let seq = self.replay.push(entry)?;
        self.ids.push((id_hash(entry.id()), seq));
        Block::gather(&mut self.blocks, pos(self.layout.key, seq), entry);
        self.gathered_bytes += entry.as_json().len();
        if self.gathered_bytes >= 2 * PAGE_BYTES && self.blocks.len() > 1 {
            self.join_writer()?;
            let unfilled = self.blocks.split_off(self.blocks.len() - 1);
            let (database, key, full) =
                (Arc::clone(&self.database), self.key(), std::mem::replace(&mut self.blocks, unfilled));
            let writer = thread::Builder::new().spawn(move || write_blocks(&database, key, full));
            self.writer = Some(
                writer.map_err(|error| ErrorKind::Io.because(format!("cannot start a thread: {error}")))?,
            );
            self.gathered_bytes = 0;
        }
        Ok(())
    }

    /// Adds an entry that `lender` holds at `pos`.
    pub fn borrow(&mut self, lender: &Session, pos: Pos, entry: &Entry) -> Result<()> {
        let seq = self.replay.push(entry)?;
        self.layout.borrow(Loan { seq, length: 1, pos });
        if self.lenders.iter().all(|known| known.key != lender.identity.key) {
            self.lenders.push(lender.identity.clone());
        }
        Ok(())
    }

    /// Makes the session a twin of `lender` as it was with the state `derived`, reading no entry.
    pub fn borrow_all(&mut self, lender: &Session, derived: Derived) {
        lender.layout.runs(derived.state.count).for_each(|run| self.layout.borrow(run));
        self.lenders.push(lender.identity.clone());
        self.replay.derived = derived;
    }

    /// `also` commits together with the session's first appearance.
    pub fn publish(
        mut self,
        header: &Header,
        updated: Micros,
        parent_file: Option<String>,
        also: impl FnOnce(&Tx) -> Result<()>,
    ) -> Result<Session> {
        let key = self.key();
        self.join_writer()?;
        write_blocks(&self.database, key, std::mem::take(&mut self.blocks))?;
        self.ids.sort_unstable();
        let derived = std::mem::take(&mut self.replay).derived;
        let (mut ids, mut loans, mut write_derived) =
            (self.ids.chunks(256), self.layout.loans.iter(), derived::writer(key, &derived));
        self.database.write_in_steps(Pace::Patient, |tx| {
            require_reserved(tx, key)?;
            if let Some(ids) = ids.next() {
                return ids.iter().try_for_each(|&id| index_id(tx, key, id)).map(|()| true);
            }
            let Some(loan) = loans.next() else { return write_derived(tx) };
            tx.run("INSERT INTO loans VALUES (?1, ?2, ?3, ?4)", (key, loan.seq, loan.length, loan.pos))
                .map(|_| true)
        })?;
        let session = self.write(|tx| {
            // A lender that is still there has lost nothing, and from now on the loans protect it.
            self.lenders.iter().try_for_each(|lender| Head::prepare_to_lend(tx, lender))?;
            let debut =
                Debut { header, layout: &self.layout, state: derived.state.clone(), updated, parent_file };
            let listing = catalog::publish(tx, debut)?;
            also(tx)?;
            Session::load(&self.database, tx, &listing)
        })?;
        self.is_published = true;
        Ok(session)
    }

    fn join_writer(&mut self) -> Result<()> {
        self.writer
            .take()
            .map_or(Ok(()), |writer| writer.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    }
}

impl Drop for Builder {
    fn drop(&mut self) {
        if !self.is_published {
            _ = self.writer.take().map(JoinHandle::join);
            _ = reap::abandon(&self.database, Pace::Patient, self.key());
        }
    }
}

fn write_blocks(database: &Arc<Database>, key: Key, blocks: Vec<Block>) -> Result<()> {
    if blocks.is_empty() {
        return Ok(());
    }
    let blocks = blocks.into_iter().map(|block| block.pack(FAST_LEVEL)).collect::<Result<Vec<_>>>()?;
    database.write(Pace::Patient, |tx| {
        require_reserved(tx, key).and_then(|()| blocks.iter().try_for_each(|block| block.insert(tx)))
    })
}

fn require_reserved(tx: &Tx, key: Key) -> Result<()> {
    let builder: Option<i64> = tx.value("SELECT builder FROM sessions WHERE key = ?1", [key])?;
    builder.map(drop).ok_or_else(|| {
        ErrorKind::Conflict.because("another process discarded the unfinished session. Try again")
    })
}
