//! Following a session: its entries, its runs and the response that is streaming, in one order and from any cursor.

use serde::Serialize;

use super::cursor::{Cursor, foreign};
use crate::base::{Error, ErrorKind, Json, Result, Text};
use crate::engine::News;
use crate::model::{Delta, DeltaBatch, Entry, Message, Notice, RunState, Unfinished, journal};
use crate::store::session::Session;
use crate::store::store_handle::Store;

/// How many entries, and about how many notices, one call returns at most.
const PAGE: u32 = 256;

/// Something that has happened in a session.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(tag = "type", rename_all = "camelCase", rename_all_fields = "camelCase")]
#[non_exhaustive]
#[expect(missing_docs, reason = "the fields are described with their variants")]
#[cfg_attr(feature = "node", derive(ts_rs::TS))]
pub enum Update {
    /// An entry is stored. That of a response replaces its deltas.
    Entry { entry: Json },
    /// A run is now in this state. Unless it is live, the deltas since the last response are void.
    Run { run_id: Text, state: RunState },
    /// The response that is streaming has grown.
    #[serde(untagged)]
    Delta(Delta),
}

/// An update, and where to go on after it.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
#[cfg_attr(feature = "node", derive(ts_rs::TS))]
pub struct Followed {
    /// What has happened.
    #[serde(flatten)]
    pub update: Update,
    /// For [`Session::follow`], in any process.
    pub cursor: String,
}

/// The deltas after a cursor. None if more than that has happened, so that its session has to be asked.
pub(crate) type Polled = Option<Vec<Followed>>;

struct Reader {
    cursor: Cursor,
    updates: Vec<Followed>,
}

impl Reader {
    fn tell(&mut self, update: Update) {
        self.updates.push(Followed { update, cursor: self.cursor.to_string() });
    }

    fn take_entry(&mut self, entry: Entry) -> Result<()> {
        (self.cursor.seq, self.cursor.last_entry) = (self.cursor.seq + 1, Cursor::hash_of(entry.id()));
        if Message::of(&entry).is_some_and(|message| message.is_response()) {
            self.cursor.delta = 0;
        }
        Json::parse(entry.into_json()).map(|entry| self.tell(Update::Entry { entry }))
    }

    fn take_notice(&mut self, number: i64, Notice { run, state, .. }: Notice) {
        let is_known = std::mem::take(&mut self.cursor.has_seen_death) && state == RunState::Interrupted;
        self.cursor.transition = number + 1;
        if state != RunState::Live {
            self.cursor.delta = 0;
        }
        if !is_known {
            self.tell(Update::Run { run_id: run, state });
        }
    }

    /// It stops at a gap, as a redaction or a failover leaves one. The response's entry then has the rest.
    fn take_deltas(&mut self, deltas: Vec<(u32, Delta)>) {
        for (number, delta) in deltas {
            if number == self.cursor.delta && !self.cursor.has_seen_death {
                self.cursor.delta = number.saturating_add(1);
                self.tell(Update::Delta(delta));
            }
        }
    }
}

impl Session {
    /// The next updates after a cursor, and the cursor to go on from. It does not wait, and returns none if there are none
    /// yet. Without `after` it starts now, at the first word of the response that is streaming.
    pub fn follow(&self, after: Option<&str>) -> Result<(Vec<Followed>, String)> {
        self.require_ordinary("Watch a conversation of its Harness, or its entries with watch()")?;
        let given = after.map(Cursor::parse).transpose()?;
        if given.is_some_and(|cursor| cursor.session != self.record.tag()) {
            return Err(foreign());
        }
        let news = self.news(given.map_or(0, |cursor| cursor.delta))?;
        let cursor = given.map_or_else(|| self.cursor_at(&news), Ok)?;
        let mut reader = Reader { cursor, updates: Vec::new() };
        if self.read_log(&mut reader, &news)? {
            if news.is_cut_off && !reader.cursor.has_seen_death {
                self.tell_of_death(&mut reader)?;
            }
            reader.take_deltas(news.deltas);
        }
        Ok((reader.updates, reader.cursor.to_string()))
    }

    /// Adds to the response that a run is streaming, whose deltas count from 0. It waits for no sync. They go when the response
    /// is stored or the run ends, so store neither before this has returned.
    pub fn add_deltas(&self, run_id: &Text, first: u32, deltas: Vec<Delta>) -> Result<()> {
        let batch = DeltaBatch {
            key: self.record.key,
            run_id: run_id.clone(),
            edition: self.prompted_edition,
            first,
            deltas,
        };
        self.engine.add_deltas(&[batch]).map_err(|error| self.name_in_error(error))
    }

    pub(crate) fn news(&self, first_delta: u32) -> Result<News> {
        let news = self
            .engine
            .news(&[(self.record.tag(), first_delta)], true)
            .map_err(|error| self.name_in_error(error))?;
        news.into_iter().flatten().next().ok_or_else(|| Error::session_not_found(&self.metadata.id))
    }

