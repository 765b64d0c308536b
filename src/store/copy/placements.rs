//! Which entries of the source the target has already, so that its sessions share what the source's do.

use std::collections::HashMap;
use std::ops::Range;

use crate::base::{Result, Text, unless_damaged};
use crate::engine::position::{Pos, gaps, log_of, seq_of};
use crate::engine::{Consistency, Engine, EntryMap, SessionKey, SharedRange};
use crate::model::{Entry, Seq};
use crate::store::builder::Builder;
use crate::store::session::Session;
use crate::store::store_handle::Store;

pub(super) struct Placements<'a> {
    target: &'a Store,
    /// By the source's log: its ranges, each with the `seq` at which a session of the target should have it.
    by_log: HashMap<SessionKey, Vec<(SharedRange, Text)>>,
    /// The session that was shared from last.
    lender: Option<Lender>,
}

struct Lender {
    session: Session,
    /// Some of its entries, and the `seq` of the first.
    page: (Seq, Vec<Entry>),
}

impl<'a> Placements<'a> {
    /// Starts with the sessions that both stores have, as earlier copies left them.
    pub fn find(source: &Store, target: &'a Store) -> Result<Self> {
        let mut placements = Self { target, by_log: HashMap::new(), lender: None };
        let there = target.ask(<dyn Engine>::all_sessions)?;
        let there: HashMap<Text, Seq> =
            there.into_iter().map(|(session, count)| (session.id, count)).collect();
        for (session, count) in source.ask(<dyn Engine>::all_sessions)? {
            if let Some(&copied) = there.get(&session.id)
                && let Some((map, _)) = unless_damaged(source.provenance(session.key))?.flatten()
            {
                placements.note(&session.id, map.ranges(0..count.min(copied)));
            }
        }
        Ok(placements)
    }

    pub fn note(&mut self, id: &Text, ranges: impl Iterator<Item = SharedRange>) {
        for range in ranges {
            let known = self.by_log.entry(log_of(range.pos)).or_default();
            let covers = |other: &SharedRange| {
                other.pos <= range.pos && range.positions().end <= other.positions().end
            };
            if !known.iter().any(|(other, _)| covers(other)) {
                known.push((range, id.clone()));
            }
        }
    }

    pub fn has_all(&self, positions: Range<Pos>) -> bool {
        let known = self.by_log.get(&log_of(positions.start)).into_iter().flatten();
        let mut known: Vec<Range<Pos>> = known.map(|(range, _)| range.positions()).collect();
        known.sort_by_key(|range| range.start);
        gaps(positions, &known).is_empty()
    }

    /// Adds the entry that the source has at `pos`. It is shared only with one that is the very same.
    pub fn add(&mut self, builder: &mut Builder, pos: Pos, entry: Entry) -> Result<()> {
        let mut known = self.by_log.get(&log_of(pos)).into_iter().flatten();
        let Some((range, id)) = known.find(|(range, _)| range.positions().contains(&pos)) else {
            return builder.copy(&entry);
        };
        let (seq, end) = (range.seq + seq_of(pos - range.pos), range.seq + range.length);
        let lender = match self.lender.take().filter(|lender| lender.session.metadata.id == *id) {
            Some(lender) => lender,
            None => Lender { session: self.target.session_even_if_removed(id)?, page: (0, Vec::new()) },
        };
        let Lender { session, page } = self.lender.insert(lender);
        if seq < page.0 || (seq - page.0) as usize >= page.1.len() {
            let end = end.min(session.entry_count()?);
            *page = (seq, session.read(|snapshot| snapshot.next_page(&mut (seq..end.max(seq)), None))?);
        }
        if page.1.get((seq - page.0) as usize) == Some(&entry) {
            builder.share(session, &(seq, entry))
        } else {
            builder.copy(&entry)
        }
    }
}

impl Store {
    /// Where a session's entries are, and the alias of its parent's file. None if it has been deleted.
    pub(super) fn provenance(&self, session: SessionKey) -> Result<Option<(EntryMap, Option<String>)>> {
        self.ask(|_| {
            let found = self.survey(Consistency::Loose, |survey| survey.provenance(session))?;
            found.map(|found| Ok((found.map?, found.parent_alias))).transpose()
        })
    }
}
