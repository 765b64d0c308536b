//! Closes a descriptor only once that can cost nobody a lock.
//!
//! Closing it would drop the POSIX locks that another SQLite in this process has on the file. There is no telling
//! whose a lock is, so while the file has any, the descriptor is set aside. The next `open` of the file takes it
//! again, so their number does not grow.

use std::os::fd::{AsRawFd, IntoRawFd, OwnedFd, RawFd};
use std::path::Path;

use libc::c_int;
use parking_lot::Mutex;

use super::system;
use super::system::FileId;

static SET_ASIDE: Mutex<Vec<(FileId, OwnedFd)>> = Mutex::new(Vec::new());

/// A descriptor that SQLite has opened.
pub(super) struct Descriptor {
    file: FileId,
    /// Taken only when dropped.
    fd: Option<OwnedFd>,
}

impl Descriptor {
    pub fn new(file: FileId, fd: OwnedFd) -> Self {
        Self { file, fd: Some(fd) }
    }

    pub fn raw(&self) -> RawFd {
        self.fd.as_ref().map_or(-1, AsRawFd::as_raw_fd)
    }
}

impl Drop for Descriptor {
    fn drop(&mut self) {
        let mut set_aside = SET_ASIDE.lock();
        set_aside.extend(self.fd.take().map(|fd| (self.file, fd)));
        set_aside.retain(|(_, fd)| system::is_locked_by_others(fd.as_raw_fd()).unwrap_or(false));
    }
}

/// A descriptor of the file that was set aside, if one has the access that `flags` ask for.
pub(super) fn reuse(path: &Path, flags: c_int) -> Option<RawFd> {
    let mut set_aside = SET_ASIDE.lock();
    if set_aside.is_empty() || flags & (libc::O_EXCL | libc::O_TRUNC) != 0 {
        return None;
    }
    let found = rustix::fs::lstat(path).ok()?;
    let at = set_aside.iter().position(|(file, fd)| {
        *file == (found.st_dev, found.st_ino)
            && system::access_mode(fd.as_raw_fd()) == flags & libc::O_ACCMODE
    })?;
    Some(set_aside.swap_remove(at).1.into_raw_fd())
}
