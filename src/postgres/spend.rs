//! The engine's [`SpendIndex`]. Its tallies catch up when asked, so appends never pay for them.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::rc::Rc;

use super::connection::{Batch, Database, Sql, Statement, sql};
use super::tables::logs::Logs;
use super::tables::sessions::SessionRow;
use super::tables::{logs, sessions, sources, tallies};
use super::upkeep::catch_up::{Index, Page};
use super::upkeep::{catch_up, deletion};
use crate::base::{Error, Micros, OnProgress, Result, abort, unless_damaged};
use crate::engine::position::{Pos, gaps, whole};
use crate::engine::{Charge, Group, Item, Payer, SessionKey, SpendIndex, SpendSnapshot, SpendSource, firsts};
use crate::model::{EntrySpend, Fingerprint, Lineage, MetadataFilter, Tally};

struct Tallies;

impl Index for Tallies {
    const COLUMN: &str = "tallied";

    fn next_page(sql: &dyn Sql, range: &mut Range<Pos>) -> Result<Page> {
        tallies::next_page(sql, range)
    }

    fn add(&mut self, batch: &mut Batch, pages: &[Page]) -> Result<Vec<(i64, i64)>> {
        batch.push(tallies::cache(&pages.iter().flat_map(|page| Group::all_of(page)).collect::<Vec<_>>())?);
        Ok(vec![(0, 0); pages.len()])
    }
}

impl SpendIndex for Database {
    fn read_spend(
        &self,
        metadata: Option<&MetadataFilter>,
        on_progress: OnProgress,
        work: &mut dyn FnMut(&dyn SpendSnapshot) -> Result<()>,
    ) -> Result<()> {
        let matching = |sql: &dyn Sql| {
            metadata.map(|filter| sessions::matching(sql, sql!("true"), Some(filter))).transpose()
        };
        catch_up::run(self, &mut Tallies, matching(&*self.pool)?.as_deref(), on_progress)?;
        self.pool.snapshot(|sql| {
            let (mut matches, mut keys) = (None, None);
            if let Some((filter, mut matching)) = metadata.zip(matching(sql)?) {
                matching.extend(deletion::payers(sql, filter, None)?);
                keys = Some(logs::used_by(sql, &matching)?);
                matches = Some(BTreeSet::from_iter(matching));
            }
            let logs = logs::load(sql, keys.as_deref(), None)?;
            let [cached, kept] = ["tallies", "kept_spend"].map(|table| stored(sql, table, keys.as_deref()));
            let (cached, kept) = (cached?, kept?);
            let mut spend = PostgresSpend { sql, logs: &logs, items: Vec::new(), places: Vec::new() };
            for charge in charges(&logs, matches.as_ref())? {
                abort::check()?;
                let id = charge.holder.id.clone();
                spend
                    .add(charge, &cached, &kept)
                    .map_err(|error| error.within(|| format!("session {id}")))?;
            }
            work(&spend)
        })
    }

    fn forget_payers(&self, metadata: &MetadataFilter, idle_since: Option<Micros>) -> Result<()> {
        let pool = self.writer()?;
        deletion::forget(pool, deletion::payers(pool, metadata, idle_since)?)
    }
}

/// All the spend once, or what the sessions that match have paid. No session that does not match is then named.
fn charges(logs: &Logs, matches: Option<&BTreeSet<SessionKey>>) -> Result<Vec<Charge>> {
    let is_match = |session| matches.is_none_or(|matches| matches.contains(&session));
    let mut charges = Vec::new();
    for (&key, log) in logs.iter().filter(|&(&key, log)| log.is_visible || is_match(key)) {
        let payer = log.payer.as_ref().map_err(Clone::clone)?;
        let to_payer =
            |source| payer.as_ref().map(|payer| Charge { holder: payer.holder(), session: key, source });
        if log.keeps_spend {
            charges.extend(to_payer(SpendSource::Kept(key)));
            continue;
        }
        for first in firsts(log.holdings.clone()) {
            charges.extend(if is_match(first.session) {
                Some(first.into())
            } else {
                to_payer(SpendSource::Entries(first.range))
            });
        }
    }
    Ok(charges)
}

/// By position; none for one that is damaged.
type StoredTallies = BTreeMap<Pos, Option<Tally>>;

