//! Lends connections, and bounds how many the whole process keeps open.
//!
//! Idle connections of all databases share one short list. A handle that is never closed therefore
//! holds no descriptor for long, and its next call simply opens the file again.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Instant;

use parking_lot::{Condvar, Mutex};

use super::errors::busy;
use super::single::Connection;
use crate::base::{Error, ErrorKind, Result};

const MAX_IDLE: usize = 12;
const MAX_LENT_PER_DATABASE: usize = 8;

/// Longest unused first.
static IDLE: Mutex<VecDeque<(u64, Lane, Connection)>> = Mutex::new(VecDeque::new());
static NEXT_POOL: AtomicU64 = AtomicU64::new(0);

/// Folds each WAL that nobody else is using into its database.
#[cfg(feature = "node")]
pub(crate) fn close_idle_connections() {
    let idle = std::mem::take(&mut *IDLE.lock());
    drop(idle);
}

/// Background work has connections of its own, so that it never takes the warm one from an append.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Lane {
    Foreground,
    Background,
}

pub(crate) struct Pool {
    id: u64,
    /// A database in memory, or a temporary one, lives and dies with its one connection.
    is_memory: bool,
    state: Mutex<PoolState>,
    returned: Condvar,
}

#[derive(Default)]
struct PoolState {
    lent: usize,
    is_closed: bool,
    memory: Option<Connection>,
}

impl Pool {
    pub fn new(first: Option<Connection>, is_memory: bool) -> Self {
        let pool = Self {
            id: NEXT_POOL.fetch_add(1, Relaxed),
            is_memory,
            state: Mutex::default(),
            returned: Condvar::new(),
        };
        if let Some(first) = first {
            pool.put_back(Lane::Foreground, first, true);
        }
        pool
    }

    /// Without a deadline this neither waits nor opens or closes a file.
    pub fn lend<T>(
        &self,
        lane: Lane,
        deadline: Option<Instant>,
        open: impl FnOnce() -> Result<Connection>,
        work: impl FnOnce(&Connection) -> Result<T>,
    ) -> Result<T> {
        let idle = self.reserve(lane, deadline)?;
        scopeguard::defer! {
            self.state.lock().lent -= 1;
            self.returned.notify_all();
        }
        let connection = match idle.filter(|connection| !connection.is_outdated()) {
            Some(connection) => connection,
            None if deadline.is_some() => open()?,
            None => return Err(busy()),
        };
        let connection =
            scopeguard::guard(connection, |connection| self.put_back(lane, connection, deadline.is_some()));
        work(&connection)
    }

    fn reserve(&self, lane: Lane, deadline: Option<Instant>) -> Result<Option<Connection>> {
        let mut state = self.state.lock();
        while !state.is_closed && state.lent >= if self.is_memory { 1 } else { MAX_LENT_PER_DATABASE } {
            deadline.ok_or_else(busy)?;
            self.returned.wait(&mut state);
        }
        if state.is_closed {
            return Err(closed());
        }
        state.lent += 1;
        Ok(state.memory.take().or_else(|| self.take_idle(lane)))
    }

    fn take_idle(&self, wanted: Lane) -> Option<Connection> {
        let mut idle = IDLE.lock();
        let latest = idle.iter().rposition(|(pool, lane, _)| (*pool, *lane) == (self.id, wanted))?;
        idle.remove(latest).map(|(_, _, connection)| connection)
    }

    fn put_back(&self, lane: Lane, connection: Connection, may_close: bool) {
        if self.is_memory {
            self.state.lock().memory = Some(connection);
        } else if !connection.is_immutable {
            let mut idle = IDLE.lock();
            idle.push_back((self.id, lane, connection));
            let excess = if may_close { idle.len().saturating_sub(MAX_IDLE) } else { 0 };
            let _closed_after_unlocking: Vec<_> = idle.drain(..excess).collect();
            drop(idle);
        }
    }

    /// Waits for the work in progress, and refuses any more.
    pub fn close(&self) {
        let mut state = self.state.lock();
        state.is_closed = true;
        self.returned.notify_all();
        while state.lent > 0 {
            self.returned.wait(&mut state);
        }
        state.memory = None;
        drop(state);
        while self.take_idle(Lane::Background).or_else(|| self.take_idle(Lane::Foreground)).is_some() {}
    }
}

pub(crate) fn closed() -> Error {
    ErrorKind::Closed.because("The store is closed. Open it again")
}

impl Drop for Pool {
    fn drop(&mut self) {
        self.close();
    }
}
