//! Lends connections, made as they are needed. While there are leases, it keeps one back to renew them.

use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};

use super::address::Address;
use super::errors::Failure;
use super::single::Connection;
use crate::base::{ErrorKind, abort};

const ABORT_CHECK_INTERVAL: Duration = Duration::from_millis(100);
/// How long the connections that there are must do, after the server has refused one more.
const CROWDED_TIME: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Borrower {
    Call,
    /// The one thread that renews leases. No number of slow calls can keep it from a connection.
    Renewal,
}

pub(super) struct Lender {
    /// How many connections calls may use at once.
    size: usize,
    state: Mutex<State>,
    returned: Condvar,
}

#[derive(Default)]
struct State {
    idle: Vec<Connection>,
    /// To calls.
    lent: usize,
    renewal: Renewal,
    has_leases: bool,
    refused: Option<Instant>,
    is_closed: bool,
}

#[derive(Default, PartialEq)]
enum Renewal {
    #[default]
    Resting,
    Waiting,
    Running,
}

impl Lender {
    pub fn new(size: usize) -> Self {
        Self { size, state: Mutex::default(), returned: Condvar::new() }
    }

    pub fn set_has_leases(&self, has_leases: bool) {
        self.state.lock().has_leases = has_leases;
    }

    /// Waits for a connection until `deadline`, and gives a new one until `connect_by`.
    pub fn lend<T>(
        &self,
        (address, borrower): (&Address, Borrower),
        (deadline, connect_by): (Instant, Instant),
        work: impl FnOnce(&Connection) -> Result<T, Failure>,
    ) -> Result<T, Failure> {
        let mut kept =
            scopeguard::guard(self.reserve(borrower, deadline)?, |kept| self.take_back(borrower, kept));
        let connection = match kept.take().filter(Connection::is_alive) {
            Some(connection) => connection,
            None => Connection::open(address, connect_by).inspect_err(|failure| {
                if matches!(failure, Failure::Crowded(_)) {
                    self.state.lock().refused = Some(Instant::now());
                }
            })?,
        };
        let outcome = work(&connection);
        if matches!(outcome, Ok(_) | Err(Failure::Stale | Failure::Fatal(_))) {
            *kept = Some(connection);
        }
        outcome
    }

    /// None is leave to make a connection.
    fn reserve(&self, borrower: Borrower, deadline: Instant) -> Result<Option<Connection>, Failure> {
        let mut state = self.state.lock();
        while !state.is_closed {
            let spare = usize::from(
                borrower == Borrower::Call && state.has_leases && state.renewal != Renewal::Running,
            );
            let has_idle = state.idle.len() > spare;
            let may_connect = state.refused.is_none_or(|time| time.elapsed() > CROWDED_TIME);
            // A role that may have just one connection has to use that for everything.
            let is_alone =
                state.lent == 0 && (borrower == Borrower::Renewal || state.renewal == Renewal::Resting);
            if (has_idle || may_connect || is_alone)
                && (borrower == Borrower::Renewal || state.lent < self.size)
            {
                match borrower {
                    Borrower::Call => state.lent += 1,
                    Borrower::Renewal => state.renewal = Renewal::Running,
                }
                return Ok(if has_idle || !may_connect { state.idle.pop() } else { None });
            }
            abort::check()?;
            if borrower == Borrower::Renewal {
                state.renewal = Renewal::Waiting;
            } else if Instant::now() >= deadline {
                return Err(Failure::Transient(ErrorKind::Busy.because(
                    "every connection stayed in use, and nothing was stored. Raise `maxConnections` or `busyTimeoutMs`",
                )));
            }
            self.returned.wait_for(&mut state, ABORT_CHECK_INTERVAL);
        }
        Err(ErrorKind::Closed.because("The store is closed. Open it again").into())
    }

    fn take_back(&self, borrower: Borrower, connection: Option<Connection>) {
        let mut state = self.state.lock();
        state.idle.extend(connection);
        match borrower {
            Borrower::Call => state.lent -= 1,
            Borrower::Renewal => state.renewal = Renewal::Resting,
        }
        if state.is_closed {
            state.idle.clear();
        }
        if state.is_closed || state.renewal == Renewal::Waiting {
            self.returned.notify_all();
        } else {
            self.returned.notify_one();
        }
    }

    /// Waits for the calls in progress, and refuses any more.
    pub fn close(&self) {
        let mut state = self.state.lock();
        state.is_closed = true;
        self.returned.notify_all();
        self.returned.wait_while(&mut state, |state| state.lent > 0);
        state.idle.clear();
    }
}
