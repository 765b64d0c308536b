//! A session's derived state: a fold over its entries in append order.

use std::collections::{BTreeMap, HashMap};

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::entry::{Entry, Seq};
use super::hints::{Hints, Title, Total};
use super::settings::SettingsSnapshot;
use super::stats::Stats;
use super::title;
use crate::base::{ErrorKind, Result, Text, json};

/// Tells whether entries that were read earlier are still as they were.
pub(crate) type Edition = u32;

#[expect(clippy::trivially_copy_pass_by_ref, reason = "serde passes a reference")]
fn is_first_edition(edition: &Edition) -> bool {
    *edition == 0
}

/// The derived state that stays small however long the session grows.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct State {
    pub count: Seq,
    /// A hash of every entry's text, in order. A redaction starts it afresh from a random number.
    pub digest: u64,
    /// 0 until a redaction changes one of the entries, and another number after each.
    #[serde(default, skip_serializing_if = "is_first_edition")]
    pub edition: Edition,
    pub leaf: Option<Text>,
    pub last_id: Option<Text>,
    /// The settings at the last entry.
    #[serde(rename = "lastMark")]
    pub last_settings: SettingsSnapshot,
    pub stats: Stats,
    pub name: Option<Text>,
    /// The start of the first user message that was appended. It may be one that nobody is to see.
    pub first_message: Option<Text>,
    #[serde(default = "Hints::unknown")]
    pub hints: Hints,
}

/// What an entry changes in the derived state that grows with the session: labels and settings.
pub(crate) struct Effects {
    pub seq: Seq,
    /// A target and its new label, or none to clear it.
    pub label: Option<(Text, Option<Text>)>,
    /// The settings at the entry, if they differ from those at the entry appended before it.
    pub settings: Option<SettingsSnapshot>,
}

impl State {
    /// Folds in an entry with a new id, given the settings at its parent if that is an earlier entry.
    pub fn apply(&mut self, entry: &Entry, parent_settings: Option<SettingsSnapshot>) -> Result<Effects> {
        let seq = self.count;
        let full =
            || ErrorKind::TooLarge.because("The session has 4,294,967,295 entries. Fork it at its leaf");
        self.count = seq.checked_add(1).ok_or_else(full)?;
        let inherited = parent_settings
            .or_else(|| entry.parent_id().map(SettingsSnapshot::below_gap))
            .unwrap_or_default();
        let message = entry.message();
        let settings =
            Some(inherited.after(entry, message.as_ref())).filter(|settings| *settings != self.last_settings);
        if let Some(settings) = &settings {
            self.last_settings = settings.clone();
        }
        self.digest = extend_digest(self.digest, entry.as_json());
        let follows_leaf = !entry.is("leaf") && (seq == 0 || entry.parent_id() == self.leaf.as_ref());
        self.hints.apply(entry, message.as_ref(), follows_leaf);
        self.leaf = entry.leaf_after();
        self.last_id = Some(entry.id().clone());
        let before = self.stats;
        self.stats += Stats::of_entry(entry, message.as_ref());
        self.hints.spend.add(entry, message.as_ref(), before, self.stats);

        if entry.is("session_info") {
            self.name = name_of(entry);
        }
        if self.first_message.is_none() {
            self.first_message = message.as_ref().and_then(title::start_of_message);
            let title = message.as_ref().and_then(title::of_message);
            if title != self.first_message && self.hints.title == Title::First {
                self.hints.title = Title::Other(title);
            }
        }
        Ok(Effects { seq, label: label_of(entry), settings })
    }

    pub fn begin_edition(&mut self) {
        self.digest = uuid::Uuid::now_v7().as_u64_pair().1;
        self.edition = Edition::try_from(self.digest & 0xFFFF_FFFF).unwrap_or_default().max(1);
    }

    /// Gives a rebuild what no entry tells.
    pub fn take_edition(&mut self, stored: &Self) {
        if stored.edition != 0 {
            (self.edition, self.digest) = (stored.edition, stored.digest);
        }
    }

    /// While that is unknown, what the harness counts.
    pub fn spend(&self) -> Stats {
        if let Total::Other(total) = self.hints.spend { total } else { self.stats }
    }

    /// None also while it is unknown.
    pub fn title(&self) -> Option<&Text> {
        match &self.hints.title {
            Title::First => self.first_message.as_ref(),
            Title::Other(title) => title.as_ref(),
            Title::Unknown => None,
        }
    }
}

/// The name that a `session_info` entry gives.
pub(crate) fn name_of(entry: &Entry) -> Option<Text> {
    entry.fields().text("name")?.trimmed()
}

/// A `label` entry's target and its new label, or none to clear it.
pub(crate) fn label_of(entry: &Entry) -> Option<(Text, Option<Text>)> {
    let fields = Some(entry.fields()).filter(|_| entry.is("label"))?;
    Some((fields.text("targetId")?, fields.text("label").and_then(|label| label.trimmed())))
}

pub(crate) fn extend_digest(digest: u64, json: &str) -> u64 {
    xxh3_64_with_seed(json.as_bytes(), digest)
}

/// Everything that is derived from a session's entries.
#[derive(Debug, Default)]
pub(crate) struct Derived {
    pub state: State,
    pub labels: BTreeMap<Text, Text>,
    /// Each holds for the entries from its seq until the next snapshot's.
    pub settings_changes: BTreeMap<Seq, SettingsSnapshot>,
}

impl Derived {
    pub fn is_same_as(&self, other: &Self) -> bool {
        // As text, so that a total of NaN equals itself. Hints may know more than a fold does, or less.
        let text = |state: &State| json::encode(&State { hints: Hints::default(), ..state.clone() });
        text(&self.state) == text(&other.state)
            && self.labels == other.labels
            && self.settings_changes == other.settings_changes
    }
}

/// Computes [`Derived`] in memory, for a session that is being built or checked.
#[derive(Default)]
pub(crate) struct Replay {
    pub derived: Derived,
    seqs: HashMap<u128, Seq>,
}

impl Replay {
    pub fn into_derived(self) -> Derived {
        self.derived
    }

    pub fn push(&mut self, entry: &Entry) -> Result<Seq> {
        let Derived { state, labels, settings_changes } = &mut self.derived;
        let settings_at = |seq: &Seq| {
            settings_changes
                .range(..=seq)
                .next_back()
                .map(|(_, settings)| settings.clone())
                .unwrap_or_default()
        };
        let parent = entry.parent_id().and_then(|id| self.seqs.get(&id.fingerprint()));
        let effects = state.apply(entry, parent.map(settings_at))?;
        self.seqs.insert(entry.id().fingerprint(), effects.seq);
        settings_changes.extend(effects.settings.map(|settings| (effects.seq, settings)));
        match effects.label {
            Some((target, Some(label))) => _ = labels.insert(target, label),
            Some((target, None)) => _ = labels.remove(&target),
            None => {}
        }
        Ok(effects.seq)
    }
}
