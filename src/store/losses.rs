//! Notices when the store has lost entries that a handle saw, as after a failover or the restore of a backup.
//!
//! The rule: nothing is stored on top of what has been lost. The handle's appends fail until it is refreshed, and from
//! then on each must have a parent that the session has.

use super::lookup;
use crate::base::{Error, ErrorKind, Result, Text, unless_damaged};
use crate::engine::{Append, Snapshot};
use crate::model::{Edition, Entry, Seq, State};

/// The most that a handle has seen of its session.
#[derive(Clone)]
pub(super) struct Witness {
    count: Seq,
    digest: u64,
    pub edition: Edition,
    pub last_id: Option<Text>,
    pub loss: Loss,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Loss {
    None,
    /// The handle has not been refreshed since.
    Pending,
    Past,
}

impl Witness {
    pub fn of(state: &State, loss: Loss) -> Self {
        Self {
            count: state.count,
            digest: state.digest,
            edition: state.edition,
            last_id: state.last_id.clone(),
            loss,
        }
    }

    /// What has been seen once this snapshot has, which was taken later. It reads one entry if others have appended.
    pub fn after(&self, snapshot: &mut dyn Snapshot) -> Result<Self> {
        let now = Self::of(snapshot.extent(), self.loss);
        let is_intact = match self.count.checked_sub(1) {
            Some(last) if now.count > self.count => {
                let page = unless_damaged(snapshot.next_page(&mut (last..self.count), None))?;
                page.is_none_or(|page| page.first().map(Entry::id) == self.last_id.as_ref())
            }
            Some(_) if now.edition != self.edition => {
                (now.count, &now.last_id) == (self.count, &self.last_id)
            }
            Some(_) => (now.count, now.digest) == (self.count, self.digest),
            None => true,
        };
        Ok(if is_intact { now } else { Self { loss: Loss::Pending, ..now } })
    }

    pub fn check(&self, snapshot: &mut dyn Snapshot, append: &Append) -> Result<()> {
        if self.loss == Loss::Pending {
            return Err(lost());
        }
        let is_new = |id: &Text| append.entries.iter().rev().any(|(entry, _)| entry.id() == id);
        for (index, (entry, _)) in append.entries.iter().enumerate().filter(|_| self.loss == Loss::Past) {
            if let Some(parent) = entry.parent_id()
                && !(index > 0 && append.entries[index - 1].0.id() == parent)
                && lookup::place_of(snapshot, parent)?.is_none()
                && !is_new(parent)
            {
                return Err(lost());
            }
        }
        Ok(())
    }

    /// Names the cause of a missing entry or record.
    pub fn explain(&self, error: Error) -> Error {
        let is_missing = matches!(error.kind(), ErrorKind::NotFound | ErrorKind::InvalidSession);
        if is_missing && self.loss == Loss::Pending { lost() } else { error }
    }
}

pub(super) fn lost() -> Error {
    ErrorKind::Conflict.because(
        "the store has lost entries that this handle saw, as after a failover or a restore. Nothing was stored: call \
         refresh(), and go on from what is there",
    )
}
