//! Timestamps, as microseconds since 1970 and as JavaScript writes them.

use std::ops::Range;

use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::TimeZone;

use super::error::{ErrorKind, Result};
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

/// Between two times in milliseconds, of which either may be left open.
pub(crate) fn period(since: Option<i64>, until: Option<i64>) -> Range<Micros> {
    since.map_or(Micros::MIN, from_millis)..until.map_or(Micros::MAX, from_millis)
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

/// The days, weeks and months of a time zone.
pub(crate) struct Calendar(TimeZone);

impl Calendar {
    /// `zone` is an IANA name. Without one it is UTC.
    pub fn of(zone: Option<&Text>) -> Result<Self> {
        let Some(name) = zone else { return Ok(Self(TimeZone::UTC)) };
        TimeZone::get(name.escaped()).map(Self).map_err(|_| {
            ErrorKind::InvalidArgument.because(format!(
                "{name:?} is no time zone. Give a name such as \"Europe/Berlin\" or \"UTC\""
            ))
        })
    }

    /// The date at `time`, in the form that a `strftime` pattern gives.
    pub fn format(&self, time: Micros, pattern: &str) -> Text {
        self.0
            .to_datetime(Timestamp::from_microsecond(time).unwrap_or_default())
            .strftime(pattern)
            .to_string()
            .into()
    }

    /// From the start of a day such as `2026-03-02` to the start of the next.
    pub fn span_of(&self, day: &Text) -> Result<Range<Micros>> {
        let date: Date = day.escaped().parse().map_err(|_| {
            ErrorKind::InvalidArgument.because(format!("{day:?} is no day. Give one such as \"2026-03-02\""))
        })?;
        // Only the last days of the year 9999 have no start or no next.
        let start = |date: Option<Date>| {
            date.and_then(|date| date.to_zoned_datetime(self.0.clone()).ok())
                .map_or(Micros::MAX, |start| start.timestamp().as_microsecond())
        };
        Ok(start(Some(date))..start(date.tomorrow().ok()))
    }
}
