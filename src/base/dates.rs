//! The dates, times and ages that a caller gives, and the period between two of them.

use std::ops::Range;

use jiff::Timestamp;
use jiff::civil::{Date, Time};
use jiff::fmt::temporal::Pieces;
use jiff::tz::Offset;

use super::error::{Error, ErrorKind, Result};
use super::text::Text;
use super::time::{self, Calendar, DAY, Micros, SECOND};

const UNITS: [(&str, Micros); 6] =
    [("s", SECOND), ("min", 60 * SECOND), ("h", 3600 * SECOND), ("d", DAY), ("w", 7 * DAY), ("y", 365 * DAY)];

/// The first time that a JavaScript `Date` can hold.
const EARLIEST: Micros = -100_000_000 * DAY;

/// An instant or a whole day.
pub(crate) struct Moment {
    pub start: Micros,
    /// The start of the next day, if this is a day.
    day_end: Option<Micros>,
    /// As the caller gave it.
    spelling: Text,
}

impl Moment {
    pub fn from_millis(millis: i64) -> Self {
        let spelling =
            Timestamp::from_millisecond(millis).map_or(millis.to_string(), |time| time.to_string());
        Self { start: time::from_millis(millis), day_end: None, spelling: spelling.into() }
    }

    /// Reads ISO 8601, since other spellings of a date are ambiguous, or an age before `now`. What names no offset
    /// or zone of its own is in the calendar's. `option` is for the error.
    pub fn parse(option: &str, text: &Text, calendar: &Calendar, now: Micros) -> Result<Self> {
        let (start, day_end) = match age(text.escaped()) {
            Some(age) => (before(now, age), None),
            None => date(text.escaped(), calendar).ok_or_else(|| unreadable(option, text))?,
        };
        Ok(Self { start, day_end, spelling: text.clone() })
    }

    /// Where a period that runs until this ends. A day counts to its end.
    pub fn end(&self) -> Micros {
        self.day_end.unwrap_or(self.start)
    }
}

/// Either end may be left open.
pub(crate) fn period(since: Option<&Moment>, until: Option<&Moment>) -> Result<Range<Micros>> {
    if let (Some(since), Some(until)) = (since, until)
        && until.day_end.map_or(since.start > until.start, |end| since.start >= end)
    {
        return Err(ErrorKind::InvalidArgument.because(format!(
            "The range is reversed: `since` ({}) is after `until` ({})",
            since.spelling, until.spelling
        )));
    }
    Ok(since.map_or(Micros::MIN, |since| since.start)..until.map_or(Micros::MAX, Moment::end))
}

/// The time before which something is older than `age`.
pub(crate) fn before(now: Micros, age: Micros) -> Micros {
    // Callers count in milliseconds and the store in microseconds, so the present millisecond has to count as past.
    (now + 1000).saturating_sub(age).max(EARLIEST)
}

#[expect(clippy::cast_possible_truncation, clippy::cast_precision_loss, reason = "a huge age may saturate")]
fn age(text: &str) -> Option<Micros> {
    let (amount, unit) = text.split_at(text.find(|next: char| !next.is_ascii_digit() && next != '.')?);
    let (_, length) = UNITS.iter().find(|(name, _)| *name == unit.trim_start())?;
    Some((amount.parse::<f64>().ok()? * *length as f64) as Micros)
}

fn date(text: &str, calendar: &Calendar) -> Option<(Micros, Option<Micros>)> {
    // ISO 8601 takes eight digits for a day, but they may as well be meant as milliseconds.
    let pieces = Pieces::parse(text).ok().filter(|_| text.parse::<i64>().is_err())?;
    let own_zone = pieces.to_numeric_offset().map(Offset::to_time_zone);
    let own = own_zone.or(pieces.to_time_zone().ok()?).map(Calendar::from);
    let calendar = own.as_ref().unwrap_or(calendar);
    let start_of = |day: Date| calendar.time_of(day.to_datetime(Time::midnight()));
    Some(match pieces.time() {
        Some(time) => (calendar.time_of(pieces.date().to_datetime(time)), None),
        // Only the last day of the year 9999 has no next.
        None => (start_of(pieces.date()), Some(pieces.date().tomorrow().map_or(Micros::MAX, start_of))),
    })
}

fn unreadable(option: &str, text: &Text) -> Error {
    let given: String = text.to_string_lossy().chars().take(60).collect();
    ErrorKind::InvalidArgument.because(format!(
        "`{option}` must be a day such as \"2026-03-02\", a time such as \"2026-03-02T09:00Z\", or an age such as \
         \"30d\" (units: s, min, h, d, w, y), not {given:?}"
    ))
}