    fn cursor_at(&self, news: &News) -> Result<Cursor> {
        let last = self.read(|snapshot| {
            Ok(snapshot.state().last_id.clone().filter(|_| snapshot.state().count == news.count))
        })?;
        let (session, last_entry) = (self.record.tag(), last.as_ref().map_or(0, Cursor::hash_of));
        Ok(Cursor {
            session,
            seq: news.count,
            transition: news.next_transition,
            delta: 0,
            last_entry,
            has_seen_death: false,
        })
    }

    /// Tells of the entries and notices up to `news`, or a page of them. True if that was all, and its deltas go on from there.
    fn read_log(&self, reader: &mut Reader, news: &News) -> Result<bool> {
        let start = reader.cursor;
        if start.seq > news.count || start.transition > news.next_transition {
            return Err(self.lost());
        }
        let (mut notices, mut rest) = (Vec::new(), start.transition..news.next_transition);
        while !rest.is_empty() && notices.len() < PAGE as usize {
            let page = self.read(|snapshot| snapshot.journal().transitions(rest.clone()))?;
            rest.start = page.last().map_or(rest.end, |(number, _)| number + 1);
            notices.extend(page.into_iter().filter_map(|(number, stored)| Some((number, stored.notice?))));
        }
        let end = notices.last().filter(|_| !rest.is_empty()).map_or(news.count, |(_, last)| last.seq);
        let (mut entries, mut notices) =
            (self.entries_after(&start, end)?.into_iter(), notices.into_iter().peekable());
        loop {
            while let Some((number, notice)) = notices.next_if(|(_, notice)| notice.seq <= reader.cursor.seq)
            {
                reader.take_notice(number, notice);
            }
            let Some(entry) = entries.next() else { break };
            reader.take_entry(entry)?;
        }
        let is_all = rest.is_empty() && reader.cursor.seq == news.count;
        if is_all {
            reader.cursor.transition = news.next_transition;
        }
        Ok(is_all && reader.cursor.delta == start.delta)
    }

    /// A page of those before `end`.
    fn entries_after(&self, cursor: &Cursor, end: u32) -> Result<Vec<Entry>> {
        let checked = u32::from(cursor.seq > 0 && cursor.last_entry != 0);
        let (mut rest, mut entries) =
            (cursor.seq - checked..end.min(cursor.seq.saturating_add(PAGE)), Vec::new());
        while rest.end > cursor.seq && entries.len() <= checked as usize {
            let page = self.read(|snapshot| snapshot.next_page(&mut rest.clone(), None))?;
            if page.is_empty() {
                return Err(self.lost());
            }
            rest.start += u32::try_from(page.len()).unwrap_or(PAGE);
            entries.extend(page);
        }
        if checked > 0 && !entries.is_empty() && Cursor::hash_of(entries.remove(0).id()) != cursor.last_entry
        {
            return Err(self.lost());
        }
        Ok(entries)
    }

    fn tell_of_death(&self, reader: &mut Reader) -> Result<()> {
        let dead = self.read(|snapshot| {
            let journal = snapshot.journal();
            let dead = journal.open_runs()?.into_iter().find(|(_, owner)| !journal.is_alive(*owner));
            let unfinished = journal::unfinished(journal)?.filter(Unfinished::is_pending);
            Ok(dead.map(|(run, _)| unfinished.map_or(run.id, |work| work.run_id)))
        })?;
        if let Some(run_id) = dead {
            (reader.cursor.has_seen_death, reader.cursor.delta) = (true, 0);
            reader.tell(Update::Run { run_id, state: RunState::Interrupted });
        }
        Ok(())
    }

    fn lost(&self) -> Error {
        self.name_in_error(ErrorKind::Conflict.because(
            "the store has lost what came before this cursor, as after a failover or a restore. Read the session again, and follow it anew",
        ))
    }
}

impl Store {
    /// One poll for all who follow. The cursors must have come from their sessions.
    pub(crate) fn poll_followers(&self, cursors: &[String], checks_owners: bool) -> Result<Vec<Polled>> {
        let cursors = cursors.iter().map(|text| Cursor::parse(text)).collect::<Result<Vec<_>>>()?;
        let wanted: Vec<_> = cursors.iter().map(|cursor| (cursor.session, cursor.delta)).collect();
        let poll = |(cursor, news): (Cursor, Option<News>)| {
            let mut reader = Reader { cursor, updates: Vec::new() };
            reader.take_deltas(news.filter(|news| cursor.is_level_with(news))?.deltas);
            Some(reader.updates)
        };
        Ok(cursors
            .into_iter()
            .zip(self.ask(|engine| engine.news(&wanted, checks_owners))?)
            .map(poll)
            .collect())
    }

    /// One commit for all the responses that are streaming.
    pub(crate) fn add_deltas(&self, batches: &[DeltaBatch]) -> Result<()> {
        self.ask(|engine| engine.add_deltas(batches))
    }
}
