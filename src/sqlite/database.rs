//! A database, and the transactions that run on it.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Weak};
use std::thread;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::checkpoint::{Then, WalGauge};
use super::failure::busy;
use super::janitor::{Chore, Janitor};
use super::link::Link;
use super::pool::{Lane, Pool};
use super::tx::Tx;
use super::{setup, waiting};
use crate::presence::Presence;
use crate::{Durability, ErrorKind, Result, StoreOptions, Text, files};

const BRIEF_WAIT: Duration = Duration::from_millis(100);
const STEP_TIME: Duration = Duration::from_millis(10);
const STEP_PAUSE: Duration = Duration::from_millis(4);

/// How long work may wait.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Pace {
    /// For the whole busy timeout.
    Patient,
    /// For a moment. The work is optional and will come up again.
    Brief,
    /// Not at all, nor may it sync or read much: it fails as busy, having changed nothing.
    Now,
}

pub(super) struct Database {
    /// As the caller spelt it, made absolute.
    pub name: String,
    /// With links resolved; none in memory.
    file: Option<PathBuf>,
    identity: Option<u64>,
    pub options: StoreOptions,
    pub is_wal: bool,
    pool: Pool,
    /// Writers of this process queue here rather than poll SQLite's lock.
    gate: Mutex<()>,
    /// A connection's first write may sync the log's header.
    has_written: AtomicBool,
    pub wal: Arc<WalGauge>,
    pub janitor: Janitor,
    /// Ended on closing, since their owners can do nothing more.
    presences: Mutex<Vec<Weak<Presence>>>,
}

impl Database {
    pub fn open(path: Option<&Path>, options: StoreOptions) -> Result<Arc<Self>> {
        let name = path.map_or_else(|| ":memory:".to_owned(), |path| path.to_string_lossy().into_owned());
        let file = path.map(files::canonical).transpose()?;
        let wal = Arc::default();
        waiting::until(Some(Instant::now() + options.busy_timeout()));
        let connect = || {
            let link = Link::open(file.as_deref(), &options, &wal)?;
            let is_wal = setup::prepare(&link, file.as_deref(), &options)?;
            link.set_durability(options.durability, is_wal)?;
            Result::Ok((link, is_wal))
        };
        let (link, is_wal) = connect().map_err(|error: crate::Error| error.within(|| name.clone()))?;
        Ok(Arc::new(Self {
            pool: Pool::new(link, file.is_none()),
            identity: file.as_deref().and_then(files::identity),
            name,
            file,
            options,
            is_wal,
            gate: Mutex::new(()),
            has_written: AtomicBool::new(false),
            wal,
            janitor: Janitor::default(),
            presences: Mutex::default(),
        }))
    }

    pub fn file(&self) -> Option<&Path> {
        self.file.as_deref()
    }

    pub fn session_path(&self, id: &Text) -> Text {
        id.between(&format!("{}#", self.name), "")
    }

    pub fn announce(&self) -> Result<Arc<Presence>> {
        self.require_writable()?;
        let presence = Arc::new(Presence::announce(self.file())?);
        let mut presences = self.presences.lock();
        presences.retain(|known| known.strong_count() > 0);
        presences.push(Arc::downgrade(&presence));
        Ok(presence)
    }

    /// Runs `work` on one snapshot.
    pub fn read<T>(&self, pace: Pace, work: impl FnOnce(&Tx) -> Result<T>) -> Result<T> {
        self.connect(pace, self.deadline(pace), |link| link.transact(pace, "BEGIN", work))
    }

