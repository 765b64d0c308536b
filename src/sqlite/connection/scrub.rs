//! Rewrites a database of an earlier format, once. Those formats did not zero what they freed, so the unused parts of
//! their pages have copies of rows, which no delete would reach.

use super::single::Connection;
use super::transaction::Transaction;
use crate::base::{ErrorKind, Result};
use crate::engine::WaitPolicy;

const UNSCRUBBED: &str = "unscrubbed";

pub(super) fn note_due(tx: &Transaction) -> Result<()> {
    tx.set_fact(UNSCRUBBED, 1)
}

pub(crate) fn is_due(tx: &Transaction) -> Result<bool> {
    Ok(tx.fact(UNSCRUBBED)?.is_some())
}

pub(crate) fn run(connection: &Connection) -> Result<()> {
    let tx = connection.tx(WaitPolicy::Full);
    tx.script("VACUUM").map_err(|error| match error.kind() {
        ErrorKind::DiskFull => ErrorKind::DiskFull.because(format!(
            "{error}. A store from an earlier release has to be rewritten once, which also needs room for a copy of it in \
             the system's temporary folder. The variable SQLITE_TMPDIR can name another"
        )),
        _ => error,
    })?;
    tx.remove_fact(UNSCRUBBED)
}
