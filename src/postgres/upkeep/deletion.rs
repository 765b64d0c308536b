//! Deleting sessions. One statement hides a session and settles its spend, and others then remove its rows.

use super::gc;
use crate::base::{ErrorKind, Result};
use crate::engine::{Group, PlanRemoval, Removal, SessionKey, SessionRef};
use crate::postgres::attempts::Attempts;
use crate::postgres::commit;
use crate::postgres::connection::{Batch, Database, Pool, Statement, sql};
use crate::postgres::survey::PostgresSurvey;
use crate::postgres::tables::encoding::bytes_of;
use crate::postgres::tables::sessions::Stamp;
use crate::postgres::tables::{sessions, sources, tallies};

pub(crate) fn delete(
    database: &Database,
    session: &SessionRef,
    tallies: &[Group],
    plan: PlanRemoval,
) -> Result<bool> {
    let (pool, mut attempts) =
        (database.writer()?, Attempts::on(database, session.key, commit::random_name()));
    while let Some(stamp) = Stamp::load(pool, session)? {
        match plan(&PostgresSurvey(pool)) {
            Ok(None) => break,
            Ok(Some(removal)) if hide(pool, session, stamp, &removal, tallies)? => return Ok(true),
            Err(error)
                if error.kind() != ErrorKind::Corrupt || Stamp::load(pool, session)? == Some(stamp) =>
            {
                return Err(error);
            }
            _ => _ = attempts.pause()?,
        }
    }
    Ok(false)
}

/// Deletes a session in the eyes of every reader. False if it has changed or gone.
fn hide(pool: &Pool, session: &SessionRef, stamp: Stamp, removal: &Removal, early: &[Group]) -> Result<bool> {
    const REMOVE_HEAD: &str =
        "DELETE FROM @.heads WHERE key = $1 AND version = $2 AND writer = $3 RETURNING key, count";
    const HIDE: &str = "UPDATE @.sessions s SET id = NULL, id_key = NULL, cwd = NULL, parent_alias = NULL, header = NULL, given_name = NULL,
                            terms = $1, payer = $2, keeps_spend = $3, last_count = count, is_garbage = true
                        FROM gone WHERE s.key = gone.key";
    const KEEP: &str = "UPDATE @.sessions SET keeps_spend = @.unchanged(id IS NULL) AND payer IS NOT NULL WHERE key = ANY ($1)";
    let (mut batch, payer) = (Batch::default(), removal.session.payer.as_ref());
    let terms = payer.map(|payer| payer.metadata.terms()).unwrap_or_default();
    batch.push_as("gone", sql!(REMOVE_HEAD, session.key, stamp.version, stamp.writer));
    batch.push(sql!(HIDE, terms, payer.map(bytes_of).transpose()?, removal.session.keeps_spend));
    batch.push(sql!(KEEP, removal.others.iter().map(|other| other.key).collect::<Vec<_>>()));
    batch.push(tallies::keep(early.iter().chain(&removal.tallies).filter(|group| removal.keeps(group.pos)))?);
    if removal.forgets_sources {
        batch.push(sql!("DELETE FROM @.sources WHERE session = $1", session.key));
    }
    for source in &removal.sources {
        batch.push(sources::save(source, None)?);
    }
    let is_gone = || {
        sql!("SELECT NOT EXISTS (SELECT FROM @.sessions s WHERE").then(sessions::is(session)).then(sql!(")"))
    };
    pool.commit(&batch.finish(sql!("SELECT @.require(EXISTS (SELECT FROM gone))")), is_gone)
}

pub(crate) fn forget(pool: &Pool, keys: &[SessionKey]) -> Result<()> {
    const SPEND: &str =
        "DELETE FROM @.kept_spend USING unnest($1) AS log WHERE pos >= log << 32 AND pos < (log + 1) << 32";
    const PAYER: &str =
        "UPDATE @.sessions SET payer = NULL, terms = '{}', keeps_spend = false, is_garbage = true
                         WHERE key = ANY ($1) AND payer IS NOT NULL";
    if keys.is_empty() {
        return Ok(());
    }
    let mut batch = Batch::default();
    batch.push(sql!(SPEND, keys.to_vec()));
    pool.run(batch.finish(sql!(PAYER, keys.to_vec())))?;
    gc::sweep(pool)
}
