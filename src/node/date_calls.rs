//! Turns the dates of a call into the milliseconds that its options have.

use serde::{Deserialize, Serialize};
use ts_rs::TS;

use super::calls::define_calls as calls;
use super::reply::Value;
use crate::base::dates::{self, Moment};
use crate::base::time::{self, Calendar};
use crate::base::{Micros, Result, Text};

calls! {
    DateCall(now: Micros) -> DateAnswers {
        Period { since: Option<Given>, until: Option<Given>, time_zone: Option<Text> } -> Value<Period> =
            period(since.as_ref(), until.as_ref(), &Calendar::of(time_zone.as_ref())?, now)?;
        Cutoff { older_than: Given } -> Value<i64> =
            time::to_millis(older_than.read("olderThan", &Calendar::of(None)?, now)?.start);
    }
}

/// Numbers are milliseconds.
#[derive(Deserialize, TS)]
#[serde(rename_all = "camelCase")]
#[ts(rename = "GivenMoment")]
pub enum Given {
    Text(Text),
    Time(i64),
    Age(i64),
}

impl Given {
    fn read(&self, option: &str, calendar: &Calendar, now: Micros) -> Result<Moment> {
        Ok(match self {
            Self::Text(text) => Moment::parse(option, text, calendar, now)?,
            Self::Time(millis) => Moment::from_millis(*millis),
            Self::Age(millis) => {
                Moment::from_millis(time::to_millis(dates::before(now, time::from_millis(*millis))))
            }
        })
    }
}

#[derive(Serialize, TS)]
struct Period {
    since: Option<i64>,
    until: Option<i64>,
}

fn period(since: Option<&Given>, until: Option<&Given>, calendar: &Calendar, now: Micros) -> Result<Period> {
    let since = since.map(|since| since.read("since", calendar, now)).transpose()?;
    let until = until.map(|until| until.read("until", calendar, now)).transpose()?;
    let range = dates::period(since.as_ref(), until.as_ref())?;
    Ok(Period {
        since: since.map(|_| time::to_millis(range.start)),
        until: until.map(|_| time::to_millis(range.end)),
    })
}
