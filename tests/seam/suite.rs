//! What every engine owes the store. The traits are private, so the crate includes this among its unit tests.
#![allow(clippy::unwrap_used, clippy::single_range_in_vec_init)]

mod caches;
mod damage;
mod family;
mod sessions;
mod side_records;
mod subjects;