fn stored(sql: &dyn Sql, table: &str, logs: Option<&[SessionKey]>) -> Result<StoredTallies> {
    let rows = sql.rows(sql!("SELECT pos, tally FROM").then(logs::rows_of(table, logs)))?;
    rows.iter().map(|row| Ok((row.get(0)?, row.json(1, "a tally").ok()))).collect()
}

/// Where an item's entries are to be found.
enum Place {
    Cached(Range<Pos>),
    Read(Vec<EntrySpend>),
    Kept(Pos),
}

struct PostgresSpend<'a> {
    sql: &'a dyn Sql,
    logs: &'a Logs,
    items: Vec<Item>,
    places: Vec<Place>,
}

impl PostgresSpend<'_> {
    fn add(
        &mut self,
        Charge { holder, session, source }: Charge,
        cached: &StoredTallies,
        kept: &StoredTallies,
    ) -> Result<()> {
        let mut found = BTreeMap::new();
        match source {
            SpendSource::Kept(log) => {
                for (&pos, tally) in kept.range(whole(log)) {
                    found.insert(
                        pos,
                        (Place::Kept(pos), tally.clone().ok_or_else(|| Error::damaged(tallies::KEPT))?),
                    );
                }
            }
            SpendSource::Entries(range) => {
                let mut covered = Vec::new();
                for (&pos, tally) in cached.range(range.clone()) {
                    if let Some(tally) =
                        tally.as_ref().filter(|tally| pos + Pos::from(tally.entries) <= range.end)
                    {
                        let part = pos..pos + Pos::from(tally.entries);
                        found.insert(pos, (Place::Cached(part.clone()), tally.clone()));
                        covered.push(part);
                    }
                }
                for gap in gaps(range, &covered) {
                    for Group { pos, entries } in tallies::groups_in(self.sql, gap)? {
                        let tally = Tally::sum(&entries);
                        found.insert(pos, (Place::Read(entries), tally));
                    }
                }
            }
        }
        let holder = Rc::new(holder);
        for (place, tally) in found.into_values() {
            self.items.push(Item { holder: Rc::clone(&holder), session, tally });
            self.places.push(place);
        }
        Ok(())
    }

    fn payer(&self, item: usize) -> Option<&Payer> {
        self.logs.get(&self.items[item].session)?.payer.as_ref().ok()?.as_ref()
    }
}

impl SpendSnapshot for PostgresSpend<'_> {
    fn items(&self) -> &[Item] {
        &self.items
    }

    fn fingerprints(&self, item: usize) -> Result<Vec<Fingerprint>> {
        if let Place::Cached(range) = &self.places[item]
            && let Some(row) =
                self.sql.row(sql!("SELECT fingerprints FROM @.tallies WHERE pos = $1", range.start))?
        {
            return Ok(row.get::<Vec<i64>>(0)?.into_iter().map(i64::cast_unsigned).collect());
        }
        Ok(self.entries(item)?.iter().map(|entry| entry.fingerprint).collect())
    }

    fn entries(&self, item: usize) -> Result<Vec<EntrySpend>> {
        match &self.places[item] {
            Place::Cached(range) => Ok(tallies::groups_in(self.sql, range.clone())?
                .into_iter()
                .flat_map(|group| group.entries)
                .collect()),
            Place::Read(entries) => Ok(entries.clone()),
            Place::Kept(pos) => {
                let row = self.sql.row(sql!("SELECT entries FROM @.kept_spend WHERE pos = $1", *pos))?;
                row.ok_or_else(|| Error::damaged(tallies::KEPT))?.json(0, tallies::KEPT)
            }
        }
    }

    fn is_imported(&self, item: usize) -> Result<bool> {
        Ok(self.payer(item).map_or_else(
            || self.logs.get(&self.items[item].session).is_some_and(|log| log.is_imported),
            |payer| payer.is_imported,
        ))
    }

    fn lineage(&self, item: usize) -> Result<Option<Lineage>> {
        if let Some(payer) = self.payer(item) {
            return Ok(payer.lineage.clone());
        }
        let row = unless_damaged(SessionRow::by_key(self.sql, self.items[item].session))?.flatten();
        let Some(row) = row else { return Ok(None) };
        deletion::lineage_of(self.sql, &row, sources::origin_of(self.sql, row.record.key)?.as_ref())
    }
}
