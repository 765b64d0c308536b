//! Brings the search index or the spend tallies up to date. Each has a column in `sessions` that says how far it has
//! come in every log.

use std::collections::VecDeque;
use std::ops::Range;

use crate::base::{ErrorKind, OnProgress, ProgressReporter, Result, unless_damaged};
use crate::engine::SessionKey;
use crate::engine::position::{Pos, int, log_of, pos, seq_of};
use crate::model::Entry;
use crate::postgres::attempts::Attempts;
use crate::postgres::connection::{Batch, Database, Row, Sql, Statement, Written, sql};
use crate::postgres::tables::entries::PAGE_BYTES;
use crate::postgres::tables::{entries, logs};

/// What going to another log costs, for deciding when a batch is full.
const BYTES_PER_LOG: usize = 4096;

pub(crate) type Page = Vec<(Pos, Entry)>;

pub(crate) trait Index {
    const COLUMN: &str;

    fn next_page(sql: &dyn Sql, range: &mut Range<Pos>) -> Result<Page>;

    /// Adds the rows for pages of different logs, and returns for each how many documents and tokens it has.
    fn add(&mut self, batch: &mut Batch, pages: &[Page]) -> Result<Vec<(i64, i64)>>;
}

/// A log stays behind if the store, the server or the role is read-only, or the log is damaged.
pub(crate) fn run<I: Index>(
    database: &Database,
    index: &mut I,
    logs: Option<&[SessionKey]>,
    on_progress: OnProgress,
) -> Result<()> {
    let Ok(pool) = database.writer() else { return Ok(()) };
    let mut ranges = behind::<I>(pool, logs)?;
    if ranges.is_empty() || !database.is_writable()? {
        return Ok(());
    }
    let mut reporter =
        ProgressReporter::new(ranges.iter().map(|range| range.end.abs_diff(range.start)).sum(), on_progress);
    let mut attempts = Attempts::new(database);
    while !ranges.is_empty() {
        let (mut steps, mut pages, mut bytes) = (Vec::<Range<Pos>>::new(), Vec::<Page>::new(), 0);
        while bytes < PAGE_BYTES / 2
            && let Some(range) = ranges.pop_front()
        {
            let mut rest = range.clone();
            let Some(page) = unless_damaged(I::next_page(pool, &mut rest))? else { continue };
            bytes += BYTES_PER_LOG + page.iter().map(|(_, entry)| entry.as_json().len()).sum::<usize>();
            if let Some((step, so_far)) =
                steps.last_mut().filter(|step| step.end == range.start).zip(pages.last_mut())
            {
                step.end = rest.start;
                so_far.extend(page);
            } else {
                steps.push(range.start..rest.start);
                pages.push(page);
            }
            if !rest.is_empty() {
                ranges.push_front(rest);
            }
        }
        let written = match pool.write(&statement(index, &steps, &pages)?) {
            Err(error) if error.kind() == ErrorKind::ReadOnly => break,
            written => written?,
        };
        match written {
            Written::Done(_) => {
                reporter.advance(steps.iter().map(|step| step.end.abs_diff(step.start)).sum())?;
                attempts = Attempts::new(database);
            }
            // Another process is at it too, or has deleted entries. If it keeps ahead, the rest is read unindexed.
            Written::Refused { .. } if attempts.pause().is_err() => break,
            Written::Refused { .. } => ranges = behind::<I>(pool, logs)?,
        }
    }
    Ok(())
}

/// What is left to do in these logs, or with none named in all.
pub(crate) fn behind<I: Index>(sql: &dyn Sql, logs: Option<&[SessionKey]>) -> Result<VecDeque<Range<Pos>>> {
    let column = I::COLUMN;
    let select = format!(
        "SELECT key, {column}, coalesce(count, final_count) FROM @.sessions LEFT JOIN @.heads USING (key)
         WHERE {column} < coalesce(count, final_count) AND"
    );
    let read = |row: &Row| Ok(pos(row.get(0)?, row.small(1)?)..pos(row.get(0)?, row.small(2)?));
    sql.rows(sql!(select).then(logs::among("key", logs)).then(sql!("ORDER BY key")).slow())?
        .iter()
        .map(read)
        .collect()
}

/// It takes effect only if every log is still where its step starts, and still has just the entries that were read.
fn statement<I: Index>(index: &mut I, steps: &[Range<Pos>], pages: &[Page]) -> Result<Statement<'static>> {
    let (mut batch, column) = (Batch::default(), I::COLUMN);
    let (documents, tokens): (Vec<i64>, Vec<i64>) = index.add(&mut batch, pages)?.into_iter().unzip();
    let (keys, starts, ends): (Vec<i64>, Vec<i64>, Vec<i64>) = steps
        .iter()
        .map(|step| (log_of(step.start), i64::from(seq_of(step.start)), i64::from(seq_of(step.end))))
        .collect();
    let advance = format!(
        "UPDATE @.sessions s SET {column} = high, documents = documents + more_documents, tokens = tokens + more_tokens
         FROM unnest($1, $2, $3, $4, $5, $6) AS step (log, low, high, more_documents, more_tokens, digest)
         WHERE key = log AND {column} = low AND high <= coalesce((SELECT count FROM @.heads h WHERE h.key = log), final_count)
           AND digest = (SELECT coalesce(sum(sum >> 32), 0) FROM @.entries WHERE pos >= (log << 32) + low AND pos < (log << 32) + high)
         RETURNING key"
    );
    let digest = |page: &Page| -> i64 {
        page.iter().map(|(pos, entry)| entries::checksum(*pos, entry.as_json().as_bytes()) >> 32).sum()
    };
    let digests: Vec<i64> = pages.iter().map(digest).collect();
    batch.push_as("moved", sql!(advance, keys, starts, ends, documents, tokens, digests));
    Ok(batch.finish(sql!("SELECT @.require(count(*) = $1) FROM moved", int(steps.len()))).slow())
}
