//! The system calls that the locks are made of.

#![allow(unsafe_code, reason = "no library offers OFD locks on a descriptor that it does not own")]

use std::io;
use std::mem::MaybeUninit;
use std::os::fd::RawFd;

use libc::{c_int, c_short, flock};

/// A device and an inode.
pub(super) type FileId = (libc::dev_t, libc::ino_t);

/// The values of `flock::l_type`, which Linux declares with another type than the field's.
#[allow(clippy::cast_possible_truncation, clippy::unnecessary_cast, reason = "they are below 4")]
pub(super) mod kind {
    pub const READ: libc::c_short = libc::F_RDLCK as libc::c_short;
    pub const WRITE: libc::c_short = libc::F_WRLCK as libc::c_short;
    pub const UNLOCK: libc::c_short = libc::F_UNLCK as libc::c_short;
}

pub(super) fn file_id(fd: RawFd) -> Option<FileId> {
    let mut status = MaybeUninit::<libc::stat>::uninit();
    // SAFETY: `fstat` only writes to `status`, and has filled it in when it returns 0.
    let status = unsafe { (libc::fstat(fd, status.as_mut_ptr()) == 0).then(|| status.assume_init()) }?;
    Some((status.st_dev, status.st_ino))
}

/// `O_RDONLY`, `O_WRONLY` or `O_RDWR`.
pub(super) fn access_mode(fd: RawFd) -> c_int {
    // SAFETY: `F_GETFL` takes no argument and touches no memory.
    unsafe { libc::fcntl(fd, libc::F_GETFL) & libc::O_ACCMODE }
}

/// A length of 0 reaches to the end of the file.
pub(super) fn lock_request(kind: c_short, start: i64, length: i64) -> flock {
    let l_whence = c_short::try_from(libc::SEEK_SET).unwrap_or_default();
    flock { l_type: kind, l_whence, l_start: start, l_len: length, l_pid: 0 }
}

/// `command` is one that sets or tests a lock.
pub(super) fn lock_call(fd: RawFd, command: c_int, request: &mut flock) -> io::Result<()> {
    // SAFETY: such a command reads and writes one `flock`, and `request` is one.
    if unsafe { libc::fcntl(fd, command, std::ptr::from_mut(request)) } == -1 {
        return Err(io::Error::last_os_error());
    }
    Ok(())
}

/// Whether anyone but `fd` itself has a lock on its file. It fails where the kernel lacks OFD locks.
pub(super) fn is_locked_by_others(fd: RawFd) -> io::Result<bool> {
    let mut request = lock_request(kind::WRITE, 0, 0);
    lock_call(fd, libc::F_OFD_GETLK, &mut request)?;
    Ok(request.l_type != kind::UNLOCK)
}
