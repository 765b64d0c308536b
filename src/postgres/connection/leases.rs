//! The engine's [`Owner`]: a row that runs out, by the server's clock, unless a thread here keeps renewing it.

use std::collections::BTreeSet;
use std::sync::{Arc, Weak};
use std::thread;
use std::time::Duration;

use parking_lot::Mutex;

use super::lender::Borrower;
use super::pool::Pool;
use super::statement::{Batch, Statement, sql};
use crate::base::{ErrorKind, Result};
use crate::engine::Owner;
use crate::model::OwnerId;

pub(crate) struct Leases {
    pool: Arc<Pool>,
    milliseconds: u32,
    held: Mutex<Held>,
}

#[derive(Default)]
struct Held {
    ids: BTreeSet<OwnerId>,
    has_thread: bool,
}

pub(crate) struct Lease {
    id: OwnerId,
    leases: Arc<Leases>,
}

impl Leases {
    pub fn new(pool: &Arc<Pool>, milliseconds: u32) -> Arc<Self> {
        Arc::new(Self { pool: Arc::clone(pool), milliseconds, held: Mutex::default() })
    }

    /// One that has its row at once.
    pub fn acquire(self: &Arc<Self>) -> Result<Arc<dyn Owner>> {
        let (lease, mut batch) = (self.reserve(), Batch::default());
        self.settle(&mut batch, vec![lease.id()], &[])?;
        self.pool.run(batch.finish(sql!("SELECT"))).map(|_| lease)
    }

    /// One that gets its row from [`Leases::settle`].
    pub fn reserve(self: &Arc<Self>) -> Arc<dyn Owner> {
        let id = (uuid::Uuid::now_v7().as_u64_pair().1 & ((1 << 52) - 1)).cast_signed() + 1;
        Arc::new(Lease { id, leases: Arc::clone(self) })
    }

    /// Has a write begin and end leases, which then need no round trips of their own.
    pub fn settle(self: &Arc<Self>, batch: &mut Batch, new: Vec<OwnerId>, ended: &[OwnerId]) -> Result<()> {
        if !new.is_empty() {
            self.hold(&new)?;
        }
        if !new.is_empty() || !ended.is_empty() {
            let (home, process) = (self.pool.address.schema.clone(), i64::from(std::process::id()));
            batch.call(
                "settle_leases",
                sql!("", home, new, process, i64::from(self.milliseconds), ended.to_vec()),
            );
        }
        Ok(())
    }

    /// For leases whose rows a write has removed.
    pub fn forget(&self, ids: &[OwnerId]) {
        let mut held = self.held.lock();
        for id in ids {
            held.ids.remove(id);
        }
    }

    fn hold(self: &Arc<Self>, ids: &[OwnerId]) -> Result<()> {
        let mut held = self.held.lock();
        if !held.has_thread {
            let (leases, pause) = (Arc::downgrade(self), interval(self.milliseconds));
            thread::Builder::new()
                .name("pi-sessions".into())
                .spawn(move || keep_renewing(&leases, pause))
                .map_err(|error| ErrorKind::Io.because(format!("cannot start a thread: {error}")))?;
            held.has_thread = true;
        }
        held.ids.extend(ids);
        self.pool.lender.set_has_leases(true);
        Ok(())
    }

    pub fn release_all(&self) {
        let ids = std::mem::take(&mut self.held.lock().ids);
        self.release(ids.into_iter().collect());
    }

    /// If this fails, they are left to run out.
    fn release(&self, ids: Vec<OwnerId>) {
        if !ids.is_empty() {
            _ = self.pool.write_briefly(&sql!("DELETE FROM @.leases WHERE id = ANY ($1)", ids));
        }
    }
}

fn interval(milliseconds: u32) -> Duration {
    Duration::from_millis((milliseconds / 4).into())
}

/// A lease that has run out stays so, since another process may have acted on that.
fn keep_renewing(leases: &Weak<Leases>, pause: Duration) {
    const SQL: &str = "UPDATE @.leases SET expires = clock_timestamp() + $2 * interval '1 ms'
                       WHERE id = ANY ($1) AND expires > clock_timestamp()";
    let mut has_failed = false;
    loop {
        thread::sleep(if has_failed { pause / 16 } else { pause });
        let Some(leases) = leases.upgrade() else { return };
        let ids: Vec<OwnerId> = {
            let mut held = leases.held.lock();
            held.has_thread = !held.ids.is_empty();
            leases.pool.lender.set_has_leases(held.has_thread);
            held.ids.iter().copied().collect()
        };
        if ids.is_empty() {
            return;
        }
        let renewal = sql!(SQL, ids, i64::from(leases.milliseconds));
        has_failed = leases.pool.write_as(Borrower::Renewal, pause, &renewal).is_err();
    }
}

impl Owner for Lease {
    fn id(&self) -> OwnerId {
        self.id
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        let was_held = self.leases.held.lock().ids.take(&self.id);
        self.leases.release(Vec::from_iter(was_held));
    }
}
