//! How far a follower has come.

use std::fmt;

use crate::base::{Error, ErrorKind, Result, Text};
use crate::engine::{News, SessionTag};
use crate::model::Seq;

#[derive(Debug, Clone, Copy)]
pub(super) struct Cursor {
    pub session: SessionTag,
    /// The next entry, transition and delta.
    pub seq: Seq,
    pub transition: i64,
    pub delta: u32,
    /// A hash of the id of the entry before `seq`, or 0 if that is not known.
    pub last_entry: u32,
    /// Whether it has been told that the run's process has died, which the journal does not say yet.
    pub has_seen_death: bool,
}

impl Cursor {
    pub fn parse(text: &str) -> Result<Self> {
        let read = || {
            let parts = text
                .split('.')
                .map(|part| u64::from_str_radix(part, 16).ok().map(u64::cast_signed))
                .collect::<Option<Vec<_>>>()?;
            let &[key, created, seq, transition, delta, last_entry, death] = parts.as_slice() else {
                return None;
            };
            Some(Self {
                session: SessionTag { key, created },
                seq: seq.try_into().ok()?,
                transition: Some(transition).filter(|number| *number >= 0)?,
                delta: delta.try_into().ok()?,
                last_entry: last_entry.try_into().ok()?,
                has_seen_death: death != 0,
            })
        };
        read().ok_or_else(foreign)
    }

    pub fn hash_of(id: &Text) -> u32 {
        u32::try_from(id.fingerprint() >> 96).unwrap_or_default()
    }

    /// Whether nothing but deltas has come since.
    pub fn is_level_with(&self, news: &News) -> bool {
        (self.seq, self.transition) == (news.count, news.next_transition)
            && (self.has_seen_death || !news.is_cut_off)
    }
}

impl fmt::Display for Cursor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { session: SessionTag { key, created }, seq, transition, delta, last_entry, has_seen_death } =
            *self;
        write!(
            f,
            "{key:x}.{created:x}.{seq:x}.{transition:x}.{delta:x}.{last_entry:x}.{}",
            u8::from(has_seen_death)
        )
    }
}

pub(super) fn foreign() -> Error {
    ErrorKind::InvalidArgument.because("`after` must be the cursor of an event of this session")
}
