//! Which entries `getEntries` returns.

use std::ops::Range;

use serde::Deserialize;

use super::entry::Seq;
use crate::base::Result;
use crate::base::json::number;

/// JavaScript's `entries.slice(after, after + limit)`, for negative and fractional values too.
#[derive(Debug, Clone, Copy, Default, Deserialize)]
#[cfg_attr(feature = "node", derive(ts_rs::TS), ts(optional_fields = nullable))]
pub struct Cursor {
    /// How many entries to skip.
    #[serde(with = "number")]
    #[cfg_attr(feature = "node", ts(type = "string"))]
    pub after: f64,
    /// How many to return at most; all by default.
    #[serde(default, deserialize_with = "some_number")]
    #[cfg_attr(feature = "node", ts(type = "string", optional))]
    pub limit: Option<f64>,
}

impl Cursor {
    pub(crate) fn range(self, count: Seq) -> Range<Seq> {
        #[expect(
            clippy::cast_possible_truncation,
            clippy::cast_sign_loss,
            reason = "the cast clamps as `slice` does"
        )]
        let index = |position: f64| {
            let whole = position.trunc();
            ((if whole < 0.0 { whole + f64::from(count) } else { whole }) as Seq).min(count)
        };
        index(self.after)..self.limit.map_or(count, |limit| index(self.after + limit))
    }
}

fn some_number<'de, D: serde::Deserializer<'de>>(field: D) -> Result<Option<f64>, D::Error> {
    number::deserialize(field).map(Some)
}
