//! Repeating a call that other writers overtake. One that keeps losing takes a *turn*, in which no other may write.

use std::thread;
use std::time::{Duration, Instant};

use super::connection::{Database, Statement, sql};
use crate::base::{ErrorKind, Result, abort};
use crate::engine::SessionKey;

/// So many attempts follow each other without a pause, however short the timeout is.
const QUICK_ATTEMPTS: u32 = 3;
const MAX_PAUSE: Duration = Duration::from_millis(20);

pub(crate) struct Attempts<'a> {
    database: &'a Database,
    /// The sessions that the call is about, and the name under which it writes.
    sessions: Vec<SessionKey>,
    writer: i64,
    made: u32,
    started: Instant,
    last_started: Instant,
}

impl<'a> Attempts<'a> {
    pub fn new(database: &'a Database) -> Self {
        Self {
            database,
            sessions: Vec::new(),
            writer: 0,
            made: 0,
            started: Instant::now(),
            last_started: Instant::now(),
        }
    }

    pub fn on(database: &'a Database, session: SessionKey, writer: i64) -> Self {
        Self { sessions: vec![session], writer, ..Self::new(database) }
    }

    pub fn write_as(&mut self, writer: i64) {
        self.writer = writer;
    }

    pub fn write_to(&mut self, sessions: Vec<SessionKey>) {
        self.sessions = sessions;
    }

    /// Goes between two attempts. Returns whether it has waited, and fails once the time is up.
    pub fn pause(&mut self) -> Result<bool> {
        self.made += 1;
        let must_wait = self.made > QUICK_ATTEMPTS;
        if must_wait {
            abort::check()?;
            if self.started.elapsed() >= self.database.pool.timeout {
                return Err(ErrorKind::Busy.because("other writers kept coming first, and nothing was stored. Try again, or raise `busyTimeoutMs`"));
            } else if !self.take_turn() {
                thread::sleep(
                    MAX_PAUSE.min(Duration::from_millis(self.made.into())).mul_f64(fastrand::f64()),
                );
            }
        }
        self.last_started = Instant::now();
        Ok(must_wait)
    }

    /// A turn ends with its write or by the server's clock, so a process that freezes in one holds nobody up for long.
    fn take_turn(&self) -> bool {
        const SQL: &str = "UPDATE @.heads SET turn = $2, turn_ends = clock_timestamp() + $3 * interval '1 ms'
                           WHERE key = ANY ($1) AND (turn IS NULL OR turn = $2 OR turn_ends < clock_timestamp()) RETURNING key";
        let (false, Ok(pool)) = (self.sessions.is_empty(), self.database.writer()) else {
            return false;
        };
        let length = (self.last_started.elapsed() * 2 + MAX_PAUSE).min(pool.timeout / 2);
        let milliseconds = i64::try_from(length.as_millis()).unwrap_or_default();
        pool.run(sql!(SQL, self.sessions.clone(), self.writer, milliseconds))
            .is_ok_and(|rows| !rows.is_empty())
    }
}
