//! Deleting sessions. One short transaction hides a session and settles its spend, and many more remove its rows.

use super::{gc, optimize};
use crate::base::Result;
use crate::engine::{Group, PlanRemoval, SessionKey, SessionRef, WaitPolicy};
use crate::sqlite::connection::Database;
use crate::sqlite::survey::SqliteSurvey;
use crate::sqlite::tables::{KeptTally, payers, sessions, sources};

pub(crate) fn delete(
    database: &Database,
    session: &SessionRef,
    tallies: &[Group],
    plan: PlanRemoval,
) -> Result<bool> {
    let encode = |groups: &[Group]| groups.iter().map(KeptTally::of).collect::<Result<Vec<_>>>();
    let early = encode(tallies)?;
    database.write(WaitPolicy::Full, |tx| {
        let survey = SqliteSurvey { tx, owners: &database.owners };
        let removal = if sessions::exists(tx, session)? { plan(&survey)? } else { None };
        let Some(removal) = removal else { return Ok(false) };
        for tally in early.iter().chain(&encode(&removal.tallies)?).filter(|tally| removal.keeps(tally.pos)) {
            tally.insert(tx)?;
        }
        if removal.forgets_sources {
            sources::forget(tx, session.key)?;
        }
        sessions::hide(tx, session.key)?;
        removal.others.iter().chain([&removal.session]).try_for_each(|deleted| payers::save(tx, deleted))?;
        Ok(true)
    })
}

/// Whatever fails here is left to the sweep that follows a process's first write.
pub(crate) fn collect(database: &Database, keys: &[SessionKey]) {
    if !keys.is_empty() && gc::collect(database, WaitPolicy::Full, keys).is_ok() {
        _ = optimize::return_space(database, WaitPolicy::Full, 0);
    }
}

pub(crate) fn forget(database: &Database, keys: &[SessionKey]) -> Result<()> {
    let mut keys = keys.iter();
    database.write_in_steps(WaitPolicy::Full, |tx| {
        let Some(&key) = keys.next() else { return Ok(false) };
        payers::forget(tx, key).and_then(|()| gc::note_deletion(tx)).map(|()| true)
    })
}
