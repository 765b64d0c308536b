//! The traits that an engine implements, as one.

use super::activity::Activity;
use super::catalog::Catalog;
use super::imports::Imports;
use super::maintenance::Maintenance;
use super::rewrite::Rewriting;

pub(crate) trait Engine: Catalog + Activity + Imports + Maintenance + Rewriting + Send + Sync {}

impl<T: Catalog + Activity + Imports + Maintenance + Rewriting + Send + Sync> Engine for T {}
