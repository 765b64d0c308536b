//! Brings the search index or the spend tallies up to date. Each has a column in `logs` that says how far it
//! has come in every log.

use std::collections::{HashSet, VecDeque};
use std::ops::Range;
use std::thread;

use rusqlite::Row;

use crate::base::{ErrorKind, OnProgress, ProgressReporter, Result, abort, unless_damaged};
use crate::engine::{SessionKey, WaitPolicy};
use crate::model::Entry;
use crate::sqlite::connection::{Database, Transaction};
use crate::sqlite::encoding::{Pos, int, log_of, pos, seq_of};
use crate::sqlite::tables::PAGE_BYTES;

/// A larger batch is indexed more cheaply, and holds other writers up for longer.
const BATCH_BYTES: usize = 2 * PAGE_BYTES;

/// What going to another log costs, for deciding when a batch is full.
const BYTES_PER_LOG: usize = 4096;

pub(crate) struct Index {
    /// The column of `logs` that says how many of a log's entries are in it.
    pub column: &'static str,
    pub next_page: fn(&Transaction, &mut Range<Pos>) -> Result<Page>,
}

type Page = Vec<(Pos, Entry)>;

/// What is left to do in these logs, or with none named in all.
pub(crate) fn behind(tx: &Transaction, column: &str, logs: Option<&[SessionKey]>) -> Result<Vec<Range<Pos>>> {
    let read = |row: &Row| Ok(pos(row.get(0)?, row.get(1)?)..pos(row.get(0)?, row.get(2)?));
    let all = format!("SELECT key, {column}, length FROM logs WHERE {column} < length");
    let Some(logs) = logs else { return tx.rows(&all, [], read) };
    let one = format!("{all} AND key = ?1");
    logs.iter().filter_map(|log| tx.row(&one, [log], read).transpose()).collect()
}

/// `prepare` does the slow work on a page outside any transaction, and returns the write for it. While one batch
/// of pages is written, another thread prepares the next.
///
/// A log stays behind if the store is read-only or the log is damaged, and then this returns false.
pub(crate) fn run<W: FnOnce(&Transaction) -> Result<()> + Send>(
    database: &Database,
    index: &Index,
    logs: Option<&[SessionKey]>,
    on_progress: OnProgress,
    prepare: impl FnMut(&[(Pos, Entry)]) -> W + Send,
) -> Result<bool> {
    if database.info.options.read_only {
        return Ok(false);
    }
    let ranges = database.read(WaitPolicy::Full, |tx| behind(tx, index.column, logs))?;
    let mut reporter =
        ProgressReporter::new(ranges.iter().map(|range| range.end.abs_diff(range.start)).sum(), on_progress);
    let mut reader = Reader { database, index, ranges: ranges.into(), prepare, is_complete: true };
    let mut batch = reader.next_batch()?;
    while !batch.is_empty() {
        let write = || database.write(WaitPolicy::Full, |tx| store(tx, index, batch));
        let (outcome, next) = if reader.ranges.is_empty() {
            (write(), Ok(Vec::new()))
        } else {
            reader.next_batch_during(write)
        };
        let Stored { entries, refused } = outcome?;
        reporter.advance(entries)?;
        batch = next?;
        // What another process has done or deleted meanwhile is rare, so the prepared batch is simply made again.
        if !refused.is_empty() {
            reader.start_over(refused, batch.iter().map(|page| page.range.clone()));
            batch = reader.next_batch()?;
        }
    }
    Ok(reader.is_complete)
}

struct Prepared<W> {
    /// From the page's start to the end of what is to be done in its log.
    range: Range<Pos>,
    /// Where the next page starts.
    next: Pos,
    /// From its first entry to its last, and how many it has.
    entries: (Range<Pos>, usize),
    write: W,
}

struct Reader<'a, F> {
    database: &'a Database,
    index: &'a Index,
    ranges: VecDeque<Range<Pos>>,
    prepare: F,
    is_complete: bool,
}

impl<W: Send, F: FnMut(&[(Pos, Entry)]) -> W + Send> Reader<'_, F> {
    fn next_batch(&mut self) -> Result<Vec<Prepared<W>>> {
        let (mut batch, mut bytes) = (Vec::new(), 0);
        while bytes < BATCH_BYTES
            && let Some(range) = self.ranges.pop_front()
        {
            let mut rest = range.clone();
            let read = self.database.read(WaitPolicy::Full, |tx| (self.index.next_page)(tx, &mut rest));
            let Some(page) = unless_damaged(read)? else {
                self.is_complete = false;
                continue;
            };
            bytes += BYTES_PER_LOG + page.iter().map(|(_, entry)| entry.as_json().len()).sum::<usize>();
            let span = page.first().zip(page.last()).map_or(0..0, |((first, _), (last, _))| *first..last + 1);
            batch.push(Prepared {
                range,
                next: rest.start,
                entries: (span, page.len()),
                write: (self.prepare)(&page),
            });
            if !rest.is_empty() {
                self.ranges.push_front(rest);
            }
        }
        Ok(batch)
    }

    fn next_batch_during<T>(&mut self, work: impl FnOnce() -> T) -> (T, Result<Vec<Prepared<W>>>) {
        let abort = abort::current();
        thread::scope(|scope| {
            let reading = thread::Builder::new().spawn_scoped(scope, || abort.run(|| self.next_batch()));
            let outcome = work();
            let reading =
                reading.map_err(|error| ErrorKind::Io.because(format!("cannot start a thread: {error}")));
            (
                outcome,
                reading.and_then(|reading| {
                    reading.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
                }),
            )
        })
    }

    /// Goes on in each log from the first of its ranges here.
    fn start_over(&mut self, refused: Vec<Range<Pos>>, unwritten: impl Iterator<Item = Range<Pos>>) {
        let mut seen = HashSet::new();
        let all = refused.into_iter().chain(unwritten).chain(std::mem::take(&mut self.ranges));
        self.ranges = all.filter(|range| seen.insert(log_of(range.start)) && !range.is_empty()).collect();
    }
}

struct Stored {
    entries: u64,
    /// For each page that was not written, what is really left to do in its log.
    refused: Vec<Range<Pos>>,
}

fn store<W: FnOnce(&Transaction) -> Result<()>>(
    tx: &Transaction,
    index: &Index,
    batch: Vec<Prepared<W>>,
) -> Result<Stored> {
    let read_progress = format!("SELECT {} FROM logs WHERE key = ?1", index.column);
    let set_progress = format!("UPDATE logs SET {} = ?2 WHERE key = ?1", index.column);
    let mut stored = Stored { entries: 0, refused: Vec::new() };
    for Prepared { range, next, entries, write } in batch {
        let log = log_of(range.start);
        let reached = tx.value(&read_progress, [log])?.map_or(range.end, |seq| pos(log, seq));
        if reached == range.start && is_still_stored(tx, &entries)? {
            write(tx)?;
            tx.run(&set_progress, (log, seq_of(next)))?;
            stored.entries += next.abs_diff(range.start);
        } else {
            stored.refused.push(reached..range.end);
        }
    }
    Ok(stored)
}

fn is_still_stored(tx: &Transaction, (span, count): &(Range<Pos>, usize)) -> Result<bool> {
    const SQL: &str = "SELECT sum(min(pos + count, ?2) - max(pos, ?1)) FROM chunks
                       WHERE pos >= coalesce((SELECT max(pos) FROM chunks WHERE pos <= ?1), ?1)
                         AND pos < ?2 AND pos + count > ?1";
    Ok(span.is_empty()
        || tx.value::<i64>(SQL, [span.start, span.end])?.is_some_and(|stored| stored >= int(*count)))
}
