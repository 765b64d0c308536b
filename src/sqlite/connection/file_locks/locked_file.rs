//! All of SQLite's locks on one file.
//!
//! SQLite may take a lock through one connection's descriptor and release it through another's, as POSIX locks
//! allow. OFD locks do not, so they all go through one descriptor, the *carrier*.

use std::io;
use std::sync::Arc;

use libc::{c_int, flock};

use super::descriptor::Descriptor;
use super::system;
use super::system::kind;

/// The byte of a database that SQLite locks first, and the byte of a `-shm` file that it tests first. Both are
/// part of its file format.
const PENDING_BYTE: i64 = 0x4000_0000;
const SHM_IN_USE_BYTE: i64 = 128;

#[derive(Default)]
pub(super) struct LockedFile {
    /// None while the file's locks are still POSIX ones.
    carrier: Option<Arc<Descriptor>>,
    /// The carrier's locks, if it is read-only and may have to hand them over.
    read_locks: Option<Vec<flock>>,
}

/// Whether SQLite makes this call only while it has no lock on the file. Only then can the file change over to OFD
/// locks: one that a Rust host had locked before it opened a store would otherwise end up with both kinds.
pub(super) fn is_first_call(command: c_int, request: &flock) -> bool {
    match command {
        libc::F_GETLK => request.l_start == SHM_IN_USE_BYTE,
        _ => request.l_start == PENDING_BYTE && request.l_type == kind::READ,
    }
}

impl LockedFile {
    pub fn has_carrier(&self) -> bool {
        self.carrier.is_some()
    }

    /// Does what `fcntl` does for a POSIX lock `command` made through `caller`.
    pub fn lock_call(
        &mut self,
        caller: &Arc<Descriptor>,
        command: c_int,
        request: &mut flock,
    ) -> io::Result<()> {
        let takes_over = match (&self.carrier, &self.read_locks) {
            (None, _) => is_first_call(command, request) && system::is_locked_by_others(caller.raw()).is_ok(),
            (_, Some(_)) => system::access_mode(caller.raw()) != libc::O_RDONLY,
            (_, None) => false,
        };
        if takes_over {
            self.hand_over(caller)?;
        }
        let Some(carrier) = &self.carrier else { return system::lock_call(caller.raw(), command, request) };
        let ofd_command = match command {
            libc::F_GETLK => libc::F_OFD_GETLK,
            libc::F_SETLKW => libc::F_OFD_SETLKW,
            _ => libc::F_OFD_SETLK,
        };
        system::lock_call(carrier.raw(), ofd_command, request)?;
        if let Some(held) = self.read_locks.as_mut().filter(|_| command != libc::F_GETLK) {
            held.retain(|lock| !covers(request, lock));
            if request.l_type == kind::READ {
                held.push(*request);
            }
        }
        Ok(())
    }

    /// A read-only descriptor cannot take write locks. Read locks can be shared, so they move without a gap.
    fn hand_over(&mut self, successor: &Arc<Descriptor>) -> io::Result<()> {
        for lock in self.read_locks.iter_mut().flatten() {
            system::lock_call(successor.raw(), libc::F_OFD_SETLK, lock)?;
        }
        self.unlock();
        self.carrier = Some(Arc::clone(successor));
        self.read_locks = (system::access_mode(successor.raw()) == libc::O_RDONLY).then(Vec::new);
        Ok(())
    }

    /// Closing would not do: the descriptor may be set aside, or a child process may not have closed its copy yet.
    fn unlock(&self) {
        if let Some(carrier) = &self.carrier {
            _ = system::lock_call(
                carrier.raw(),
                libc::F_OFD_SETLK,
                &mut system::lock_request(kind::UNLOCK, 0, 0),
            );
        }
    }
}

impl Drop for LockedFile {
    fn drop(&mut self) {
        self.unlock();
    }
}

fn covers(outer: &flock, inner: &flock) -> bool {
    outer.l_start <= inner.l_start
        && (outer.l_len == 0 || inner.l_start + inner.l_len <= outer.l_start + outer.l_len)
}
