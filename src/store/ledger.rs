//! The rule for who is charged, and the tallies that make up each charge.
//!
//! An entry is charged to its [holder](super::holders), and kept spend to its deleted session. A filter is matched
//! against whoever paid: for what a deleted session stored, that session, and otherwise the holder.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::rc::Rc;

use super::{holders, tallies};
use crate::base::{Error, Result, abort, unless_damaged};
use crate::engine::position::{Pos, gaps, log_of, whole};
use crate::engine::{DeletedSession, Group, Holder, Holding, KEPT_SPEND, Payer, SessionKey, Survey, Which};
use crate::model::{EntrySpend, Fingerprint, Lineage, Tally};

/// Spend at one moment. Every entry that is charged is in one item.
pub(super) struct Ledger<'a> {
    /// Those of one session and log are in append order.
    pub items: Vec<Item>,
    survey: &'a dyn Survey,
    deleted: BTreeMap<SessionKey, DeletedSession>,
}

/// A tally, and whose it is.
pub(super) struct Item {
    pub holder: Rc<Holder>,
    /// The session that `holder` names, which may be a deleted one.
    pub session: SessionKey,
    /// Whether that has taken anything from a file.
    pub is_imported: bool,
    pub tally: Tally,
    pos: Pos,
    source: Source,
}

impl Item {
    pub fn is_kept(&self) -> bool {
        matches!(self.source, Source::Kept)
    }
}

enum Source {
    Cached,
    /// The cache has no tally of just these entries, so they have been read.
    Read(Vec<Fingerprint>),
    Kept,
}

impl<'a> Ledger<'a> {
    /// All the spend once, or what the sessions that match have paid. No session that does not match is then named.
    /// `holdings` are the survey's of those sessions.
    pub fn read(survey: &'a dyn Survey, which: Which, mut holdings: Vec<Holding>) -> Result<Self> {
        let deleted: BTreeMap<SessionKey, DeletedSession> =
            survey.deleted(which)?.into_iter().map(|one| (one.key, one)).collect();
        let named: BTreeSet<SessionKey> = holdings.iter().map(|holding| holding.session).collect();
        if matches!(which, Which::Matching(_)) {
            let mut logs: BTreeSet<SessionKey> =
                holdings.iter().map(|holding| log_of(holding.range.start)).collect();
            let others: Vec<SessionKey> = logs.difference(&named).copied().collect();
            for paid_by_another in survey.deleted(Which::Logs(&others))? {
                logs.remove(&paid_by_another.key);
            }
            logs.extend(deleted.keys());
            holdings = survey.holdings(Which::Logs(&Vec::from_iter(logs)))?;
        }
        let payer_of = |log| deleted.get(&log).and_then(|one| one.payer.as_ref());
        let is_kept = |log| deleted.get(&log).is_some_and(|one| one.keeps_spend) && payer_of(log).is_some();
        let kept = deleted
            .keys()
            .filter(|&&log| is_kept(log))
            .filter_map(|&log| Some(charge(payer_of(log)?, whole(log))));
        let (kept, mut charges) = (kept.collect::<Vec<_>>(), Vec::new());
        for (log, holders) in holders::by_log(holdings).into_iter().filter(|(log, _)| !is_kept(*log)) {
            for held in holders {
                let is_named = named.contains(&held.session);
                charges.extend(if is_named {
                    Some(held)
                } else {
                    payer_of(log).map(|payer| charge(payer, held.range))
                });
            }
        }
        let mut ledger = Self { items: Vec::new(), survey, deleted };
        ledger.add_all(kept, true)?;
        ledger.add_all(charges, false)?;
        Ok(ledger)
    }

