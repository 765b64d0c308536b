//! The traits that an engine implements, as one.

use super::catalog::Catalog;
use super::imports::Imports;
use super::indexes::{SearchIndex, SpendIndex};
use super::maintenance::Maintenance;

pub(crate) trait Engine:
    Catalog + Imports + Maintenance + SearchIndex + SpendIndex + Send + Sync
{
}

impl<T: Catalog + Imports + Maintenance + SearchIndex + SpendIndex + Send + Sync> Engine for T {}
