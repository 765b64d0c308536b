//! A piece of a response that is still streaming.

use serde::{Deserialize, Serialize};

use super::state::Edition;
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

/// Some deltas of one run's response.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
#[cfg_attr(feature = "node", derive(ts_rs::TS))]
pub(crate) struct DeltaBatch {
    /// The engine's number for the session.
    pub key: i64,
    pub run_id: Text,
    pub edition: Edition,
    /// The number of the first. A response's deltas count from 0.
    pub first: u32,
    pub deltas: Vec<Delta>,
}
