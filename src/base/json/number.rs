//! JavaScript numbers. As a serde adapter, this writes those that JSON lacks as `String(n)` does.

use serde::{Deserialize, Deserializer, Serializer, de};
use serde_json::value::RawValue;

/// The number that a valid JSON value spells, if it is a number.
pub(crate) fn parse(json: &str) -> Option<f64> {
    json.parse().ok()
}

#[expect(clippy::trivially_copy_pass_by_ref, reason = "serde passes fields by reference")]
pub(crate) fn serialize<S: Serializer>(number: &f64, serializer: S) -> Result<S::Ok, S::Error> {
    match *number {
        f64::INFINITY => serializer.serialize_str("Infinity"),
        f64::NEG_INFINITY => serializer.serialize_str("-Infinity"),
        other if other.is_nan() => serializer.serialize_str("NaN"),
        finite => serializer.serialize_f64(finite),
    }
}

pub(crate) fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<f64, D::Error> {
    <&RawValue>::deserialize(deserializer)?.get().trim_matches('"').parse().map_err(de::Error::custom)
}

/// A count as JavaScript would hold it.
#[expect(clippy::cast_precision_loss, reason = "no count reaches 2^53")]
pub(crate) fn float(count: usize) -> f64 {
    count as f64
}
