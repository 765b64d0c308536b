//! Turns the lanes' configurations into the entries that change settings.

use std::collections::HashMap;
use std::rc::Rc;

use crate::base::{Object, Text, json};

/// An entry's type and its own fields.
pub(super) type Change = (&'static str, Vec<(&'static str, Option<String>)>);

#[derive(Default)]
pub(super) struct LaneSettings {
    by_lane: HashMap<Text, Rc<str>>,
    /// The configuration in force at each entry, by the fingerprint of its id.
    by_entry: HashMap<u128, Rc<str>>,
}

impl LaneSettings {
    pub fn set(&mut self, lane: Text, configuration: &str) {
        self.by_lane.insert(lane, configuration.into());
    }

    /// The changes that must follow `parent` for the lane's configuration to be in force.
    pub fn changes_after(&self, parent: Option<&Text>, lane: &Text) -> Vec<Change> {
        let (before, now) =
            (parent.and_then(|id| self.by_entry.get(&id.fingerprint())), self.by_lane.get(lane));
        let Some(now) = now.filter(|_| now != before).and_then(|now| Object::of_valid(&**now)) else {
            return Vec::new();
        };
        let before = before.and_then(|before| Object::of_valid(&**before));
        let changed = |key| {
            let former = before.as_ref().and_then(|before| before.get(key));
            now.get(key).filter(|value| !former.is_some_and(|former| json::equivalent(former, value)))
        };
        let model = changed("model").and_then(Object::of_valid).map(|model| {
            ("model_change", ["provider", "modelId"].map(|key| (key, model.get(key).map(Into::into))).into())
        });
        let others = [("thinking_level_change", "thinkingLevel"), ("active_tools_change", "activeToolNames")]
            .map(|(kind, key)| Some((kind, vec![(key, Some(changed(key)?.to_owned()))])));
        model.into_iter().chain(others.into_iter().flatten()).collect()
    }

    pub fn note_entry(&mut self, id: &Text, lane: &Text) {
        self.by_entry.extend(self.by_lane.get(lane).map(|now| (id.fingerprint(), Rc::clone(now))));
    }
}
