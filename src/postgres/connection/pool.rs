//! Runs statements. One whose connection was lost is repeated, until its time is up.

use std::cell::Cell;
use std::thread;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::address::Address;
use super::errors::{Failure, unknown_outcome};
use super::hosts::MIN_ANSWER_TIME;
use super::lender::{Borrower, Lender};
use super::single::Connection;
use super::statement::{Batch, Row, Statement, sql};
use crate::base::{Error, ErrorKind, Result, abort, queued};

const MAX_PAUSE: Duration = Duration::from_millis(250);
/// For work that may be left undone.
const BRIEF_TIME: Duration = Duration::from_millis(500);

/// Something that runs statements.
pub(crate) trait Sql {
    fn rows(&self, statement: Statement) -> Result<Vec<Row>>;

    fn row(&self, statement: Statement) -> Result<Option<Row>> {
        Ok(self.rows(statement)?.pop())
    }
}

/// What came of a write.
pub(crate) enum Written {
    Done(Vec<Row>),
    /// Another writer came first. After a lost answer, that may have been an earlier attempt at this very write.
    Refused {
        was_repeated: bool,
    },
}

pub(crate) struct Pool {
    pub address: Address,
    pub(super) lender: Lender,
    /// How long a statement is tried.
    pub timeout: Duration,
    /// When that time was last up for one.
    last_timeout: Mutex<Option<Instant>>,
}

/// When the answer to an attempt is due.
#[derive(Clone, Copy)]
struct Due {
    usually: Instant,
    if_slow: Instant,
}

impl Due {
    fn of(self, statement: &Statement) -> Instant {
        at_least_fair(if statement.may_be_slow { self.if_slow } else { self.usually })
    }
}

fn at_least_fair(deadline: Instant) -> Instant {
    deadline.max(Instant::now() + MIN_ANSWER_TIME)
}

/// A connection in a transaction.
pub(crate) struct Transaction<'a> {
    connection: &'a Connection,
    /// For each statement.
    pub(super) limit: Cell<Duration>,
}

impl Transaction<'_> {
    pub fn script(&self, sql: &str) -> Result<()> {
        Ok(self.connection.script(sql, self.deadline())?)
    }

    fn deadline(&self) -> Instant {
        at_least_fair(Instant::now() + self.limit.get())
    }
}

impl Sql for Transaction<'_> {
    fn rows(&self, statement: Statement) -> Result<Vec<Row>> {
        self.connection
            .query(&statement, self.deadline())
            .map_err(|failure| abort::check().err().unwrap_or(failure.into()))
    }
}

/// For reads.
impl Sql for Pool {
    fn rows(&self, statement: Statement) -> Result<Vec<Row>> {
        Ok(self.retry(Borrower::Call, self.timeout, |connection, due| {
            connection.query(&statement, due.of(&statement))
        })?)
    }
}

impl Pool {
    pub fn new(address: Address, size: usize, timeout: Duration) -> Self {
        Self { address, lender: Lender::new(size), timeout, last_timeout: Mutex::default() }
    }

    /// Fails within moments if nothing listens, since the likeliest cause is then a wrong address.
    pub fn greet(&self) -> Result<()> {
        let patience = self.timeout.min(Duration::from_secs(1));
        self.retry(Borrower::Call, patience, |_, _| Ok(())).map_err(|failure| match failure {
            Failure::Lost(why) => {
                ErrorKind::Io.because(format!("{why}. Check the address, and that the server is running"))
            }
            other => other.into(),
        })
    }

    /// Runs a write that does no harm if it is made twice.
    pub fn write(&self, statement: &Statement) -> Result<Written> {
        self.write_as(Borrower::Call, self.timeout, statement)
    }

    /// The same for one that may be left undone. It goes on even for a caller that has been aborted.
    pub fn write_briefly(&self, statement: &Statement) -> Result<Written> {
        abort::AbortHandle::default().run(|| self.write_as(Borrower::Call, BRIEF_TIME, statement))
    }

    pub(super) fn write_as(
        &self,
        borrower: Borrower,
        timeout: Duration,
        statement: &Statement,
    ) -> Result<Written> {
        let is_in_doubt = Cell::new(false);
        let outcome = self.retry(borrower, timeout, |connection, due| {
            let outcome = connection.query(statement, due.of(statement));
            is_in_doubt.set(is_in_doubt.get() || matches!(outcome, Err(Failure::Lost(_))));
            outcome
        });
        match outcome {
            Ok(rows) => Ok(Written::Done(rows)),
            Err(Failure::Stale) => Ok(Written::Refused { was_repeated: is_in_doubt.get() }),
            Err(failure) if is_in_doubt.get() && !abort::is_requested() => {
                Err(unknown_outcome(&Error::from(failure)))
            }
            Err(failure) => Err(failure.into()),
        }
    }

