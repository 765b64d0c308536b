//! One connection. It has a runtime of its own, so the thread that makes a call also does its input and output.

use std::cell::Cell;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::runtime::{Builder, Runtime};
use tokio::time::timeout;
use tokio_postgres::Client;
use tokio_postgres::error::SqlState;

use super::address::Address;
use super::errors::Failure;
use super::hosts::{Hosts, Target};
use super::statement::{Row, Statement};
use crate::base::{ErrorKind, abort};

const ABORT_CHECK_INTERVAL: Duration = Duration::from_millis(50);
const JUST_NOW: Duration = Duration::from_millis(2);
/// How long a caller waits for its statement to be cancelled.
const CANCEL_TIME: Duration = Duration::from_secs(1);
/// A request to cancel is lost if it comes before the statement has begun, so it is repeated.
const CANCEL_INTERVAL: Duration = Duration::from_millis(200);
/// How long such a request is kept open. PgBouncer 1.18 exits if one is hung up on.
const LINGER_TIME: Duration = Duration::from_secs(30);

pub(crate) struct Connection {
    client: Client,
    runtime: Driver,
    hosts: Arc<Hosts>,
    target: Target,
    schema_prefix: String,
    opened: Instant,
    last_answer: Cell<Instant>,
}

/// A runtime whose end does not wait for a name lookup.
struct Driver(Option<Runtime>);

impl Connection {
    pub(super) fn open(address: &Address, deadline: Instant) -> Result<Self, Failure> {
        let (runtime, hosts) = (Driver::new()?, Arc::clone(&address.hosts));
        let (client, target) = runtime.run(async {
            until(None, pin!(hosts.connect(deadline))).await.unwrap_or_else(|| Err(abort::error().into()))
        })?;
        let (schema_prefix, opened) = (address.quoted_schema() + ".", Instant::now());
        Ok(Self { client, runtime, hosts, target, schema_prefix, opened, last_answer: Cell::new(opened) })
    }

    /// False if the server has hung up meanwhile. Finding that out first keeps a write's outcome from being in doubt.
    pub(super) fn is_alive(&self) -> bool {
        if self.hosts.has_deserted_since(self.opened) {
            return false;
        } else if self.last_answer.get().elapsed() < JUST_NOW {
            return true;
        }
        let catch_up = async {
            tokio::task::yield_now().await;
            tokio::task::yield_now().await;
            Ok(())
        };
        self.runtime.run(catch_up).is_ok() && !self.client.is_closed()
    }

    pub(super) fn query(&self, statement: &Statement, deadline: Instant) -> Result<Vec<Row>, Failure> {
        let sql = statement.sql.replace("@.", &self.schema_prefix);
        let rows = self.ask(deadline, self.client.query_typed(&sql, &statement.values()))?;
        Ok(rows.into_iter().map(Row).collect())
    }

    pub(super) fn script(&self, sql: &str, deadline: Instant) -> Result<(), Failure> {
        self.ask(deadline, self.client.batch_execute(sql))
    }

    fn ask<T>(
        &self,
        deadline: Instant,
        request: impl Future<Output = Result<T, tokio_postgres::Error>>,
    ) -> Result<T, Failure> {
        self.runtime.run(async {
            let mut request = pin!(request);
            let Some(answer) = until(Some(deadline), request.as_mut()).await else {
                return Err(self.cancel(request).await);
            };
            self.last_answer.set(Instant::now());
            if answer.as_ref().is_err_and(|error| error.code() == Some(&SqlState::READ_ONLY_SQL_TRANSACTION))
            {
                self.hosts.desert(self.target);
            }
            Ok(answer?)
        })
    }

    /// Hanging up would not end a statement that waits for a lock.
    async fn cancel<T>(
        &self,
        mut request: Pin<&mut impl Future<Output = Result<T, tokio_postgres::Error>>>,
    ) -> Failure {
        let keep_asking = async {
            loop {
                let (hosts, target, token) =
                    (Arc::clone(&self.hosts), self.target, self.client.cancel_token());
                // On a thread and a runtime of its own, it outlives this connection if need be.
                let asking = tokio::task::spawn_blocking(move || {
                    Driver::new()?.run(async { Ok(timeout(LINGER_TIME, hosts.cancel(target, token)).await) })
                });
                _ = asking.await;
                if let Ok(answer) = timeout(CANCEL_INTERVAL, &mut request).await {
                    return answer;
                }
            }
        };
        match timeout(CANCEL_TIME, keep_asking).await {
            Ok(Err(error)) if error.code() == Some(&SqlState::QUERY_CANCELED) => return Failure::cancelled(),
            // Success proves nothing: it is also what a commit reports that has stopped waiting for its standby.
            Ok(_) => {}
            Err(_) => self.hosts.desert(self.target),
        }
        Failure::silence()
    }
}

/// None if the time is up, or the call has been aborted.
async fn until<T>(deadline: Option<Instant>, mut work: Pin<&mut impl Future<Output = T>>) -> Option<T> {
    loop {
        if let Ok(outcome) = timeout(ABORT_CHECK_INTERVAL, &mut work).await {
            return Some(outcome);
        } else if abort::is_requested() || deadline.is_some_and(|deadline| Instant::now() > deadline) {
            return None;
        }
    }
}

impl Driver {
    fn new() -> Result<Self, Failure> {
        let runtime = Builder::new_current_thread().enable_all().build();
        Ok(Self(Some(
            runtime.map_err(|error| ErrorKind::Io.because(format!("cannot make a connection: {error}")))?,
        )))
    }

    fn run<T>(&self, work: impl Future<Output = Result<T, Failure>>) -> Result<T, Failure> {
        self.0.as_ref().ok_or_else(|| Failure::Lost("it is closed".into()))?.block_on(work)
    }
}

impl Drop for Driver {
    fn drop(&mut self) {
        if let Some(runtime) = self.0.take() {
            runtime.shutdown_background();
        }
    }
}
