//! Timestamps, as microseconds since 1970 and as JavaScript writes them.

use jiff::Timestamp;

use super::text::Text;

pub(crate) type Micros = i64;

pub(crate) const SECOND: Micros = 1_000_000;
pub(crate) const DAY: Micros = 86_400 * SECOND;

pub(crate) fn now() -> Micros {
    Timestamp::now().as_microsecond()
}

pub(crate) fn from_millis(millis: i64) -> Micros {
    millis.saturating_mul(1000)
}

pub(crate) fn parse(timestamp: &Text) -> Option<Micros> {
    let text = timestamp.escaped();
    let instant = text.parse::<Timestamp>().or_else(|_| format!("{text}T00:00Z").parse());
    instant.ok().map(Timestamp::as_microsecond)
}

/// `Date.prototype.toISOString`.
pub(crate) fn iso(time: Micros) -> Text {
    format!("{:.3}", Timestamp::from_microsecond(time).unwrap_or_default()).into()
}

/// The day in UTC, as `2026-03-02`.
pub(crate) fn day(time: Micros) -> Text {
    Timestamp::from_microsecond(time).unwrap_or_default().strftime("%F").to_string().into()
}
