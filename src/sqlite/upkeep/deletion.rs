//! Deleting sessions. One short transaction hides a session and settles its spend, and many more remove its rows.

use std::ops::Range;

use super::{gc, optimize};
use crate::base::{Micros, Result, abort, unless_damaged};
use crate::engine::{Deletion, EntryMap, Payer, SessionKey, SessionRef, WaitPolicy};
use crate::model::MetadataFilter;
use crate::sqlite::connection::{Database, Transaction};
use crate::sqlite::encoding::Pos;
use crate::sqlite::tables::{KeptTally, PayerRow, SessionRow, holdings, payers, sessions, sources};

pub(crate) fn delete(
    database: &Database,
    sessions: &[SessionRef],
    deletion: &Deletion,
) -> Result<Vec<SessionKey>> {
    let mut deleted = Vec::new();
    for session @ &SessionRef { key, .. } in sessions {
        abort::check()?;
        let accounts = if deletion.keeps_spend { accounts_to_keep(database, key)? } else { Vec::new() };
        let hide_if_due = |tx: &Transaction| {
            let is_due = sessions::exists(tx, session)? && is_due(tx, key, deletion)?;
            if is_due {
                hide(tx, key, accounts, deletion.forgets_sources)?;
            }
            Ok(is_due)
        };
        if database.write(WaitPolicy::Full, hide_if_due)? {
            deleted.push(key);
        }
    }
    // The sessions are deleted already, so whatever fails from here on is left to a later sweep.
    if !deleted.is_empty() && gc::collect(database, WaitPolicy::Full, &deleted).is_ok() {
        _ = optimize::return_space(database, WaitPolicy::Full, 0);
    }
    Ok(deleted)
}

pub(crate) fn forget_payers(
    database: &Database,
    filter: &MetadataFilter,
    idle_since: Option<Micros>,
) -> Result<()> {
    let mut logs = database.read(WaitPolicy::Full, |tx| payers::candidates(tx, filter))?;
    database.write_in_steps(WaitPolicy::Full, |tx| {
        let Some(log) = logs.pop() else { return Ok(false) };
        if PayerRow::load(tx, log)?
            .and_then(|row| row.payer)
            .is_some_and(|payer| payer.is_due(filter, idle_since))
        {
            payers::forget(tx, log)?;
            gc::note_deletion(tx)?;
        }
        Ok(true)
    })
}

fn is_due(tx: &Transaction, key: SessionKey, deletion: &Deletion) -> Result<bool> {
    const IS_IDLE: &str = "SELECT updated_at < ?2 FROM logs WHERE key = ?1 AND head IS NOT NULL";
    if deletion.needs_record()
        && !SessionRow::by_key(tx, key)?.is_some_and(|row| deletion.admits(&row.record))
    {
        return Ok(false);
    }
    match deletion.idle_since {
        Some(cutoff) => Ok(tx.value(IS_IDLE, [key, cutoff])? == Some(true)),
        None => Ok(true),
    }
}

fn hide(tx: &Transaction, key: SessionKey, accounts: Vec<Account>, forgets_sources: bool) -> Result<()> {
    let mut rows = Vec::new();
    if accounts.is_empty() && holdings::is_shared(tx, key)? {
        let payer = unless_damaged(Payer::of_session(tx, key))?.flatten();
        rows.push(PayerRow { log: key, is_kept: false, payer });
    }
    for account in accounts {
        rows.extend(account.store(tx)?);
    }
    if forgets_sources {
        sources::forget(tx, key)?;
    }
    sessions::hide(tx, key)?;
    rows.iter().try_for_each(|row| row.save(tx))
}

/// The spend of one log that is to be kept, mostly read before the write lock is taken.
struct Account {
    log: SessionKey,
    tallies: Vec<KeptTally>,
    /// For the log of the session itself, which may have grown since, where reading stopped.
    read_until: Option<Pos>,
}

/// The session's own log, and those of deleted sessions whose spend counts only while a fork has their entries.
fn accounts_to_keep(database: &Database, key: SessionKey) -> Result<Vec<Account>> {
    let mut accounts = Vec::new();
    for (log, ranges) in database.read(WaitPolicy::Full, |tx| ranges_to_keep(tx, key))? {
        let read_until = ranges.last().map(|range| range.end).filter(|_| log == key);
        let mut tallies = Vec::new();
        for mut range in ranges {
            while !range.is_empty() {
                abort::check()?;
                tallies
                    .extend(database.read(WaitPolicy::Full, |tx| KeptTally::of_next_page(tx, &mut range))?);
            }
        }
        accounts.push(Account { log, tallies, read_until });
    }
    Ok(accounts)
}

fn ranges_to_keep(tx: &Transaction, key: SessionKey) -> Result<Vec<(SessionKey, Vec<Range<Pos>>)>> {
    let mut logs = Vec::new();
    for log in EntryMap::load(tx, key)?.logs {
        if log == key {
            logs.push((log, vec![holdings::extent(tx, log)?]));
        } else if !sessions::is_visible(tx, log)? && unkept_payer(tx, log)?.is_some() {
            logs.push((
                log,
                holdings::firsts_of_log(tx, log)?.into_iter().map(|holding| holding.range).collect(),
            ));
        }
    }
    Ok(logs)
}

/// Who pays for a log, unless its spend is kept or forgotten already. If nobody is on record, its first holder does.
fn unkept_payer(tx: &Transaction, log: SessionKey) -> Result<Option<Payer>> {
    if let Some(row) = PayerRow::load(tx, log)? {
        return Ok(row.payer.filter(|_| !row.is_kept));
    }
    holdings::of_log(tx, log)?.first().map_or(Ok(None), |first| Payer::of_session(tx, first.session))
}

impl Account {
    /// Stores the tallies, and returns the row that is to name their payer.
    fn store(mut self, tx: &Transaction) -> Result<Option<PayerRow>> {
        let Some(payer) = unkept_payer(tx, self.log)? else { return Ok(None) };
        if let Some(start) = self.read_until {
            let mut rest = start..holdings::extent(tx, self.log)?.end;
            while !rest.is_empty() {
                self.tallies.extend(KeptTally::of_next_page(tx, &mut rest)?);
            }
        }
        self.tallies.iter().try_for_each(|tally| tally.insert(tx))?;
        Ok(Some(PayerRow { log: self.log, is_kept: true, payer: Some(payer) })
            .filter(|_| !self.tallies.is_empty()))
    }
}
