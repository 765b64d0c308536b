//! A hidden folder in which a file is written before it is given its name.
//!
//! Its writer holds a lock on a file inside. So the folder of a writer that was killed can be told from that of
//! one at work, and the next writer in the same place clears it away.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::time::Instant;

use parking_lot::Mutex;
use tempfile::TempDir;

use super::files;

const PREFIX: &str = ".pi-sessions-tmp-";
const LOCK: &str = "lock";
const DATA: &str = "data";

/// A place that was just looked through, and until when it need not be again.
static LAST_SWEEP: Mutex<Option<(PathBuf, Instant)>> = Mutex::new(None);

/// Dropping it removes the folder.
pub(crate) struct Staging {
    /// Dropped first, since Windows removes no open file.
    _lock: File,
    folder: TempDir,
}

impl Staging {
    pub fn new(parent: &Path) -> io::Result<Self> {
        remove_abandoned(parent);
        let folder = tempfile::Builder::new().prefix(PREFIX).tempdir_in(parent)?;
        let staging = Self { _lock: files::create_locked(&folder.path().join(LOCK))?, folder };
        files::create_private(&staging.file())?;
        Ok(staging)
    }

    /// An empty, owner-only file to write to.
    pub fn file(&self) -> PathBuf {
        self.folder.path().join(DATA)
    }
}

fn remove_abandoned(parent: &Path) {
    let start = Instant::now();
    if LAST_SWEEP.lock().as_ref().is_some_and(|(swept, until)| swept == parent && start < *until) {
        return;
    }
    let listing = fs::read_dir(parent).into_iter().flatten().flatten();
    let found: Vec<_> =
        listing.filter(|item| item.file_name().to_string_lossy().starts_with(PREFIX)).collect();
    // Keeps listings to a tenth of the time when many files are written into one large folder.
    *LAST_SWEEP.lock() = Some((parent.to_owned(), start + start.elapsed() * 10));
    for folder in found.iter().map(fs::DirEntry::path) {
        // The data file is made only once the lock is held.
        if (folder.join(DATA).exists() || files::is_old(&folder)) && !files::is_locked(&folder.join(LOCK)) {
            _ = fs::remove_dir_all(folder);
        }
    }
}
