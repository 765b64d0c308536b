//! The pieces of the responses that are streaming.
//!
//! One commit adds to every response. So the latest few of each are kept side by side in `latest_deltas`, and it changes a few
//! pages of the database, not one for each session.

use serde::{Deserialize, Serialize};

use crate::base::{Result, Text};
use crate::engine::SessionKey;
use crate::model::Delta;
use crate::model::DeltaBatch;
use crate::sqlite::connection::Transaction;
use crate::sqlite::encoding::{Checksummed, pos, whole};

const WHAT: &str = "the response that is streaming";
/// The latest move to `deltas` once they have about this size.
const LATEST_BYTES: usize = 320;

/// Consecutive deltas.
#[derive(Default, Serialize, Deserialize)]
struct Stretch {
    first: u32,
    /// For each block its first delta, and the texts of the others.
    blocks: Vec<(Delta, Vec<Text>)>,
}

impl Stretch {
    fn latest(tx: &Transaction, session: SessionKey) -> Result<Self> {
        let stored: Option<Checksummed> =
            tx.value("SELECT stretch FROM latest_deltas WHERE session = ?1", [session])?;
        stored.map_or_else(|| Ok(Self::default()), |stored| stored.open(session, WHAT))
    }

    fn texts(&self) -> impl Iterator<Item = &Text> {
        self.blocks.iter().flat_map(|(first, others)| std::iter::once(&first.text).chain(others))
    }

    fn end(&self) -> u32 {
        self.texts().fold(self.first, |number, _| number.saturating_add(1))
    }

    fn push(&mut self, delta: &Delta) {
        match self.blocks.last_mut() {
            Some((first, others))
                if (first.kind, first.index, &first.tool_name)
                    == (delta.kind, delta.index, &delta.tool_name) =>
            {
                others.push(delta.text.clone());
            }
            _ => self.blocks.push((delta.clone(), Vec::new())),
        }
    }

    fn into_deltas(self) -> impl Iterator<Item = (u32, Delta)> {
        let deltas = self.blocks.into_iter().flat_map(|(first, others)| {
            std::iter::once(first.clone()).chain(others.into_iter().map(move |text| Delta {
                text,
                tool_name: first.tool_name.clone(),
                ..first
            }))
        });
        (self.first..=u32::MAX).zip(deltas)
    }
}

pub(crate) fn add(tx: &Transaction, &DeltaBatch { key, first, ref deltas, .. }: &DeltaBatch) -> Result<()> {
    let mut latest = Stretch::latest(tx, key)?;
    let Some(known) = latest.end().checked_sub(first) else { return Ok(()) };
    deltas.iter().skip(known as usize).for_each(|delta| latest.push(delta));
    if latest.texts().map(|text| text.escaped().len() + 3).sum::<usize>() > LATEST_BYTES {
        let end = pos(key, latest.end());
        tx.run("INSERT OR REPLACE INTO deltas VALUES (?1, ?2)", (end, Checksummed::new(&latest, end)?))?;
        latest = Stretch { first: latest.end(), blocks: Vec::new() };
    }
    tx.run("INSERT OR REPLACE INTO latest_deltas VALUES (?1, ?2)", (key, Checksummed::new(&latest, key)?))
        .map(drop)
}

pub(crate) fn from(tx: &Transaction, session: SessionKey, first: u32) -> Result<Vec<(u32, Delta)>> {
    const EARLIER: &str = "SELECT pos, stretch FROM deltas WHERE pos > ?1 AND pos < ?2 ORDER BY pos";
    let (latest, mut stretches) = (Stretch::latest(tx, session)?, Vec::new());
    if first < latest.first {
        stretches = tx.rows(EARLIER, [pos(session, first), whole(session).end], |row| {
            row.get::<_, Checksummed>(1)?.open(row.get(0)?, WHAT)
        })?;
    }
    Ok(stretches
        .into_iter()
        .chain([latest])
        .flat_map(Stretch::into_deltas)
        .filter(|(number, _)| *number >= first)
        .collect())
}

pub(crate) fn clear(tx: &Transaction, session: SessionKey) -> Result<()> {
    if tx.run("DELETE FROM latest_deltas WHERE session = ?1", [session])? > 0 {
        tx.run(
            "DELETE FROM deltas WHERE pos >= ?1 AND pos < ?2",
            [whole(session).start, whole(session).end],
        )?;
    }
    Ok(())
}
