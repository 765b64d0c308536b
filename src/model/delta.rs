//! A piece of a response that is still streaming.

use serde::{Deserialize, Serialize};

use crate::base::Text;

/// What one block of a response has gained.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[cfg_attr(feature = "node", derive(ts_rs::TS), ts(optional_fields))]
pub struct Delta {
    /// Which kind of block it is.
    #[serde(rename = "type")]
    pub kind: DeltaKind,
    /// The block's place in the response's content.
    pub index: u32,
    /// To be added to what the block has.
    pub text: Text,
    /// For a tool call, its tool.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tool_name: Option<Text>,
}

/// The kinds of block that stream.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[non_exhaustive]
#[cfg_attr(feature = "node", derive(ts_rs::TS))]
pub enum DeltaKind {
    /// What the response says.
    #[serde(rename = "delta")]
    Text,
    /// The model's reasoning.
    #[serde(rename = "thinking")]
    Thinking,
    /// The JSON of a tool call's arguments.
    #[serde(rename = "arguments")]
    Arguments,
}
