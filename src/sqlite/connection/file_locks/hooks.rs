//! The `open`, `fcntl` and `close` that SQLite is given.

#![allow(unsafe_code, reason = "SQLite calls these through C function pointers")]

use std::collections::BTreeMap;
use std::ffi::{CStr, OsStr, c_char, c_int, c_void};
use std::mem::transmute;
use std::os::fd::{FromRawFd, OwnedFd, RawFd};
use std::os::unix::ffi::OsStrExt;
use std::sync::{Arc, Once, Weak};

use parking_lot::Mutex;
use rusqlite::ffi;

use super::descriptor::Descriptor;
use super::locked_file::LockedFile;
use super::system::FileId;
use super::{descriptor, locked_file, system};

static OPEN_FILES: Mutex<OpenFiles> =
    Mutex::new(OpenFiles { by_fd: BTreeMap::new(), by_id: BTreeMap::new() });

struct OpenFiles {
    by_fd: BTreeMap<RawFd, OpenFile>,
    by_id: BTreeMap<FileId, Weak<Mutex<LockedFile>>>,
}

/// A file's locks are released when its last descriptor is closed. They go first, as fields drop in order.
#[derive(Clone)]
struct OpenFile {
    locks: Arc<Mutex<LockedFile>>,
    descriptor: Arc<Descriptor>,
}

impl OpenFiles {
    /// # Safety
    ///
    /// `fd` must be an open descriptor of SQLite's that is not registered yet.
    unsafe fn register(&mut self, fd: RawFd, id: FileId) -> OpenFile {
        self.by_id.retain(|_, locks| locks.strong_count() > 0);
        let locks = self.by_id.get(&id).and_then(Weak::upgrade).unwrap_or_default();
        self.by_id.insert(id, Arc::downgrade(&locks));
        // SAFETY: SQLite gives a descriptor up only through `close` below, which leaves a registered one to its owner.
        let descriptor = Arc::new(Descriptor::new(id, unsafe { OwnedFd::from_raw_fd(fd) }));
        self.by_fd.entry(fd).or_insert(OpenFile { locks, descriptor }).clone()
    }
}

/// SQLite calls `fcntl` as a variadic function, which stable Rust cannot define. On these targets a variadic
/// argument is passed like any other.
#[cfg(not(all(target_os = "macos", target_arch = "aarch64")))]
const VARIADIC_FCNTL: *const () = fcntl as _;

/// Apple's arm64 passes a variadic argument on the stack, so it is first moved to the third argument's register.
#[cfg(all(target_os = "macos", target_arch = "aarch64"))]
const VARIADIC_FCNTL: *const () = {
    // SAFETY: SQLite always gives one variadic argument, which has the 8 bytes at the top of the stack. The stack
    // and the return address are left as they are, so `fcntl` returns straight to SQLite.
    #[unsafe(naked)]
    unsafe extern "C" fn from_stack() {
        std::arch::naked_asm!("ldr x2, [sp]", "b {}", sym fcntl)
    }
    from_stack as _
};

/// Must run before the store first opens a database.
pub(crate) fn install() {
    type SystemCall = unsafe extern "C" fn();
    static ONCE: Once = Once::new();
    // SAFETY: the "unix" VFS is a static of SQLite's. It casts each pointer back to the call's C type, which the
    // function here can be called as. `close` goes in first, so that no descriptor is registered and then closed
    // behind our back.
    ONCE.call_once(|| unsafe {
        let vfs = ffi::sqlite3_vfs_find(c"unix".as_ptr());
        let Some(replace) = vfs.as_ref().and_then(|vfs| vfs.xSetSystemCall) else { return };
        for (name, function) in
            [(c"close", close as *const ()), (c"fcntl", VARIADIC_FCNTL), (c"open", open as _)]
        {
            replace(vfs, name.as_ptr(), Some(transmute::<*const (), SystemCall>(function)));
        }
    });
}

unsafe extern "C" fn open(path: *const c_char, flags: c_int, mode: c_int) -> c_int {
    // SAFETY: SQLite passes a C string that lasts for the call.
    let name = OsStr::from_bytes(unsafe { CStr::from_ptr(path) }.to_bytes());
    // SAFETY: these are the arguments that SQLite would have given the real call.
    let fd =
        descriptor::reuse(name.as_ref(), flags).unwrap_or_else(|| unsafe { libc::open(path, flags, mode) });
    // SQLite fills a free standard stream with /dev/null, and leaves that for others to close.
    if fd > libc::STDERR_FILENO
        && let Some(id) = system::file_id(fd)
    {
        // SAFETY: the descriptor is new.
        unsafe { OPEN_FILES.lock().register(fd, id) };
    }
    fd
}

unsafe extern "C" fn close(fd: c_int) -> c_int {
    let registered = OPEN_FILES.lock().by_fd.remove(&fd);
    match registered {
        Some(_) => 0,
        // SAFETY: the descriptor is SQLite's, and it is done with it.
        None => unsafe { libc::close(fd) },
    }
}

unsafe extern "C" fn fcntl(fd: c_int, command: c_int, argument: *mut c_void) -> c_int {
    if !matches!(command, libc::F_GETLK | libc::F_SETLK | libc::F_SETLKW) {
        // SAFETY: these are the arguments that SQLite would have given the real call.
        return unsafe { libc::fcntl(fd, command, argument) };
    }
    let given = argument.cast::<libc::flock>();
    // SAFETY: these commands come with a `flock`, in which SQLite has set every field but `l_pid`.
    let mut request = unsafe { system::lock_request((*given).l_type, (*given).l_start, (*given).l_len) };
    let outcome = match file_to_lock(fd, locked_file::is_first_call(command, &request)) {
        Some(file) => file.locks.lock().lock_call(&file.descriptor, command, &mut request),
        None => system::lock_call(fd, command, &mut request),
    };
    if let Err(error) = outcome {
        errno::set_errno(errno::Errno(error.raw_os_error().unwrap_or(libc::EIO)));
        return -1;
    }
    if command == libc::F_GETLK {
        // SAFETY: `given` is writable, as `F_GETLK` answers in it.
        unsafe { given.write(request) };
    }
    0
}

/// A descriptor that was opened before [`install`] is registered once its file changes over to OFD locks.
fn file_to_lock(fd: RawFd, is_first_call: bool) -> Option<OpenFile> {
    let mut files = OPEN_FILES.lock();
    if let Some(file) = files.by_fd.get(&fd) {
        return Some(file.clone());
    }
    let id = system::file_id(fd)?;
    let has_carrier =
        files.by_id.get(&id).and_then(Weak::upgrade).is_some_and(|locks| locks.lock().has_carrier());
    // SAFETY: SQLite is locking through the descriptor, and it was not found above.
    (is_first_call || has_carrier).then(|| unsafe { files.register(fd, id) })
}
