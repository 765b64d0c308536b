//! Made-up entries.

use fastrand::Rng;
use pi_session_sqlite::{Entry, Text};
use serde_json::{Value, json};

/// Mostly a line or two, and now and then several pages of the database.
pub fn prose(rng: &mut Rng) -> String {
    let length = if rng.u8(..10) == 0 { rng.usize(4_000..12_000) } else { rng.usize(10..400) };
    (0..length).map(|_| char::from(b"etaoin  "[rng.usize(..8)])).collect()
}

pub fn message(text: &str) -> Value {
    json!({ "type": "message", "message": { "role": "user", "content": text, "timestamp": 0 } })
}

pub fn calling(call_id: &Text, tool_name: &Text) -> Value {
    let block = json!({ "type": "toolCall", "id": call_id, "name": tool_name, "arguments": {} });
    json!({ "type": "message", "message": { "role": "assistant", "content": [block], "stopReason": "toolUse" } })
}

pub fn entry(id: &Text, parent: Option<&Text>, mut fields: Value) -> Entry {
    fields["id"] = json!(id);
    fields["parentId"] = json!(parent);
    fields["timestamp"] = json!("2025-01-01T00:00:00.000Z");
    Entry::parse(fields.to_string()).unwrap()
}
