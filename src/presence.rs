//! Tells whether the owner of a run or a half-built session is still alive.
//!
//! The owner holds a lock on a small file beside the database, and the operating system drops it when
//! the owner dies. Unlike a process id, that works across containers and is never reused.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use parking_lot::Mutex;

use crate::{Error, Result, files};

/// Names a [`Presence`] in the database. It fits a JavaScript number.
pub(crate) type Token = i64;

const SUFFIX: &str = "-lock-";

/// All there is to know for a store in memory.
static HELD_HERE: Mutex<BTreeSet<Token>> = Mutex::new(BTreeSet::new());

pub(crate) struct Presence {
    pub token: Token,
    lock: Mutex<Option<(File, PathBuf)>>,
}

impl Presence {
    pub fn announce(database: Option<&Path>) -> Result<Self> {
        let token = Token::try_from(uuid::Uuid::now_v7().as_u64_pair().1 % (1 << 52)).unwrap_or_default();
        let mut presence = Self { token, lock: Mutex::new(None) };
        if let Some(path) = database.map(|database| lock_path(database, token)) {
            let file = files::create_private(&path).map_err(|error| Error::io("create", &path, &error))?;
            let (file, path) = presence.lock.get_mut().insert((file, path));
            file.lock().map_err(|error| Error::io("lock", path, &error))?;
        }
        HELD_HERE.lock().insert(token);
        Ok(presence)
    }

    pub fn end(&self) {
        HELD_HERE.lock().remove(&self.token);
        if let Some((file, path)) = self.lock.lock().take() {
            drop(file);
            _ = fs::remove_file(path);
        }
    }

    /// In doubt the owner counts as alive, so that nobody takes over its work.
    pub fn is_alive(database: Option<&Path>, token: Token) -> bool {
        HELD_HERE.lock().contains(&token)
            || database.is_some_and(|database| is_locked(&lock_path(database, token)))
    }

    /// Removes the file that a dead owner left.
    pub fn forget(database: Option<&Path>, token: Token) {
        if let Some(database) = database {
            _ = fs::remove_file(lock_path(database, token));
        }
    }

    /// Removes the files of all dead owners. A new file is spared, as it may not be locked yet.
    pub fn forget_dead(database: &Path) {
        let prefix = files::sibling(database, SUFFIX).to_string_lossy().into_owned();
        for file in
            database.parent().and_then(|folder| fs::read_dir(folder).ok()).into_iter().flatten().flatten()
        {
            let token =
                file.path().to_string_lossy().strip_prefix(&prefix).and_then(|rest| rest.parse().ok());
            let age = || file.metadata().ok()?.modified().ok()?.elapsed().ok();
            if let Some(token) = token
                && age().is_some_and(|age| age > Duration::from_secs(60))
                && !Self::is_alive(Some(database), token)
            {
                Self::forget(Some(database), token);
            }
        }
    }
}

impl Drop for Presence {
    fn drop(&mut self) {
        self.end();
    }
}

fn lock_path(database: &Path, token: Token) -> PathBuf {
    files::sibling(database, &format!("{SUFFIX}{token}"))
}

fn is_locked(path: &Path) -> bool {
    match File::open(path) {
        Ok(file) => file.try_lock_shared().is_err(),
        Err(error) => error.kind() != io::ErrorKind::NotFound,
    }
}
