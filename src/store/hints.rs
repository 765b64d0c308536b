//! Finds out the hints that appends have left unknown, and stores them for the next list or search.

use std::ops::Range;

use super::lookup;
use super::store_handle::Store;
use crate::base::{Error, ErrorKind, Result, abort};
use crate::engine::{ListedSession, SessionRef, Snapshot};
use crate::model::hints::{Hints, Title, Total};
use crate::model::{Seq, State, Stats, tree};

/// Every append writes the hints again, so more ranges than this are found anew each time.
const MAX_ABANDONED_RANGES: usize = 256;

impl Store {
    /// A session that is damaged, or has been deleted meanwhile, stays as it is.
    pub(super) fn complete_hints(&self, sessions: &mut [ListedSession]) -> Result<()> {
        let mut found = Vec::new();
        for listed in sessions.iter_mut().filter(|listed| !listed.state.hints.suffice()) {
            abort::check()?;
            match self.state_with_hints(listed) {
                Ok(state) => {
                    listed.state = state.clone();
                    found.push((listed.record.reference(), state));
                }
                Err(error) if matches!(error.kind(), ErrorKind::Corrupt | ErrorKind::NotFound) => {}
                Err(error) => return Err(error),
            }
        }
        self.keep_hints(found);
        Ok(())
    }

    /// In a store that is read-only or busy, the next call finds them again.
    pub(super) fn keep_hints(&self, mut found: Vec<(SessionRef, State)>) {
        for (_, state) in &mut found {
            state.hints.abandoned.take_if(|ranges| ranges.len() > MAX_ABANDONED_RANGES);
        }
        if !found.is_empty() {
            _ = self.engine.save_hints(&found);
        }
    }

    fn state_with_hints(&self, listed: &ListedSession) -> Result<State> {
        let id = &listed.record.header.id;
        let session = self.session_even_if_removed(id)?;
        if session.record.key != listed.record.key {
            return Err(Error::session_not_found(id));
        }
        session.read(completed)
    }
}

/// The session's state, with every hint known.
pub(super) fn completed(snapshot: &mut dyn Snapshot) -> Result<State> {
    let (state, visibility) = (snapshot.state().clone(), lookup::visibility(snapshot)?);
    let (mut text, mut branch) = (None, Vec::new());
    let walked = tree::each_up(snapshot, state.leaf.as_ref(), &mut |(seq, entry)| {
        text = visibility.title(&entry).or(text.take());
        branch.push(seq);
    });
    let (text, abandoned) = match walked {
        // The leaf is missing, or parents form a cycle.
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::InvalidSession) => {
            (None, Vec::new())
        }
        walked => walked.map(|()| (text, others(branch, state.count)))?,
    };
    let hints = Hints {
        title: if text == state.first_message { Title::First } else { Title::Other(text) },
        may_have_edits: visibility.affected_ids().next().is_some(),
        abandoned: Some(abandoned),
        spend: if state.hints.spend == Total::Unknown { spend(snapshot)? } else { state.hints.spend },
    };
    Ok(State { hints, ..state })
}

/// The places below `count` that are not `taken`.
fn others(mut taken: Vec<Seq>, count: Seq) -> Vec<Range<Seq>> {
    taken.sort_unstable();
    let starts = [0].into_iter().chain(taken.iter().map(|seq| seq + 1));
    starts
        .zip(taken.iter().chain([&count]))
        .map(|(start, &end)| start..end)
        .filter(|gap| !gap.is_empty())
        .collect()
}

fn spend(snapshot: &mut dyn Snapshot) -> Result<Total> {
    let (stats, mut rest) = (snapshot.state().stats, 0..snapshot.state().count);
    let mut total = Total::Other(Stats::default());
    while !rest.is_empty() {
        for entry in snapshot.next_page(&mut rest, None)? {
            total.add(&entry, entry.message().as_ref(), stats, stats);
        }
    }
    Ok(total)
}
