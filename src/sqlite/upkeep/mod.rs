//! Work that changes no answer: compressing, collecting garbage, filling caches, checking and copying.

mod backup;
pub(crate) mod deletion;
mod effort;
pub(crate) mod gc;
mod inspection;
mod journal_packing;
mod maintenance;
mod optimize;
pub(crate) mod packing;
mod space;
pub(crate) mod tasks;
pub(crate) mod wiping;
