//! A database, and the transactions that run on it.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Weak};
use std::thread;
use std::time::{Duration, Instant};

use parking_lot::{Mutex, MutexGuard};

use super::background::{Background, Task};
use super::errors::busy;
use super::owner_lock::OwnerLocks;
use super::pool::{Lane, Pool};
use super::schema::Backfill;
use super::single::Connection;
use super::transaction::Transaction;
use super::wal_gauge::WalGauge;
use super::{group, migrated_copy, pool, restores, schema, setup, waiting};
use crate::base::{Error, ErrorKind, Result, abort, files};
use crate::engine::{Commit, EngineInfo, WaitPolicy};
use crate::model::{Durability, StoreOptions};

const BRIEF_WAIT: Duration = Duration::from_millis(100);
const ABORT_CHECK_INTERVAL: Duration = Duration::from_millis(100);
const STEP_TIME: Duration = Duration::from_millis(20);
const STEP_PAUSE: Duration = Duration::from_millis(4);

/// Work that is given to the database, because it is built on top of it.
#[derive(Clone, Copy)]
pub(crate) struct Hooks {
    pub run_task: fn(&Database, Task) -> Result<()>,
    pub backfill: Backfill,
}

/// What becomes of the WAL's file once all of it is in the database.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum AfterCheckpoint {
    Reuse,
    Truncate,
}

pub(crate) struct Database {
    pub info: EngineInfo,
    pub is_wal: bool,
    pub owners: OwnerLocks,
    /// With links resolved; none in memory.
    file: Option<PathBuf>,
    inode: Option<u64>,
    /// Whether the file is of an older format, and may not be migrated.
    is_copied: bool,
    pool: Pool,
    /// Writers of this process queue here rather than poll SQLite's lock.
    writer: Mutex<()>,
    /// A connection's first write may sync the WAL's header.
    has_written: AtomicBool,
    revision: Mutex<u64>,
    wal: Arc<WalGauge>,
    background: Background,
    hooks: Hooks,
    this: Weak<Self>,
}

impl Database {
    pub fn new(path: Option<&Path>, mut options: StoreOptions, hooks: Hooks) -> Result<Arc<Self>> {
        let name = path.map_or_else(|| ":memory:".to_owned(), |path| path.to_string_lossy().into_owned());
        let file = path.map(files::canonical).transpose()?;
        let wal = Arc::default();
        waiting::until(Some(Instant::now() + options.busy_timeout()));
        let mut connect = || {
            file.as_deref().map_or(Ok(()), restores::refuse_stale_log)?;
            let connection = Connection::open(file.as_deref(), &options, &wal)?;
            options.read_only |= !options.migrate && schema::is_older(connection.version()?);
            let is_wal = setup::prepare(&connection, file.as_deref(), &options, hooks.backfill)?;
            connection.set_durability(options.durability, is_wal)?;
            let is_current = !options.read_only || schema::is_current(connection.version()?);
            Result::Ok((is_current.then_some(connection), is_wal))
        };
        let (connection, is_wal) = connect().map_err(|error: Error| error.within(|| name.clone()))?;
        let is_copied = connection.is_none();
        let storage_id = match &file {
            Some(file) => format!("sqlite {}", file.display()),
            None => uuid::Uuid::now_v7().to_string(),
        };
        let folder = file.as_deref().and_then(Path::parent).map(Path::to_owned);
        Ok(Arc::new_cyclic(|this| Self {
            info: EngineInfo { name, storage_id, folder, connections: None, options },
            is_wal,
            owners: OwnerLocks::new(file.clone()),
            is_copied,
            pool: Pool::new(connection, file.is_none() || is_copied),
            inode: file.as_deref().and_then(files::identity),
            file,
            writer: Mutex::new(()),
            has_written: AtomicBool::new(false),
            revision: Mutex::new(0),
            wal,
            background: Background::default(),
            hooks,
            this: this.clone(),
        }))
    }

    pub fn file(&self) -> Option<&Path> {
        self.file.as_deref()
    }

    /// For what has to keep the database open beyond the present call.
    pub fn shared(&self) -> Result<Arc<Self>> {
        self.this.upgrade().ok_or_else(pool::closed)
    }

    pub fn request(&self, task: Task) {
        if let Ok(database) = self.shared() {
            self.background.request(task, move |task| _ = (database.hooks.run_task)(&database, task));
        }
    }

    /// Runs `work` on one snapshot.
    pub fn read<T>(&self, wait: WaitPolicy, work: impl FnOnce(&Transaction) -> Result<T>) -> Result<T> {
        if group::is_open(self.address()) {
            return group::join(work);
        }
        self.connect(wait, self.deadline(wait), |connection| connection.transact(wait, "BEGIN", work))
    }

