//! On whose behalf a file is imported.

use super::survey::Survey;
use crate::model::ImportOptions;

#[derive(Clone, Copy, Default)]
pub(super) struct Mode<'a> {
    pub options: ImportOptions,
    /// None for an import by hand.
    pub sync: Option<&'a Survey<'a>>,
    /// Whether its session has just been set aside, so that the store is to have nothing but what its files have.
    pub is_fresh: bool,
}
