//! Which of a session's entries are borrowed from other logs.
//!
//! A fork stores no entry again: it borrows runs of them. A layout never changes once its session is
//! visible, and every entry that it does not mention is in the session's own log.

use std::ops::Range;

use super::position::{Key, Pos, log_of, pos, seq_of};
use super::seal::checksum;
use super::tx::Tx;
use crate::Result;
use crate::entry::Seq;

#[derive(Debug, Clone, Copy)]
pub(super) struct Loan {
    pub seq: Seq,
    pub length: Seq,
    pub pos: Pos,
}

#[derive(Debug, Clone)]
pub(super) struct Layout {
    pub key: Key,
    /// In the order of `seq`.
    pub loans: Vec<Loan>,
    /// The session's own log and its lenders'.
    pub logs: Vec<Key>,
}

impl Layout {
    pub fn own(key: Key) -> Self {
        Self { key, loans: Vec::new(), logs: vec![key] }
    }

    pub fn load(tx: &Tx, key: Key) -> Result<Self> {
        let mut layout = Self::own(key);
        tx.each("SELECT seq, length, pos FROM loans WHERE session = ?1 ORDER BY seq", [key], |row| {
            layout.borrow(Loan { seq: row.get(0)?, length: row.get(1)?, pos: row.get(2)? });
            Ok(true)
        })?;
        Ok(layout)
    }

    pub fn borrow(&mut self, loan: Loan) {
        match self.loans.last_mut() {
            Some(last)
                if last.seq.checked_add(last.length) == Some(loan.seq)
                    && last.pos.checked_add(last.length.into()) == Some(loan.pos) =>
            {
                last.length = last.length.saturating_add(loan.length);
            }
            _ => self.loans.push(loan),
        }
        if !self.logs.contains(&log_of(loan.pos)) {
            self.logs.push(log_of(loan.pos));
        }
    }

    /// Kept with the header, so that a damaged loan cannot pass another session's entries off as these.
    pub fn checksum(&self) -> u64 {
        let fields = self.loans.iter().flat_map(|loan| [loan.seq.into(), loan.length.into(), loan.pos]);
        checksum(&fields.flat_map(i64::to_le_bytes).collect::<Vec<_>>(), 0)
    }

    /// The longest run of entries from `seq` that lie side by side.
    pub fn run_at(&self, seq: Seq) -> Loan {
        let next = self.loans.partition_point(|loan| loan.seq <= seq);
        match self.loans[..next].last() {
            Some(loan) if seq - loan.seq < loan.length => Loan {
                seq,
                length: loan.length - (seq - loan.seq),
                pos: loan.pos + Pos::from(seq - loan.seq),
            },
            _ => Loan {
                seq,
                length: self.loans.get(next).map_or(Seq::MAX, |loan| loan.seq) - seq,
                pos: pos(self.key, seq),
            },
        }
    }

    /// The runs that make up the first `count` entries.
    pub fn runs(&self, count: Seq) -> impl Iterator<Item = Loan> {
        let from = move |seq| {
            (seq < count)
                .then(|| self.run_at(seq))
                .map(|run| Loan { length: run.length.min(count - seq), ..run })
        };
        std::iter::successors(from(0), move |run| from(run.seq + run.length))
    }

    pub fn seq_at(&self, pos: Pos) -> Option<Seq> {
        if log_of(pos) == self.key {
            return Some(seq_of(pos));
        }
        self.loans
            .iter()
            .find(|loan| loan.range().contains(&pos))
            .map(|loan| loan.seq + seq_of(pos - loan.pos))
    }
}

impl Loan {
    pub fn range(&self) -> Range<Pos> {
        self.pos..self.pos.saturating_add(self.length.into())
    }
}
