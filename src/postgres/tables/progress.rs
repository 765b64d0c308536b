//! How far the search index and the tallies have come in each log.

use std::ops::Range;

use super::{documents, logs, tallies};
use crate::base::Result;
use crate::engine::position::{Pos, int, log_of, pos, seq_of};
use crate::engine::{Cache, SessionKey, Step};
use crate::postgres::connection::{Batch, Row, Sql, Statement, sql};

pub(crate) fn behind(sql: &dyn Sql, cache: Cache, logs: Option<&[SessionKey]>) -> Result<Vec<Range<Pos>>> {
    let select = format!(
        "SELECT key, {0}, coalesce(count, last_count) FROM @.sessions LEFT JOIN @.heads USING (key)
         WHERE {0} < coalesce(count, last_count) AND",
        cache.column()
    );
    let read = |row: &Row| Ok(pos(row.get(0)?, row.small(1)?)..pos(row.get(0)?, row.small(2)?));
    sql.rows(sql!(select).then(logs::among("key", logs)).then(sql!("ORDER BY key")).slow())?
        .iter()
        .map(read)
        .collect()
}

/// It takes effect only if every log is still where its step starts, and still has just the entries that were read.
///
/// If it has to wait for a log's row, only that row is looked at again. So it compares the row's `rewrites` with the former value.
pub(crate) fn advance(cache: Cache, steps: &[Step]) -> Result<Statement<'static>> {
    let advance = format!(
        "UPDATE @.sessions s SET {0} = high, document_count = document_count + more_documents, tokens = tokens + more_tokens
         FROM unnest($1, $2, $3, $4, $5, $6) AS step (log, low, high, more_documents, more_tokens, digest)
         WHERE key = log AND {0} = low AND high <= coalesce((SELECT count FROM @.heads h WHERE h.key = log), last_count)
           AND digest = (SELECT coalesce(sum(sum >> 32), 0) FROM @.entries WHERE pos >= (log << 32) + low AND pos < (log << 32) + high)
           AND s.rewrites = (SELECT rewrites FROM @.sessions former WHERE former.key = log)
         RETURNING key",
        cache.column()
    );
    let mut batch = Batch::default();
    match cache {
        Cache::Words => documents::add(&mut batch, steps),
        Cache::Tallies => batch.push(tallies::cache(steps.iter().flat_map(|step| &step.tallies))?),
    }
    let column = |of: fn(&Step) -> i64| steps.iter().map(of).collect::<Vec<_>>();
    let moved = sql!(
        advance,
        column(|step| log_of(step.range.start)),
        column(|step| seq_of(step.range.start).into()),
        column(|step| seq_of(step.range.end).into()),
        column(|step| int(step.documents.len())),
        column(|step| step.documents.iter().map(|(_, tokens)| documents::size(tokens)).sum()),
        column(|step| step.digest),
    );
    batch.push_as("moved", moved);
    Ok(batch.finish(sql!("SELECT @.require(count(*) = $1) FROM moved", int(steps.len()))).slow())
}
