//! Which entries of one session repeat another's, and so were not paid for again.

use std::collections::{HashMap, HashSet};

use serde::{Deserialize, Serialize};

use super::fingerprint::Fingerprint;
use crate::base::{Micros, Text, json};
use crate::model::header::Header;
use crate::model::state::State;

/// What tells whether two sessions are related. Unrelated ones that happen to say the same have both paid.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Lineage {
    pub created: Micros,
    is_fork: bool,
    /// Hashes of the first user message, with the session's id in its file and with the first entry's id.
    /// Two versions of one conversation have at least one in common.
    families: [u64; 2],
}

impl Lineage {
    pub fn new(header: &Header, origin: &Text, first_id: &Text, state: &State) -> Self {
        let hash = |text: &Text| json::fingerprint(&text.to_json());
        let opening = hash(&state.first_message.clone().unwrap_or_default());
        Self {
            created: header.created(),
            is_fork: header.is_fork(),
            families: [json::combine(opening, hash(origin)), json::combine(hash(first_id), opening)],
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Among {
    Everyone,
    /// The forks that had the entry from their start.
    Heirs,
    Family(u64),
}

/// The entries that have been counted. Sessions are added one after another, and the first to have an entry pays.
#[derive(Default)]
pub(crate) struct Payments {
    /// With how many equal entries the same session had before it.
    counted: HashSet<(Fingerprint, u32, Among)>,
    in_this_session: HashMap<Fingerprint, u32>,
}

impl Payments {
    pub fn start_session(&mut self) {
        self.in_this_session.clear();
    }

    /// Adds an entry from about `time`, and returns whether a related session has had it before.
    pub fn add(&mut self, lineage: &Lineage, fingerprint: Fingerprint, time: Micros) -> bool {
        let occurrence =
            *self.in_this_session.entry(fingerprint).and_modify(|count| *count += 1).or_default();
        let is_inherited = lineage.is_fork && time <= lineage.created;
        let key = |among| (fingerprint, occurrence, among);
        let mut is_repeat =
            self.counted.contains(&key(if is_inherited { Among::Everyone } else { Among::Heirs }));
        for family in lineage.families {
            is_repeat |= !self.counted.insert(key(Among::Family(family)));
        }
        self.counted.insert(key(Among::Everyone));
        if is_inherited {
            self.counted.insert(key(Among::Heirs));
        }
        is_repeat
    }
}
