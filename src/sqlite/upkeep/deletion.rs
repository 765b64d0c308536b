//! Deleting sessions. One short transaction hides a session and settles its spend, and many more remove its rows.

use super::wiping;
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
        removal.sources.iter().try_for_each(|source| sources::save(tx, source, None))?;
        removal.others.iter().chain([&removal.session]).try_for_each(|deleted| payers::save(tx, deleted))?;
        Ok(true)
    })
}

pub(crate) fn forget(database: &Database, keys: &[SessionKey]) -> Result<()> {
    let mut keys = keys.iter();
    database.write_in_steps(WaitPolicy::Full, |tx| {
        let Some(&key) = keys.next() else { return Ok(false) };
        payers::forget(tx, key).map(|()| true)
    })?;
    wiping::empty_wal(database)
}
