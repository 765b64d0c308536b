//! The sessions of a store: making, finding, listing, surveying and deleting them.

use std::path::PathBuf;
use std::sync::Arc;

use super::caches::{Cache, Step};
use super::draft::Draft;
use super::journal::Owner;
use super::record::{SessionKey, SessionRecord, SessionRef};
use super::session::{OpenedSession, WaitPolicy};
use super::spend::{Group, Removal};
use super::survey::{Consistency, Survey};
use crate::base::{ErrorKind, Micros, Result, Text};
use crate::model::{Header, MetadataFilter, Seq, State, StoreOptions};

/// What is fixed when an engine is opened.
pub(crate) struct EngineInfo {
    /// What users call the store. It appears in errors and starts every session's `path`.
    pub name: String,
    /// Equal for two engines exactly when they hold the same sessions.
    pub storage_id: String,
    /// The folder that the store lies in, if it is a local file.
    pub folder: Option<PathBuf>,
    /// How many calls a server answers at once. None if there is no server.
    pub connections: Option<u32>,
    pub options: StoreOptions,
}

impl EngineInfo {
    /// Whether every call waits for a network. Such an engine commits each write by itself.
    pub fn is_remote(&self) -> bool {
        self.connections.is_some()
    }

    pub fn require_writable(&self) -> Result<()> {
        if self.options.read_only {
            return Err(ErrorKind::ReadOnly.because("the store was opened with `readOnly`"));
        }
        Ok(())
    }
}

/// A session in a list, which is made without reading any entry.
#[derive(Clone)]
pub(crate) struct ListedSession {
    pub record: SessionRecord,
    pub state: State,
    /// When it was last written.
    pub updated: Micros,
    /// What the list is ordered by. It may trail `updated` by a second.
    pub active: Micros,
}

impl ListedSession {
    /// Its name, or else the title that it was imported with.
    pub fn name(&self) -> Option<Text> {
        self.record.name(&self.state).or_else(|| self.record.header.title())
    }
}

/// Whether a list has the removed sessions.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Presence {
    #[default]
    Shown,
    Removed,
    Either,
}

/// Which sessions to list.
#[derive(Clone, Copy, Default)]
pub(crate) struct ListQuery<'a> {
    pub cwd: Option<&'a Text>,
    pub id_prefix: Option<&'a Text>,
    pub metadata: Option<&'a MetadataFilter>,
    /// Only those last written before this time.
    pub idle_since: Option<Micros>,
    /// Only those whose `active` time and key sort below these.
    pub below: Option<(Micros, SessionKey)>,
    pub limit: Option<usize>,
    pub presence: Presence,
}

impl ListQuery<'_> {
    /// The conditions that only a record can tell.
    pub fn admits(&self, record: &SessionRecord) -> bool {
        self.presence != if record.is_removed { Presence::Shown } else { Presence::Removed }
            && self.metadata.is_none_or(|filter| record.header.matches(filter))
    }
}

/// Decides about a session that is to be deleted. None spares it.
pub(crate) type PlanRemoval<'a> = &'a mut dyn FnMut(&dyn Survey) -> Result<Option<Removal>>;

pub(crate) trait Catalog {
    fn info(&self) -> &EngineInfo;

    /// Creates an empty session. Of those who race for one id, all but one fail as `AlreadyExists`.
    fn create(&self, header: &Header, now: Micros) -> Result<OpenedSession>;

    /// Starts a session that nobody sees until it is published, for a fork or an import.
    fn begin_draft(&self) -> Result<Box<dyn Draft>>;

    /// Opens a session without reading any entry.
    fn open(&self, id: &Text, wait: WaitPolicy) -> Result<Option<OpenedSession>>;

    /// Finds a session's key, even if the session is damaged.
    fn key_of(&self, id: &Text) -> Result<Option<SessionKey>>;

    /// The id of the session that the store was created for, if it was. Otherwise any two ids.
    fn main_session_ids(&self) -> Result<Vec<Text>>;

    /// Sessions by falling `active` time and then key. Damaged ones are left out, so they hide no other.
    fn list(&self, query: &ListQuery) -> Result<Vec<ListedSession>>;

    /// The records of all sessions, or of one directory's, in any order. Damaged and removed ones are left out.
    fn records(&self, cwd: Option<&Text>) -> Result<Vec<SessionRecord>>;

    /// Stores the hints of each state, if its session still has the same entries. It waits only briefly.
    fn save_hints(&self, states: &[(SessionRef, State)]) -> Result<()>;

    /// The directories that have sessions, each once.
    fn directories(&self) -> Result<Vec<Text>>;

    /// Runs `work` once.
    fn survey(&self, consistency: Consistency, work: &mut dyn FnMut(&dyn Survey) -> Result<()>)
    -> Result<()>;

    /// Adds steps of different logs to a cache. False, with nothing stored, if a log is no longer where its step starts, or
    /// no longer has the entries that were read. It does not wait for a server to take writes again.
    fn fill(&self, cache: Cache, steps: &[Step], is_last: bool) -> Result<bool>;

    /// Hides a session and stores its removal in one atomic step, provided that it is still as `plan` saw it. False if it is
    /// spared or not there. As in a write, `plan` may be called again. Its import sources remain, with no session.
    ///
    /// `tallies` count as the removal's. They come first so that the engine can prepare them before it takes a lock.
    fn delete(&self, session: &SessionRef, tallies: &[Group], plan: PlanRemoval) -> Result<bool>;

    /// Clears away the rows of all deleted sessions, and what deletes and rewrites have left of their text in the engine's own files. Entries
    /// that a session shares stay, and so does the record of who paid for them. What an older read still sees goes once that has ended.
    fn collect(&self) -> Result<()>;

    /// Removes the payers and the kept spend of deleted sessions.
    fn forget(&self, keys: &[SessionKey]) -> Result<()>;

    /// Runs `calls`, and commits all that they write to this engine's sessions on this thread at once. A write that is
    /// refused fails no other. If this fails, none is stored, whatever the calls were told. A remote engine is not asked.
    fn write_together(&self, calls: &mut dyn FnMut()) -> Result<()>;

    /// A number that is another whenever a session may have changed. It is cheap enough to poll.
    fn revision(&self, wait: WaitPolicy) -> Result<u64>;

    /// For each session its entry count, or none once it is deleted.
    fn entry_counts(&self, keys: &[SessionKey]) -> Result<Vec<Option<Seq>>>;

    /// A new owner for a run or a place in a queue. It is alive by the time that a change which names it is committed.
    fn new_owner(&self, wait: WaitPolicy) -> Result<Arc<dyn Owner>>;

    /// Waits for the calls in progress and ends every owner. It may be called more than once.
    fn close(&self);
}
