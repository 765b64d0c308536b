//! Deleting sessions. One statement hides a session and settles its spend, and others then remove its rows.

use super::gc;
use crate::base::{ErrorKind, Micros, Result, Text, unless_damaged};
use crate::engine::{Deletion, Group, Payer, SessionKey, SessionRef, firsts};
use crate::model::{Lineage, MetadataFilter};
use crate::postgres::attempts::Attempts;
use crate::postgres::commit;
use crate::postgres::connection::{Batch, Database, Pool, Sql, Statement, sql};
use crate::postgres::tables::encoding::bytes_of;
use crate::postgres::tables::sessions::{SessionRow, Stamp};
use crate::postgres::tables::{entries, logs, sessions, sources, tallies};

pub(crate) fn delete(
    database: &Database,
    sessions: &[SessionRef],
    deletion: &Deletion,
) -> Result<Vec<SessionKey>> {
    let (pool, mut deleted) = (database.writer()?, Vec::new());
    for session in sessions {
        let mut attempts = Attempts::on(database, session.key, commit::random_name());
        loop {
            match try_delete(pool, session, deletion)? {
                Some(is_deleted) => break deleted.extend(is_deleted.then_some(session.key)),
                None => _ = attempts.pause()?,
            }
        }
    }
    // Also if there was nothing to delete, so that repeating a call that failed here finishes its work.
    gc::sweep(pool).map_err(|error| {
        error.within(|| "it is deleted, but repeat the call to clear its text away".into())
    })?;
    Ok(deleted)
}

/// None if the session has changed meanwhile.
fn try_delete(pool: &Pool, session: &SessionRef, deletion: &Deletion) -> Result<Option<bool>> {
    let key = session.key;
    let is_plain = !deletion.needs_record() && deletion.idle_since.is_none() && !deletion.keeps_spend;
    let row = match SessionRow::by_reference(pool, session) {
        Err(error) if is_plain && error.kind() == ErrorKind::Corrupt => {
            return hide(pool, Batch::default(), (session, None), None, &[]).map(Some);
        }
        row => row?,
    };
    let is_due = |row: &SessionRow| {
        deletion.admits(&row.record) && deletion.idle_since.is_none_or(|cutoff| row.updated < cutoff)
    };
    let Some(row) = row.filter(is_due) else { return Ok(Some(false)) };
    let origin = sources::origin_of(pool, key)?;
    let lineage = lineage_of(pool, &row, origin.as_ref())?;
    let payer = Payer::new(&row.record.header, row.updated, origin.is_some(), lineage)?;
    let mut batch = Batch::default();
    let kept = if deletion.keeps_spend { spend_to_keep(pool, &row, &mut batch) } else { Ok(Vec::new()) };
    let kept = match kept {
        Err(_) if SessionRow::by_reference(pool, session)?.is_none() => return Ok(Some(false)),
        kept => kept?,
    };
    if deletion.forgets_sources {
        batch.push(sql!("DELETE FROM @.sources WHERE session = $1", key));
    }
    Ok(hide(pool, batch, (session, (!is_plain).then_some(row.stamp)), Some(&payer), &kept)?.then_some(true))
}

/// None for a session that is damaged or empty.
pub(crate) fn lineage_of(sql: &dyn Sql, row: &SessionRow, origin: Option<&Text>) -> Result<Option<Lineage>> {
    let (header, Ok(head)) = (&row.record.header, &row.head) else { return Ok(None) };
    let Some(first) = unless_damaged(entries::at(sql, row.map.range_at(0).pos))? else { return Ok(None) };
    Ok(Some(Lineage::new(header, origin.unwrap_or(&header.id), first.id(), &head.state)))
}

/// Returns the session's own spend. That of deleted sessions, which counted only while a fork had their entries, is
/// added to `batch`.
fn spend_to_keep(pool: &Pool, row: &SessionRow, batch: &mut Batch) -> Result<Vec<Group>> {
    const KEEP: &str =
        "UPDATE @.sessions SET keeps_spend = @.unchanged(id IS NULL) AND payer IS NOT NULL WHERE key = $1";
    let mut own = Vec::new();
    for (key, log) in logs::load(pool, Some(&row.map.logs.iter().copied().collect::<Vec<_>>()), None)? {
        if key == row.record.key {
            own = tallies::groups_in(pool, log.extent)?;
        } else if log.payer?.is_some() && !log.keeps_spend {
            for held in firsts(log.holdings) {
                batch.push(tallies::keep(&tallies::groups_in(pool, held.range)?)?);
            }
            batch.push(sql!(KEEP, key));
        }
    }
    Ok(own)
}

/// Deletes a session in the eyes of every reader. False if it is gone, or no longer at the version that is given.
pub(crate) fn hide<'a>(
    pool: &Pool,
    mut batch: Batch<'a>,
    (session, stamp): (&'a SessionRef, Option<Stamp>),
    payer: Option<&Payer>,
    kept: &[Group],
) -> Result<bool> {
    const REMOVE_HEAD: &str = "DELETE FROM @.heads h USING @.sessions s WHERE h.key = s.key AND ($1 IS NULL OR (version, writer) = ($1, $2)) AND";
    const HIDE: &str = "UPDATE @.sessions s SET id = NULL, id_key = NULL, cwd = NULL, parent_alias = NULL, header = NULL, given_name = NULL,
                            terms = $1, payer = $2, keeps_spend = $3, final_count = count, is_garbage = true
                        FROM gone WHERE s.key = gone.key";
    let terms = MetadataFilter::terms_of(payer.and_then(Payer::metadata));
    let remove = sql!(REMOVE_HEAD, stamp.map(|stamp| stamp.version), stamp.map(|stamp| stamp.writer));
    batch.push_as("gone", remove.then(sessions::is(session)).then(sql!("RETURNING h.key, count")));
    batch.push(sql!(HIDE, terms, payer.map(bytes_of).transpose()?, !kept.is_empty()));
    batch.push(tallies::keep(kept)?);
    let is_gone = || {
        sql!("SELECT NOT EXISTS (SELECT FROM @.sessions s WHERE").then(sessions::is(session)).then(sql!(")"))
    };
    pool.commit(&batch.finish(sql!("SELECT @.require(EXISTS (SELECT FROM gone))")), is_gone)
}

/// The deleted sessions whose payer matches and was idle since then.
pub(crate) fn payers(
    sql: &dyn Sql,
    filter: &MetadataFilter,
    idle_since: Option<Micros>,
) -> Result<Vec<SessionKey>> {
    let query = sql!("SELECT key, payer FROM @.sessions WHERE id IS NULL AND payer IS NOT NULL AND")
        .then(sessions::may_match(Some(filter)));
    let mut keys = Vec::new();
    for row in sql.rows(query.slow())? {
        if row.json::<Payer>(1, tallies::KEPT)?.is_due(filter, idle_since) {
            keys.push(row.get(0)?);
        }
    }
    Ok(keys)
}

pub(crate) fn forget(pool: &Pool, keys: Vec<SessionKey>) -> Result<()> {
    const SQL: &str =
        "UPDATE @.sessions SET payer = NULL, terms = '{}', keeps_spend = false, is_garbage = true
                       WHERE key = ANY ($1) AND payer IS NOT NULL";
    if keys.is_empty() {
        return Ok(());
    }
    let mut batch = Batch::default();
    batch.push(sql!(
        "DELETE FROM @.kept_spend USING unnest($1) AS log WHERE pos >= log << 32 AND pos < (log + 1) << 32",
        keys.clone()
    ));
    pool.run(batch.finish(sql!(SQL, keys)))?;
    gc::sweep(pool)
}
