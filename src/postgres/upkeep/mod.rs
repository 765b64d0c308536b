//! Deleting, collecting garbage, and checking.

pub(crate) mod deletion;
pub(crate) mod gc;
mod inspection;
mod maintenance;
