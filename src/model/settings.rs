//! The model, thinking level and tools in force at an entry.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};

use super::entry::Entry;
use crate::base::{Json, Object, Result, Text};

/// The last value that a path sets for each setting, as the entry wrote it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
#[cfg_attr(feature = "node", derive(ts_rs::TS))]
pub struct Settings {
    /// `{ provider, modelId }`.
    #[cfg_attr(feature = "node", ts(type = "{ provider: string; modelId: string } | null"))]
    pub model: Option<Json>,
    /// A string such as `"high"`.
    #[cfg_attr(feature = "node", ts(type = "string | null"))]
    pub thinking_level: Option<Json>,
    /// An array of names.
    #[cfg_attr(feature = "node", ts(type = "string[] | null"))]
    pub active_tool_names: Option<Json>,
}

impl Settings {
    /// Whether an entry is there to change a setting.
    pub(crate) fn are_set_by(entry: &Entry) -> bool {
        matches!(entry.kind().escaped(), "thinking_level_change" | "active_tools_change" | "model_change")
    }
}

/// The settings at an entry, as far as its ancestors were known when it was appended.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct SettingsSnapshot {
    settings: Settings,
    /// The absent ancestor at which the path ended. It may have arrived since.
    gap: Option<Text>,
}

impl SettingsSnapshot {
    pub fn below_gap(absent: &Text) -> Self {
        Self { settings: Settings::default(), gap: Some(absent.clone()) }
    }

    pub fn has_gap(&self) -> bool {
        self.gap.is_some()
    }

    pub fn ends_at(&self, absent: &Text) -> bool {
        self.gap.as_ref() == Some(absent)
    }

    /// The snapshot at `entry`, given the one at its parent.
    pub fn after(mut self, entry: &Entry, message: Option<&Object<&str>>) -> Self {
        let fields = entry.fields();
        let value =
            |key| fields.get(key).filter(|json| *json != "null").and_then(|json| Json::parse(json).ok());
        match (entry.kind().escaped(), message) {
            ("thinking_level_change", _) => self.settings.thinking_level = value("thinkingLevel"),
            ("active_tools_change", _) => self.settings.active_tool_names = value("activeToolNames"),
            ("model_change", _) => self.settings.model = model(fields.get("provider"), fields.get("modelId")),
            (_, Some(message)) if message.is("role", "assistant") => {
                self.settings.model = model(message.get("provider"), message.get("model"));
            }
            _ => {}
        }
        self
    }

    /// Completes the settings from ancestors that were appended after their descendants.
    pub fn resolve(mut self, mut snapshot_of: impl FnMut(&Text) -> Result<Option<Self>>) -> Result<Settings> {
        let mut crossed = HashSet::new();
        while let Some(gap) = self.gap.take().filter(|gap| crossed.insert(gap.clone())) {
            let Some(above) = snapshot_of(&gap)? else { break };
            let (near, far) = (self.settings, above.settings);
            let settings = Settings {
                model: near.model.or(far.model),
                thinking_level: near.thinking_level.or(far.thinking_level),
                active_tool_names: near.active_tool_names.or(far.active_tool_names),
            };
            self = Self { settings, gap: above.gap };
        }
        Ok(self.settings)
    }
}

fn model(provider: Option<&str>, id: Option<&str>) -> Option<Json> {
    Json::parse(Object::compose(&[("provider", provider.map(Into::into)), ("modelId", id.map(Into::into))]))
        .ok()
}
