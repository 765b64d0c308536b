//! Finds the spend that no entry shows. Most of version 4's usage records repeat an entry's own `usage`.

use std::collections::{HashMap, HashSet};

use crate::base::{Object, Text};

/// The input, output, cache read and cache write tokens, by which two usages are known to be one.
type Tokens = [u64; 4];

/// A usage record, and where in the file it stands.
pub(super) struct Charge {
    pub record: Object<String>,
    pub timestamp: Text,
    pub after: Option<Text>,
}

#[derive(Default)]
pub(super) struct UsageMatcher {
    /// How many entries with these tokens have had no record yet.
    entries: HashMap<Tokens, usize>,
    /// The records that have had no entry yet.
    charges: Vec<(Tokens, Charge)>,
    /// Those that are open.
    operations: HashSet<Text>,
}

/// A summary may take several calls, each with a record, and its entry has their sum.
const MAX_CALLS: usize = 8;

impl UsageMatcher {
    pub fn see_entry(&mut self, entry: &Object<String>) {
        let message = entry.object("message");
        let usage = message.as_ref().map_or_else(|| entry.object("usage"), |message| message.object("usage"));
        let Some(tokens) = usage.as_ref().map(tokens_of) else { return };
        let (recent, mut sum) = (self.charges.len().saturating_sub(MAX_CALLS), Tokens::default());
        for at in (recent..self.charges.len()).rev() {
            let own = self.charges[at].0;
            sum = std::array::from_fn(|kind| sum[kind].saturating_add(own[kind]));
            if own == tokens {
                self.charges.remove(at);
                return;
            } else if sum == tokens {
                return self.charges.truncate(at);
            }
        }
        *self.entries.entry(tokens).or_default() += 1;
    }

    pub fn see_record(&mut self, charge: Charge) {
        let tokens = charge.record.object("usage").as_ref().map(tokens_of).unwrap_or_default();
        match self.entries.get_mut(&tokens) {
            Some(unclaimed @ 1..) => *unclaimed -= 1,
            _ => self.charges.push((tokens, charge)),
        }
    }

    /// Notes the start or end of an operation, such as a run or a compaction.
    pub fn see_operation(&mut self, id: Text, is_open: bool) {
        if is_open {
            self.operations.insert(id)
        } else {
            self.operations.remove(&id)
        };
    }

    /// What was paid for no entry, such as a failed attempt. A record whose entry may be just about to be written is
    /// left out, or a copy of the file that was made at that moment would pay for the entry a second time.
    pub fn take_unmatched(&mut self, last_entry: Option<&Text>) -> Vec<Charge> {
        let awaits_entry = |Charge { record, after, .. }: &Charge| {
            let has_succeeded = record.get("stopReason").is_some()
                && !record.is("stopReason", "error")
                && !record.is("stopReason", "aborted");
            after.as_ref() == last_entry && (has_succeeded || !self.operations.is_empty())
        };
        std::mem::take(&mut self.charges)
            .into_iter()
            .map(|(_, charge)| charge)
            .filter(|charge| !awaits_entry(charge))
            .collect()
    }
}

#[expect(clippy::cast_possible_truncation, clippy::cast_sign_loss, reason = "counts of tokens are whole")]
fn tokens_of(usage: &Object<&str>) -> Tokens {
    ["input", "output", "cacheRead", "cacheWrite"].map(|key| usage.number(key).unwrap_or_default() as u64)
}
