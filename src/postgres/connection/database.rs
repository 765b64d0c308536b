//! A store on a server.

use std::sync::Arc;

use super::leases::Leases;
use super::pool::{Pool, Sql};
use super::statement::{Statement, sql};
use crate::base::{ErrorKind, Result};
use crate::engine::EngineInfo;

/// Clones share the store.
#[derive(Clone)]
pub(crate) struct Database {
    pub info: Arc<EngineInfo>,
    pub pool: Arc<Pool>,
    pub leases: Arc<Leases>,
}

impl Database {
    /// The pool, for a write.
    pub fn writer(&self) -> Result<&Pool> {
        self.info.require_writable()?;
        Ok(&self.pool)
    }

    /// For a write that only fills a cache. Any other waits for a server that takes it, as after a failover.
    pub fn writer_now(&self) -> Result<&Pool> {
        let row =
            self.writer()?.row(sql!("SELECT WHERE current_setting('transaction_read_only') = 'off'"))?;
        row.map(|_| &*self.pool).ok_or_else(|| ErrorKind::ReadOnly.because("the server takes no writes"))
    }
}
