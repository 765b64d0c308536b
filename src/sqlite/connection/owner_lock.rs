//! Tells whether the owner of a run, a place in a queue or a half-built session is still alive.
//!
//! The owner holds a lock on a small file beside the database, and the operating system drops it when
//! the owner dies. Unlike a process id, that works across containers and is never reused.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::path::PathBuf;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;

use super::heartbeat::{self, Observer};
use crate::base::{Error, Result, files};
use crate::engine::Owner;
use crate::model::OwnerId;

const SUFFIX: &str = "-lock-";

/// The owners in this process, which is all there is to know for a store in memory.
static HELD_HERE: Mutex<BTreeSet<OwnerId>> = Mutex::new(BTreeSet::new());

pub(crate) struct OwnerLock {
    id: OwnerId,
    file: Mutex<Option<(Arc<File>, PathBuf)>>,
}

impl OwnerLock {
    fn release(&self) {
        HELD_HERE.lock().remove(&self.id);
        if let Some((file, path)) = self.file.lock().take() {
            drop(file);
            _ = fs::remove_file(path);
        }
    }
}

impl Owner for OwnerLock {
    fn id(&self) -> OwnerId {
        self.id
    }

    fn lease(self: Arc<Self>) -> Result<()> {
        let Some((file, path)) = &*self.file.lock() else { return Ok(()) };
        heartbeat::start(file).map_err(|error| Error::io("write", path, &error))
    }
}

impl Drop for OwnerLock {
    fn drop(&mut self) {
        self.release();
    }
}

/// The owner locks of one database.
pub(crate) struct OwnerLocks {
    /// None in memory.
    database: Option<PathBuf>,
    acquired: Mutex<Vec<Weak<OwnerLock>>>,
    observer: Observer,
}

impl OwnerLocks {
    pub fn new(database: Option<PathBuf>) -> Self {
        Self { database, acquired: Mutex::default(), observer: Observer::default() }
    }

    pub fn acquire(&self) -> Result<Arc<OwnerLock>> {
        let id = OwnerId::try_from(uuid::Uuid::now_v7().as_u64_pair().1 % (1 << 52)).unwrap_or_default();
        let mut owner = OwnerLock { id, file: Mutex::new(None) };
        if let Some(path) = self.path(id) {
            let file = files::create_locked(&path).map_err(|error| Error::io("create", &path, &error))?;
            *owner.file.get_mut() = Some((Arc::new(file), path));
        }
        HELD_HERE.lock().insert(id);
        let owner = Arc::new(owner);
        let mut acquired = self.acquired.lock();
        acquired.retain(|known| known.strong_count() > 0);
        acquired.push(Arc::downgrade(&owner));
        Ok(owner)
    }

    /// For a database that is closed, whose owners can do nothing more.
    pub fn release_all(&self) {
        self.acquired.lock().iter().filter_map(Weak::upgrade).for_each(|owner| owner.release());
    }

    /// In doubt the owner counts as alive, so that nobody takes over its work.
    pub fn is_alive(&self, id: OwnerId) -> bool {
        HELD_HERE.lock().contains(&id)
            || self
                .path(id)
                .is_some_and(|path| files::is_locked(&path) && !self.observer.is_frozen(id, &path))
    }

    /// Removes the file that a dead owner left.
    pub fn remove_file(&self, id: OwnerId) {
        if let Some(path) = self.path(id) {
            _ = fs::remove_file(path);
        }
    }

    /// Removes the files of all dead owners. A new file is spared, as it may not be locked yet.
    pub fn remove_dead_files(&self) {
        let Some(database) = &self.database else { return };
        let prefix = files::sibling(database, SUFFIX).to_string_lossy().into_owned();
        for file in
            database.parent().and_then(|folder| fs::read_dir(folder).ok()).into_iter().flatten().flatten()
        {
            let id = file.path().to_string_lossy().strip_prefix(&prefix).and_then(|rest| rest.parse().ok());
            if let Some(id) = id
                && files::is_old(&file.path())
                && !self.is_alive(id)
            {
                self.remove_file(id);
            }
        }
    }

    fn path(&self, id: OwnerId) -> Option<PathBuf> {
        Some(files::sibling(self.database.as_ref()?, &format!("{SUFFIX}{id}")))
    }
}