    /// Commits all of `work` or none of it.
    pub fn write<T>(&self, wait: WaitPolicy, work: impl FnOnce(&Transaction) -> Result<T>) -> Result<T> {
        self.write_as(wait, Commit::Synced, work)
    }

    /// Only a WAL keeps the file whole without a sync. A group is synced whatever it holds.
    pub fn write_as<T>(
        &self,
        wait: WaitPolicy,
        commit: Commit,
        work: impl FnOnce(&Transaction) -> Result<T>,
    ) -> Result<T> {
        if group::is_open(self.address()) {
            return group::join(work);
        }
        let syncs_commits = self.file.is_some() && self.info.options.durability != Durability::Process;
        let skips_sync = syncs_commits && self.is_wal && commit == Commit::Unsynced;
        let may_sync = (syncs_commits && !skips_sync) || !self.has_written.load(Relaxed);
        let must_checkpoint =
            || if wait == WaitPolicy::Brief { self.wal.is_due() } else { self.wal.is_overdue() };
        if wait == WaitPolicy::Never && (may_sync || must_checkpoint()) {
            return Err(busy());
        }
        let outcome = self.exclusively(wait, |connection| {
            if skips_sync {
                connection.skip_syncs()?;
            }
            connection.transact(wait, "BEGIN IMMEDIATE", work)
        });
        // Afterwards, since only a commit tells the WAL's length, and it may be the process's only one.
        if outcome.is_ok() && wait != WaitPolicy::Never && must_checkpoint() {
            self.checkpoint_if_due();
        }
        match &outcome {
            Ok(_) if !self.has_written.swap(true, Relaxed) => self.request(Task::Tidy),
            Ok(_) if self.wal.is_due() => self.request(Task::Checkpoint),
            // The WAL may have hit a limit that the database has room under.
            Err(error) if error.kind() == ErrorKind::DiskFull && wait == WaitPolicy::Never => {
                return Err(busy());
            }
            Err(error) if error.kind() == ErrorKind::DiskFull => {
                _ = self.checkpoint(AfterCheckpoint::Truncate);
            }
            _ => {}
        }
        outcome
    }

    /// Makes one transaction of all that `calls` reads and writes on this thread.
    pub fn write_group(&self, calls: impl FnOnce()) -> Result<()> {
        self.write(WaitPolicy::Full, |tx| group::gather(self.address(), tx, calls))
    }

    /// A number that is another after any commit, by any process.
    pub fn revision(&self, wait: WaitPolicy) -> Result<u64> {
        self.with_connection(wait, |connection| {
            // Whichever connection is asked first after a commit has not seen it yet.
            let mut revision = self.revision.lock();
            *revision += u64::from(connection.has_news()?);
            Ok(*revision)
        })
    }

    fn address(&self) -> usize {
        std::ptr::from_ref(self).addr()
    }

    /// Repeats `step` until it returns false, in short transactions with room for other writers between.
    pub fn write_in_steps(
        &self,
        wait: WaitPolicy,
        mut step: impl FnMut(&Transaction) -> Result<bool>,
    ) -> Result<()> {
        let mut some_steps = |tx: &Transaction| {
            let start = Instant::now();
            while step(tx)? {
                if start.elapsed() > STEP_TIME {
                    return Ok(true);
                }
            }
            Ok(false)
        };
        while self.write(wait, &mut some_steps)? {
            abort::check()?;
            thread::sleep(STEP_PAUSE);
        }
        Ok(())
    }

    /// A write that is one of many in a row, with room for other writers after it.
    pub fn write_step(&self, work: impl FnOnce(&Transaction) -> Result<()>) -> Result<()> {
        let start = Instant::now();
        self.write(WaitPolicy::Full, work)?;
        thread::sleep(STEP_PAUSE.min(start.elapsed() / 4));
        Ok(())
    }

    /// Runs `work` outside a transaction, as this process's only writer.
    pub fn exclusively<T>(&self, wait: WaitPolicy, work: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
        self.info.require_writable()?;
        let deadline = self.deadline(wait);
        let _writer = self.become_writer(deadline)?;
        self.connect(wait, deadline, |connection| {
            // SQLite would go on writing to a file that nobody can ever open again.
            if self.is_wal {
                self.require_same_file()?;
            }
            work(connection)
        })
    }

    /// Runs `work` outside a transaction.
    pub fn with_connection<T>(
        &self,
        wait: WaitPolicy,
        work: impl FnOnce(&Connection) -> Result<T>,
    ) -> Result<T> {
        self.connect(wait, self.deadline(wait), work)
    }

    /// The same on the file itself, even if that is of an older format.
    pub fn with_original<T>(&self, work: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
        if !self.is_copied {
            return self.with_connection(WaitPolicy::Full, work);
        }
        waiting::until(self.deadline(WaitPolicy::Full));
        work(&self.open()?)
    }