    /// Commits all of `work` or none of it.
    pub fn write<T>(self: &Arc<Self>, pace: Pace, work: impl FnOnce(&Tx) -> Result<T>) -> Result<T> {
        let may_sync = self.options.durability == Durability::Power || !self.has_written.load(Relaxed);
        let must_checkpoint = || if pace == Pace::Brief { self.wal.is_due() } else { self.wal.is_overdue() };
        if pace == Pace::Now && (may_sync || must_checkpoint()) {
            return Err(busy());
        }
        let outcome = self.exclusively(pace, |link| link.transact(pace, "BEGIN IMMEDIATE", work));
        // Afterwards, since only a commit tells the log's length, and it may be the process's only one.
        if outcome.is_ok() && pace != Pace::Now && must_checkpoint() {
            self.checkpoint_if_due();
        }
        match &outcome {
            Ok(_) if !self.has_written.swap(true, Relaxed) => self.request(Chore::Tidy),
            Ok(_) if self.wal.is_due() => self.request(Chore::Checkpoint),
            // The log may have hit a limit that the database has room under.
            Err(error) if error.kind() == ErrorKind::DiskFull && pace == Pace::Now => return Err(busy()),
            Err(error) if error.kind() == ErrorKind::DiskFull => _ = self.checkpoint(Then::Truncate),
            _ => {}
        }
        outcome
    }

    /// Repeats `step` until it returns false, in short transactions with room for other writers between.
    pub fn write_in_steps(
        self: &Arc<Self>,
        pace: Pace,
        mut step: impl FnMut(&Tx) -> Result<bool>,
    ) -> Result<()> {
        let mut some_steps = |tx: &Tx| {
            let start = Instant::now();
            while step(tx)? {
                if start.elapsed() > STEP_TIME {
                    return Ok(true);
                }
            }
            Ok(false)
        };
        while self.write(pace, &mut some_steps)? {
            thread::sleep(STEP_PAUSE);
        }
        Ok(())
    }

    /// Runs `work` outside a transaction, as this process's only writer.
    pub fn exclusively<T>(&self, pace: Pace, work: impl FnOnce(&Link) -> Result<T>) -> Result<T> {
        self.require_writable()?;
        let deadline = self.deadline(pace);
        let _gate = deadline
            .map_or_else(|| self.gate.try_lock(), |until| self.gate.try_lock_until(until))
            .ok_or_else(busy)?;
        self.connect(pace, deadline, |link| {
            // SQLite would go on writing to a file that nobody can ever open again.
            if self.is_wal {
                self.require_same_file()?;
            }
            work(link)
        })
    }

    /// Runs `work` outside a transaction.
    pub fn with_link<T>(&self, pace: Pace, work: impl FnOnce(&Link) -> Result<T>) -> Result<T> {
        self.connect(pace, self.deadline(pace), work)
    }

    pub fn require_writable(&self) -> Result<()> {
        if self.options.read_only {
            return Err(ErrorKind::ReadOnly.because("the store was opened with `readOnly`"));
        }
        Ok(())
    }

    fn require_same_file(&self) -> Result<()> {
        match self.file().map(files::identity) {
            Some(now) if now.is_none() || (self.is_wal && now != self.identity) => Err(ErrorKind::NotFound
                .because(format!("{} was removed or replaced while it was open", self.name))),
            _ => Ok(()),
        }
    }

    fn deadline(&self, pace: Pace) -> Option<Instant> {
        match pace {
            Pace::Patient => Some(Instant::now() + self.options.busy_timeout()),
            Pace::Brief => Some(Instant::now() + BRIEF_WAIT),
            Pace::Now => None,
        }
    }

    fn connect<T>(
        &self,
        pace: Pace,
        deadline: Option<Instant>,
        work: impl FnOnce(&Link) -> Result<T>,
    ) -> Result<T> {
        if pace == Pace::Now && !self.is_wal && self.file.is_some() {
            return Err(busy());
        }
        let open = || {
            self.require_same_file()?;
            waiting::until(deadline);
            let link = Link::open(self.file(), &self.options, &self.wal)?;
            link.set_durability(self.options.durability, self.is_wal).map(|()| link)
        };
        let lane = if pace == Pace::Brief { Lane::Background } else { Lane::Foreground };
        self.pool.lend(lane, deadline, open, |link| {
            waiting::until(deadline);
            work(link)
        })
    }

    pub fn close(&self) {
        // The last connection folds the log in as it closes; this is for when another stays open.
        if self.is_wal && self.has_written.load(Relaxed) {
            _ = self.checkpoint(Then::Truncate);
        }
        self.pool.close();
        self.presences.lock().iter().filter_map(Weak::upgrade).for_each(|presence| presence.end());
    }
}
