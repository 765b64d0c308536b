//! Timestamps, as microseconds since 1970 and as JavaScript writes them.

use jiff::Timestamp;
use jiff::civil::{DateTime, date};
use jiff::tz::{AmbiguousOffset, TimeZone};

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

pub(crate) fn to_millis(time: Micros) -> i64 {
    time.div_euclid(1000)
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

    /// When the clocks show this. A time that they skip or repeat is read by the offset from before the change.
    pub fn time_of(&self, clock: DateTime) -> Micros {
        let (AmbiguousOffset::Unambiguous { offset }
        | AmbiguousOffset::Gap { before: offset, .. }
        | AmbiguousOffset::Fold { before: offset, .. }) = self.0.to_ambiguous_timestamp(clock).offset();
        // Not through a `Timestamp`, which ends a day before `9999-12-31`, a common way to say "no end".
        let in_utc = clock.duration_since(date(1970, 1, 1).at(0, 0, 0, 0)).as_micros();
        Micros::try_from(in_utc).unwrap_or_default() - Micros::from(offset.seconds()) * SECOND
    }
}

impl From<TimeZone> for Calendar {
    fn from(zone: TimeZone) -> Self {
        Self(zone)
    }
}
