//! Connecting to a store.

use std::sync::Arc;

use super::connection::{Address, Database, Leases, Pool, schema};
use crate::base::{Error, ErrorKind, Result};
use crate::engine::{Engine, EngineInfo};
use crate::model::{ConnectOptions, StoreOptions};

const MIN_LEASE_MS: u32 = 100;

pub(crate) fn connect(url: &str, server: &ConnectOptions, options: StoreOptions) -> Result<Arc<dyn Engine>> {
    if server.max_connections == 0 {
        return Err(ErrorKind::InvalidArgument.because("`maxConnections` must be at least 1"));
    } else if server.lease_ms < MIN_LEASE_MS {
        return Err(ErrorKind::InvalidArgument.because(format!("`leaseMs` must be at least {MIN_LEASE_MS}")));
    }
    let new_pool = |address| Pool::new(address, server.max_connections as usize, options.busy_timeout());
    let mut pool = new_pool(Address::new(url, server, options.read_only)?);
    let named = |error: Error, pool: &Pool| error.within(|| pool.address.name());
    pool.greet().map_err(|error| named(error, &pool))?;
    if pool.address.is_borrowed && !schema::has_store(&pool).map_err(|error| named(error, &pool))? {
        pool = new_pool(pool.address.in_default_schema());
    }
    let id = schema::prepare(&pool, &options).map_err(|error| named(error, &pool))?;
    // A restored dump has its original's id, and one store may be reached at several addresses. Taking one store for
    // two only makes a fork copy its entries.
    let (name, pool) = (pool.address.name(), Arc::new(pool));
    let (storage_id, connections) = (format!("{id} {name}"), Some(server.max_connections));
    let info = Arc::new(EngineInfo { name, storage_id, folder: None, connections, options });
    Ok(Arc::new(Database { info, leases: Leases::new(&pool, server.lease_ms), pool }))
}
