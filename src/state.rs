//! A session's derived state: a fold over its entries in append order.

use std::collections::{BTreeMap, HashMap};

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::entry::Seq;
use crate::settings::Mark;
use crate::{Entry, ErrorKind, Result, Stats, Text, context};

const FIRST_MESSAGE_CHARS: usize = 500;

/// The part of the fold that stays small however long the session grows.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct State {
    pub count: Seq,
    /// Of every entry's text, in order.
    pub digest: u64,
    pub leaf: Option<Text>,
    pub last_id: Option<Text>,
    pub last_mark: Mark,
    pub stats: Stats,
    pub name: Option<Text>,
    pub first_message: Option<Text>,
}

/// What an entry changes in the parts of the fold that do grow.
pub(crate) struct Effects {
    pub seq: Seq,
    /// A target and its new label, or none to clear it.
    pub label: Option<(Text, Option<Text>)>,
    /// Present when the entry's mark differs from that of the entry appended before it.
    pub mark: Option<Mark>,
}

impl State {
    /// Folds in an entry with a new id, given its parent's mark if that is an earlier entry.
    pub fn apply(&mut self, entry: &Entry, parent_mark: Option<Mark>) -> Result<Effects> {
        let seq = self.count;
        let full =
            || ErrorKind::TooLarge.because("The session has 4,294,967,295 entries. Fork it at its leaf");
        self.count = seq.checked_add(1).ok_or_else(full)?;
        let inherited = parent_mark.or_else(|| entry.parent_id().map(Mark::below_gap)).unwrap_or_default();
        let message = entry.message();
        let mark = Some(inherited.after(entry, message.as_ref())).filter(|mark| *mark != self.last_mark);
        if let Some(mark) = &mark {
            self.last_mark = mark.clone();
        }
        self.digest = extend_digest(self.digest, entry.as_json());
        self.leaf = entry.leaf_after();
        self.last_id = Some(entry.id().clone());
        self.stats += Stats::of_entry(entry, message.as_ref());

        let fields = entry.fields();
        if entry.is("session_info") {
            self.name = fields.text("name").and_then(|name| name.trimmed());
        }
        if let Some(message) =
            message.filter(|message| self.first_message.is_none() && message.is("role", "user"))
        {
            let text = context::text_parts(message.get("content").unwrap_or_default()).join(" ");
            self.first_message =
                Text::from(text.chars().take(FIRST_MESSAGE_CHARS).collect::<String>()).trimmed();
        }
        let target = entry.is("label").then(|| fields.text("targetId")).flatten();
        let label = target.map(|target| (target, fields.text("label").and_then(|label| label.trimmed())));
        Ok(Effects { seq, label, mark })
    }
}

pub(crate) fn extend_digest(digest: u64, json: &str) -> u64 {
    xxh3_64_with_seed(json.as_bytes(), digest)
}

/// The whole fold.
#[derive(Debug, Default)]
pub(crate) struct Derived {
    pub state: State,
    pub labels: BTreeMap<Text, Text>,
    /// Each holds from its seq until the next.
    pub marks: BTreeMap<Seq, Mark>,
}

/// Computes [`Derived`] in memory, for a session that is being built or checked.
#[derive(Default)]
pub(crate) struct Replay {
    pub derived: Derived,
    seqs: HashMap<u128, Seq>,
}

impl Replay {
    pub fn push(&mut self, entry: &Entry) -> Result<Seq> {
        let Derived { state, labels, marks } = &mut self.derived;
        let mark_at =
            |seq: &Seq| marks.range(..=seq).next_back().map(|(_, mark)| mark.clone()).unwrap_or_default();
        let parent = entry.parent_id().and_then(|id| self.seqs.get(&id.fingerprint()));
        let effects = state.apply(entry, parent.map(mark_at))?;
        self.seqs.insert(entry.id().fingerprint(), effects.seq);
        marks.extend(effects.mark.map(|mark| (effects.seq, mark)));
        match effects.label {
            Some((target, Some(label))) => _ = labels.insert(target, label),
            Some((target, None)) => _ = labels.remove(&target),
            None => {}
        }
        Ok(effects.seq)
    }
}
