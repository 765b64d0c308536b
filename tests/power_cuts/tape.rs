//! A record of all that a store did to its files, and of when each operation began and was acknowledged.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::thread::{self, ThreadId};

/// A file apart from its name, like an inode. They are numbered in order of creation.
pub type FileId = usize;

/// Which of a store's files one is.
#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Database,
    Log,
    Journal,
}

impl Role {
    pub fn file_name(self) -> &'static str {
        match self {
            Self::Database => "sessions.db",
            Self::Log => "sessions.db-wal",
            Self::Journal => "sessions.db-journal",
        }
    }
}

pub enum Change {
    Write { offset: usize, bytes: Vec<u8> },
    Truncate(usize),
}

pub enum Event {
    Create(Role),
    Delete(Role),
    Change(FileId, Change),
    Sync(FileId),
    SyncFolder,
    Begin,
    Acknowledge,
}

pub struct Step {
    pub event: Event,
    pub in_background: bool,
}

/// Whether the disk does as it is told.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Syncs {
    Honoured,
    Ignored,
}

pub struct Tape {
    pub steps: Vec<Step>,
    /// By [`FileId`].
    pub roles: Vec<Role>,
    /// The files that have a name now.
    named: BTreeMap<&'static str, FileId>,
    syncs: Syncs,
    owner: ThreadId,
    /// Each background thread that has touched a file holds a clone until it ends.
    background: Arc<()>,
}

thread_local! {
    static AT_WORK: Cell<Option<Arc<()>>> = const { Cell::new(None) };
}

impl Tape {
    /// Every thread but the caller's counts as background.
    pub fn new(syncs: Syncs) -> Self {
        Self {
            steps: Vec::new(),
            roles: Vec::new(),
            named: BTreeMap::new(),
            syncs,
            owner: thread::current().id(),
            background: Arc::default(),
        }
    }

    pub fn push(&mut self, event: Event) {
        let in_background = thread::current().id() != self.owner;
        if in_background {
            AT_WORK.set(Some(Arc::clone(&self.background)));
        }
        if self.syncs == Syncs::Honoured || !matches!(event, Event::Sync(_) | Event::SyncFolder) {
            self.steps.push(Step { event, in_background });
        }
    }

    /// The first opening under a name creates the file.
    pub fn open(&mut self, role: Role) -> FileId {
        if !self.named.contains_key(role.file_name()) {
            self.named.insert(role.file_name(), self.roles.len());
            self.roles.push(role);
            self.push(Event::Create(role));
        }
        self.named[role.file_name()]
    }

    pub fn delete(&mut self, role: Role) {
        self.named.remove(role.file_name());
        self.push(Event::Delete(role));
    }

    pub fn is_background_at_work(&self) -> bool {
        Arc::strong_count(&self.background) > 1
    }

    /// Whether the step is part of a transaction, rather than of a checkpoint.
    pub fn is_logging(&self, step: &Step) -> bool {
        matches!(step.event, Event::Change(file, _) if self.roles[file] != Role::Database)
    }
}
