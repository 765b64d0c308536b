//! The traits that an engine implements, as one.

use super::catalog::Catalog;
use super::imports::Imports;
use super::maintenance::Maintenance;

pub(crate) trait Engine: Catalog + Imports + Maintenance + Send + Sync {}

impl<T: Catalog + Imports + Maintenance + Send + Sync> Engine for T {}
