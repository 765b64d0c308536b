//! Finds the entries that two sessions both stored, although the model was paid for them once.
//!
//! A fork's file repeats its source's entries, and sharing them on import is not always possible: the ids may
//! differ, or the files come in any order. An entry keeps its time, so only tallies of one time are compared.

use std::collections::{BTreeSet, HashMap, hash_map};

use super::ledger::Ledger;
use crate::base::{Result, Text, abort, json};
use crate::engine::SessionKey;
use crate::model::{Fingerprint, Lineage, Payments, versions};

/// For each of the `wanted` items that has any repeat, whether each of its entries is one.
pub(super) fn find(spend: &Ledger, mut wanted: Vec<usize>) -> Result<HashMap<usize, Vec<bool>>> {
    let items = &spend.items;
    wanted.sort_by_key(|&item| (items[item].tally.slot(), items[item].session));
    let mut finder = Finder { spend, lineages: HashMap::new(), repeats: HashMap::new() };
    for slot in wanted.chunk_by(|&left, &right| items[left].tally.slot() == items[right].tally.slot()) {
        abort::check()?;
        if slot.iter().any(|&item| items[item].session != items[slot[0]].session) {
            finder.compare(slot)?;
            finder.compare_versions(slot)?;
        }
    }
    Ok(finder.repeats)
}

struct Finder<'a> {
    spend: &'a Ledger<'a>,
    lineages: HashMap<SessionKey, Option<Lineage>>,
    repeats: HashMap<usize, Vec<bool>>,
}

impl Finder<'_> {
    fn compare(&mut self, slot: &[usize]) -> Result<()> {
        let items = &self.spend.items;
        let is_imported =
            |item: usize| items[item].is_imported || versions::session_of(&items[item].holder.id).is_some();
        if !slot.iter().any(|&item| is_imported(item)) {
            return Ok(());
        }
        let mut suspects = self.with_common_entries(slot)?;
        for &(item, _) in &suspects {
            self.lineage(items[item].session)?;
        }
        // What was appended to the store was paid for. Among imports, the oldest session is the original.
        suspects.sort_by_cached_key(|&(item, _)| {
            let session = items[item].session;
            (is_imported(item), self.lineages[&session].as_ref().map(|lineage| lineage.created), session)
        });
        let mut payments = Payments::default();
        for of_session in suspects.chunk_by(|left, right| items[left.0].session == items[right.0].session) {
            let session = items[of_session[0].0].session;
            let Some(lineage) = &self.lineages[&session] else { continue };
            payments.start_session();
            for (item, fingerprints) in of_session {
                let add = |&fingerprint| payments.add(lineage, fingerprint, items[*item].tally.earliest);
                let is_repeat: Vec<bool> = fingerprints.iter().map(add).collect();
                if is_imported(*item) && is_repeat.contains(&true) {
                    self.repeats.insert(*item, is_repeat);
                }
            }
        }
        Ok(())
    }

    /// A masked entry has another fingerprint than it had in the session's earlier version, but the same time and cost.
    fn compare_versions(&mut self, slot: &[usize]) -> Result<()> {
        let items = &self.spend.items;
        let id_of = |item: usize| &items[item].holder.id;
        let mut replaced = self.revived(slot)?;
        replaced.extend(slot.iter().filter_map(|&item| versions::session_of(id_of(item))));
        let mut counted: HashMap<(Text, String), usize> = HashMap::new();
        for of_session in slot.chunk_by(|&left, &right| items[left].session == items[right].session) {
            let id =
                versions::session_of(id_of(of_session[0])).unwrap_or_else(|| id_of(of_session[0]).clone());
            let mut own: HashMap<String, usize> = HashMap::new();
            for &item in of_session.iter().filter(|_| replaced.contains(&id)) {
                let entries = self.spend.entries(item)?;
                let is_repeat = self.repeats.entry(item).or_insert_with(|| vec![false; entries.len()]);
                for (entry, is_repeat) in entries.iter().zip(is_repeat) {
                    let tally = json::encode(&entry.tally)?;
                    let number = *own.entry(tally.clone()).and_modify(|count| *count += 1).or_insert(1);
                    let before = counted.entry((id.clone(), tally)).or_default();
                    *is_repeat |= number <= *before;
                    *before = number.max(*before);
                }
            }
        }
        Ok(())
    }

    /// The ids of the sessions that were deleted with their spend kept, and then imported or copied again. Each is a version of itself.
    fn revived(&mut self, slot: &[usize]) -> Result<BTreeSet<Text>> {
        let all = &self.spend.items;
        let items = || slot.iter().map(|&item| &all[item]);
        let mut by_id: HashMap<&Text, BTreeSet<SessionKey>> =
            items().filter(|item| item.is_kept()).map(|item| (&item.holder.id, BTreeSet::new())).collect();
        for item in items() {
            by_id.entry(&item.holder.id).and_modify(|sessions| _ = sessions.insert(item.session));
        }
        let mut revived = BTreeSet::new();
        for (id, sessions) in by_id.into_iter().filter(|(_, sessions)| sessions.len() > 1) {
            let mut births = BTreeSet::new();
            for session in sessions {
                if self.lineage(session)?.is_some_and(|lineage| !births.insert(lineage.created)) {
                    revived.insert(id.clone());
                }
            }
        }
        Ok(revived)
    }

    fn lineage(&mut self, session: SessionKey) -> Result<Option<&Lineage>> {
        Ok(match self.lineages.entry(session) {
            hash_map::Entry::Occupied(known) => known.into_mut().as_ref(),
            hash_map::Entry::Vacant(unknown) => unknown.insert(self.spend.lineage(session)?).as_ref(),
        })
    }

    /// The items, with their fingerprints, of the sessions that have one in common with another.
    fn with_common_entries(&self, slot: &[usize]) -> Result<Vec<(usize, Vec<Fingerprint>)>> {
        let items = &self.spend.items;
        let mut all = slot
            .iter()
            .map(|&item| Ok((item, self.spend.fingerprints(item)?)))
            .collect::<Result<Vec<_>>>()?;
        let (mut first_owners, mut sessions) = (HashMap::new(), BTreeSet::new());
        for (item, fingerprints) in &all {
            let session = items[*item].session;
            for &fingerprint in fingerprints {
                let first = *first_owners.entry(fingerprint).or_insert(session);
                if first != session {
                    sessions.extend([first, session]);
                }
            }
        }
        all.retain(|(item, _)| sessions.contains(&items[*item].session));
        Ok(all)
    }
}
