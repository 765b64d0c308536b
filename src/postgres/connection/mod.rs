//! Reaching the server: addresses, TLS, the pool, retries, leases and the schema's version.

mod address;
mod cancel;
mod database;
mod errors;
mod hosts;
mod leases;
mod lender;
mod parameters;
mod pool;
pub(super) mod schema;
mod single;
mod statement;
mod tls;

pub(super) use address::Address;
pub(super) use database::Database;
pub(super) use leases::Leases;
pub(super) use pool::{Pool, Sql, Written};
pub(super) use statement::{Batch, Row, Statement, sql};
