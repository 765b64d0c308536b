//! Brings the search index or the tallies of spend up to date.

use std::collections::VecDeque;
use std::ops::Range;
use std::thread;

use super::store_handle::Store;
use super::tallies;
use crate::base::{ErrorKind, OnProgress, ProgressReporter, Result, abort, unless_damaged};
use crate::engine::position::Pos;
use crate::engine::{Cache, Consistency, Group, SessionKey, Step};
use crate::model::{Document, Entry, Tokenizer};

/// A larger batch is stored more cheaply, and holds other writers up for longer.
const BATCH_BYTES: usize = 4 << 20;
/// What going to another log costs, for deciding when a batch is full.
const BYTES_PER_LOG: usize = 4096;
/// How often a batch may be refused although nobody else has done it.
const MAX_STALLS: u32 = 3;

impl Store {
    /// For these logs, or all. While one batch is stored, another thread prepares the next.
    ///
    /// False if anything stays behind, as in a store that cannot be written or after damage.
    pub(super) fn catch_up(
        &self,
        cache: Cache,
        logs: Option<&[SessionKey]>,
        on_progress: OnProgress,
    ) -> Result<bool> {
        if self.engine.info().options.read_only {
            return Ok(false);
        }
        let behind =
            || self.survey(Consistency::Loose, |survey| survey.behind(cache, logs)).map(VecDeque::from);
        let mut reader = Reader {
            store: self,
            cache,
            ranges: behind()?,
            tokenizer: Tokenizer::default(),
            is_complete: true,
        };
        let mut reporter = ProgressReporter::new(reader.ranges.iter().map(length).sum(), on_progress);
        let (mut batch, mut stalls) = (reader.next_batch()?, 0);
        while !batch.is_empty() {
            let is_last = reader.ranges.is_empty();
            let fill = || self.engine.fill(cache, &batch, is_last);
            let (is_stored, next) =
                if is_last { (fill(), Ok(Vec::new())) } else { reader.next_batch_during(fill) };
            match is_stored {
                Ok(true) => {
                    reporter.advance(batch.iter().map(|step| length(&step.range)).sum())?;
                    (batch, stalls) = (next?, 0);
                }
                // Another process is at it too, or has deleted entries.
                Ok(false) if stalls < MAX_STALLS => {
                    reader.ranges = behind()?;
                    let is_undone =
                        |step: &Step| reader.ranges.iter().any(|range| range.start == step.range.start);
                    stalls += u32::from(batch.iter().all(is_undone));
                    batch = reader.next_batch()?;
                }
                Err(error) if error.kind() != ErrorKind::ReadOnly => return Err(error),
                _ => return Ok(false),
            }
        }
        Ok(reader.is_complete)
    }
}

fn length(range: &Range<Pos>) -> u64 {
    range.end.abs_diff(range.start)
}

struct Reader<'a> {
    store: &'a Store,
    cache: Cache,
    ranges: VecDeque<Range<Pos>>,
    tokenizer: Tokenizer,
    is_complete: bool,
}

impl Reader<'_> {
    fn next_batch(&mut self) -> Result<Vec<Step>> {
        let (mut batch, mut bytes) = (Vec::<Step>::new(), 0);
        while bytes < BATCH_BYTES
            && let Some(mut rest) = self.ranges.pop_front()
        {
            let start = rest.start;
            let page = self.store.survey(Consistency::Loose, |survey| match self.cache {
                Cache::Words => survey.next_page(&mut rest),
                Cache::Tallies => tallies::next_page(survey, &mut rest),
            });
            let Some(page) = unless_damaged(page)? else {
                self.is_complete = false;
                continue;
            };
            bytes += BYTES_PER_LOG + page.iter().map(|(_, entry)| entry.as_json().len()).sum::<usize>();
            let mut step = batch
                .pop_if(|last| last.range.end == start)
                .unwrap_or(Step { range: start..start, ..Step::default() });
            step.range.end = rest.start;
            self.add(&mut step, &page);
            batch.push(step);
            if !rest.is_empty() {
                self.ranges.push_front(rest);
            }
        }
        Ok(batch)
    }

    fn add(&mut self, step: &mut Step, page: &[(Pos, Entry)]) {
        step.note(page);
        if self.cache == Cache::Tallies {
            return step.tallies.extend(Group::all_of(page));
        }
        for neighbours in page.chunk_by(|(left, _), (right, _)| left + 1 == *right) {
            let (mut profiles, mut times) = (Vec::new(), Vec::new());
            for (pos, entry) in neighbours {
                let profile = Document::of(entry).map(|document| {
                    let (tokens, profile) = self.tokenizer.tokens(&document);
                    step.documents.push((*pos, tokens));
                    profile
                });
                profiles.push(profile.unwrap_or_default().0);
                times.extend(entry.time().unwrap_or_default().to_le_bytes());
            }
            step.profiles.push((neighbours[0].0, profiles, times));
        }
    }

    fn next_batch_during<T>(&mut self, work: impl FnOnce() -> T) -> (T, Result<Vec<Step>>) {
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
}