    fn open(&self) -> Result<Connection> {
        let connection = Connection::open(self.file(), &self.info.options, &self.wal)?;
        connection.set_durability(self.info.options.durability, self.is_wal).map(|()| connection)
    }

    pub fn checkpoint_if_due(&self) {
        if self.wal.is_due() {
            self.wal.note_checkpoint(self.checkpoint(AfterCheckpoint::Reuse).is_ok());
        }
    }

    /// Copies most of the WAL while writers go on, and only the rest with them held back.
    pub(crate) fn checkpoint(&self, after: AfterCheckpoint) -> Result<()> {
        let wait = WaitPolicy::Brief;
        let is_blocked = |connection: &Connection, mode| {
            connection.tx(wait).value::<bool>(&format!("PRAGMA wal_checkpoint({mode})"), [])
        };
        // The second pass takes what was written during the first.
        self.with_connection(wait, |connection| {
            is_blocked(connection, "PASSIVE").and_then(|_| is_blocked(connection, "PASSIVE"))
        })?;
        self.exclusively(wait, |connection| {
            if is_blocked(connection, if after == AfterCheckpoint::Reuse { "RESTART" } else { "TRUNCATE" })?
                == Some(true)
            {
                return Err(busy());
            }
            self.wal.set(0);
            match after {
                // The write that starts the WAL afresh syncs it. Let that be this one, not an append.
                AfterCheckpoint::Reuse => connection.transact(wait, "BEGIN IMMEDIATE", schema::touch),
                AfterCheckpoint::Truncate => Ok(()),
            }
        })
    }

    /// Leaves the WAL's file with nothing in it. It holds no writer up while a reader needs what the WAL has replaced.
    pub fn empty_wal(&self) -> Result<()> {
        // Writers may add frames all the time, but only a reader keeps a second pass from those that the first one saw.
        let is_unhindered = |connection: &Connection| {
            let pass = || {
                let tx = connection.tx(WaitPolicy::Brief);
                tx.row("PRAGMA wal_checkpoint(PASSIVE)", [], |row| {
                    Ok((row.get::<_, i64>(1)?, row.get::<_, i64>(2)?))
                })
            };
            let (first, second) = (pass()?, pass()?);
            Ok(first.zip(second).is_some_and(|((seen, _), (frames, folded))| folded >= seen.min(frames)))
        };
        if self.with_connection(WaitPolicy::Brief, is_unhindered)? {
            self.checkpoint(AfterCheckpoint::Truncate)
        } else {
            Err(busy())
        }
    }

    fn require_same_file(&self) -> Result<()> {
        match self.file().map(files::identity) {
            Some(now) if now.is_none() || (self.is_wal && now != self.inode) => Err(ErrorKind::NotFound
                .because(format!("{} was removed or replaced while it was open", self.info.name))),
            _ => Ok(()),
        }
    }

    fn become_writer(&self, deadline: Option<Instant>) -> Result<MutexGuard<'_, ()>> {
        let Some(deadline) = deadline else { return self.writer.try_lock().ok_or_else(busy) };
        loop {
            match self.writer.try_lock_until(deadline.min(Instant::now() + ABORT_CHECK_INTERVAL)) {
                Some(guard) => return Ok(guard),
                None if waiting::has_time(deadline) => {}
                None => return Err(busy()),
            }
        }
    }

    fn deadline(&self, wait: WaitPolicy) -> Option<Instant> {
        match wait {
            WaitPolicy::Full => Some(Instant::now() + self.info.options.busy_timeout()),
            WaitPolicy::Brief => Some(Instant::now() + BRIEF_WAIT),
            WaitPolicy::Never => None,
        }
    }

    /// A database without a WAL may be on another machine.
    pub fn require_quick_files(&self, wait: WaitPolicy) -> Result<()> {
        if wait == WaitPolicy::Never && !self.is_wal && self.file.is_some() { Err(busy()) } else { Ok(()) }
    }

    fn connect<T>(
        &self,
        wait: WaitPolicy,
        deadline: Option<Instant>,
        work: impl FnOnce(&Connection) -> Result<T>,
    ) -> Result<T> {
        self.require_quick_files(wait)?;
        let open = || {
            self.require_same_file()?;
            waiting::until(deadline);
            let connection = self.open()?;
            if self.is_copied { migrated_copy::of(connection, self.hooks.backfill) } else { Ok(connection) }
        };
        let lane = if wait == WaitPolicy::Brief { Lane::Background } else { Lane::Foreground };
        self.pool.lend(lane, deadline, open, |connection| {
            waiting::until(deadline);
            connection.resume_syncs()?;
            work(connection)
        })
    }

    pub fn shut_down(&self) {
        // The last connection folds the WAL in as it closes; this is for when another stays open.
        if self.is_wal && self.has_written.load(Relaxed) {
            _ = self.checkpoint(AfterCheckpoint::Truncate);
        }
        self.pool.close();
        self.owners.release_all();
    }
}