    fn add_all(&mut self, charges: Vec<Holding>, are_kept: bool) -> Result<()> {
        let ranges: Vec<Range<Pos>> = charges.iter().map(|charge| charge.range.clone()).collect();
        let mut stored = self.survey.tallies(&ranges, are_kept)?;
        stored.sort_by_key(|(pos, _)| *pos);
        let mut stored = stored.into_iter().peekable();
        for Holding { range, session, holder, is_imported, .. } in charges {
            abort::check()?;
            let own = std::iter::from_fn(|| stored.next_if(|(pos, _)| *pos < range.end));
            let found = if are_kept {
                own.map(|(pos, tally)| {
                    Ok((pos, tally.ok_or_else(|| Error::damaged(KEPT_SPEND))?, Source::Kept))
                })
                .collect()
            } else {
                self.complete(range.clone(), own)
            };
            let holder = Rc::new(holder);
            for (pos, tally, source) in
                found.map_err(|error| error.within(|| format!("session {}", holder.id)))?
            {
                self.items.push(Item {
                    holder: Rc::clone(&holder),
                    session,
                    is_imported,
                    tally,
                    pos,
                    source,
                });
            }
        }
        Ok(())
    }

    /// The cached tallies that are intact and lie wholly in `range`, and new ones for the rest of it.
    fn complete(
        &self,
        range: Range<Pos>,
        cached: impl Iterator<Item = (Pos, Option<Tally>)>,
    ) -> Result<Vec<(Pos, Tally, Source)>> {
        let cached = cached.filter_map(|(pos, tally)| Some((pos, tally?, Source::Cached)));
        let mut found: Vec<_> =
            cached.filter(|(pos, tally, _)| extent(*pos, tally).end <= range.end).collect();
        let covered: Vec<Range<Pos>> = found.iter().map(|(pos, tally, _)| extent(*pos, tally)).collect();
        for mut rest in gaps(range, &covered) {
            while !rest.is_empty() {
                for Group { pos, entries } in tallies::next_groups(self.survey, &mut rest)? {
                    found.push((pos, Tally::sum(&entries), Source::Read(fingerprints_of(&entries))));
                }
            }
        }
        found.sort_by_key(|(pos, ..)| *pos);
        Ok(found)
    }

    /// Of each of an item's entries. It is much quicker than [`Ledger::entries`].
    pub fn fingerprints(&self, index: usize) -> Result<Vec<Fingerprint>> {
        let known = match &self.items[index] {
            Item { source: Source::Cached, pos, .. } => self.survey.fingerprints(*pos)?,
            Item { source: Source::Read(fingerprints), .. } => Some(fingerprints.clone()),
            _ => None,
        };
        known.map_or_else(|| Ok(fingerprints_of(&self.entries(index)?)), Ok)
    }

    pub fn entries(&self, index: usize) -> Result<Vec<EntrySpend>> {
        let Item { pos, tally, source, .. } = &self.items[index];
        if let Source::Kept = source {
            return self.survey.kept(*pos..pos + 1)?.pop().ok_or_else(|| Error::damaged(KEPT_SPEND));
        }
        let (mut rest, mut entries) = (extent(*pos, tally), Vec::new());
        while !rest.is_empty() {
            entries.extend(self.survey.next_page(&mut rest)?);
        }
        Ok(Group::all_of(&entries).into_iter().flat_map(|group| group.entries).collect())
    }

    /// None if the session is damaged.
    pub fn lineage(&self, session: SessionKey) -> Result<Option<Lineage>> {
        if let Some(DeletedSession { payer: Some(payer), .. }) = self.deleted.get(&session) {
            return Ok(payer.lineage.clone());
        }
        let provenance = unless_damaged(self.survey.provenance(session))?.flatten();
        provenance.map_or(Ok(None), |provenance| tallies::lineage_of(self.survey, &provenance))
    }
}

/// A range of a deleted session's log, under its name.
fn charge(payer: &Payer, range: Range<Pos>) -> Holding {
    let holder = Holder { id: payer.id.clone(), cwd: payer.cwd.clone(), is_removed: false };
    Holding { session: log_of(range.start), range, holder, created: 0, is_imported: payer.is_imported }
}

fn extent(pos: Pos, tally: &Tally) -> Range<Pos> {
    pos..pos + Pos::from(tally.entries)
}

fn fingerprints_of(entries: &[EntrySpend]) -> Vec<Fingerprint> {
    entries.iter().map(|entry| entry.fingerprint).collect()
}