    /// The same for a write that has no condition.
    #[expect(
        clippy::needless_pass_by_value,
        reason = "like `rows`, it takes a statement that is made in place"
    )]
    pub fn run(&self, statement: Statement) -> Result<Vec<Row>> {
        match self.write(&statement)? {
            Written::Done(rows) => Ok(rows),
            Written::Refused { .. } => Err(Failure::Stale.into()),
        }
    }

    /// Answers a query only once all that it saw is as safe as a commit. A write whose answer was lost can be seen
    /// before a synchronous standby has it.
    pub fn confirm(&self, query: Statement) -> Result<Vec<Row>> {
        let mut batch = Batch::default();
        batch.push(sql!("UPDATE @.store SET version = version"));
        self.run(batch.finish(query))
    }

    /// Whether a write is stored. After a lost answer, `fate` has to tell: its one value is null for as long as an
    /// earlier attempt, still on its way, could yet take effect.
    pub fn commit<'a>(&self, statement: &Statement, fate: impl Fn() -> Statement<'a>) -> Result<bool> {
        let deadline = Instant::now() + self.timeout;
        match self.write(statement)? {
            Written::Done(_) => return Ok(true),
            Written::Refused { was_repeated: false } => return Ok(false),
            Written::Refused { .. } => {}
        }
        let settle = || loop {
            if let Some(is_stored) = self.confirm(fate())?.first().map_or(Ok(None), |row| row.get(0))? {
                return Ok(is_stored);
            } else if Instant::now() >= deadline {
                return Err(Failure::Stale.into());
            }
            thread::sleep(MAX_PAUSE / 16);
            if let Written::Done(_) = self.write(statement)? {
                return Ok(true);
            }
        };
        settle().map_err(|error: Error| unknown_outcome(&error))
    }

    /// Runs `work` once, on one snapshot.
    pub fn snapshot<T>(&self, work: impl FnOnce(&dyn Sql) -> Result<T>) -> Result<T> {
        self.transaction("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SET LOCAL jit = off", |tx| {
            work(tx)
        })
    }

    pub(super) fn transaction<T>(
        &self,
        begin: &str,
        work: impl FnOnce(&Transaction) -> Result<T>,
    ) -> Result<T> {
        let mut work = Some(work);
        let outcome = self.retry(Borrower::Call, self.timeout, |connection, due| {
            connection.script(begin, at_least_fair(due.usually))?;
            let tx = Transaction { connection, limit: Cell::new(self.timeout) };
            let done = work.take().map_or_else(|| Err(Failure::Stale.into()), |work| work(&tx));
            done.and_then(|value| tx.script("COMMIT").map(|()| value)).map_err(|error| {
                if error.kind() == ErrorKind::Busy {
                    self.note_timeout();
                }
                Failure::Abandoned(error)
            })
        });
        Ok(outcome?)
    }

    fn retry<T>(
        &self,
        borrower: Borrower,
        timeout: Duration,
        mut attempt: impl FnMut(&Connection, Due) -> Result<T, Failure>,
    ) -> Result<T, Failure> {
        self.refuse_if_queued_for_timeout()?;
        let (start, mut pause) = (Instant::now(), Duration::from_millis(1));
        // The first attempt leaves time for another, in case its connection has gone silent.
        let (deadline, mut usually) = (start + timeout, start + timeout / 3);
        let connect_by = start + if borrower == Borrower::Call { self.timeout } else { timeout };
        loop {
            abort::check()?;
            let outcome = self.lender.lend(
                (&self.address, borrower),
                (at_least_fair(deadline), connect_by),
                |connection| attempt(connection, Due { usually, if_slow: deadline }),
            );
            if !matches!(outcome, Err(Failure::Lost(_) | Failure::Transient(_) | Failure::Crowded(_))) {
                return outcome;
            }
            abort::check()?;
            if Instant::now() >= deadline {
                self.note_timeout();
                return outcome;
            }
            thread::sleep(pause.mul_f64(fastrand::f64() + 0.5));
            (usually, pause) = (deadline, MAX_PAUSE.min(pause * 2));
        }
    }

    fn note_timeout(&self) {
        *self.last_timeout.lock() = Some(Instant::now());
    }

    /// Keeps timeouts from adding up along a queue.
    fn refuse_if_queued_for_timeout(&self) -> Result<()> {
        match queued::time() {
            Some(time)
                if time.end - time.start >= self.timeout.max(MIN_ANSWER_TIME) / 2
                    && *self.last_timeout.lock() > Some(time.start) =>
            {
                Err(ErrorKind::Busy.because(
                    "the server did not answer the calls before this one in time, so it was not made. Nothing was stored",
                ))
            }
            _ => Ok(()),
        }
    }

    /// Waits for the work in progress, and refuses any more.
    pub fn close(&self) {
        self.lender.close();
    }
}
