//! The process's default VFS: the real one, with a tap on the folders that are being recorded.
//!
//! Locks, shared memory, reads and writes all reach the real files. Syncs never do, since only the
//! simulated disk loses anything.
#![allow(unsafe_code)]

use std::collections::BTreeMap;
use std::ffi::{CStr, OsStr, c_char, c_int, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, Once};
use std::{ptr, slice};

use rusqlite::ffi::{self, SQLITE_OK, sqlite3_file, sqlite3_io_methods, sqlite3_vfs};

use crate::tape::{Change, Event, FileId, Role, Tape};

/// Locked around each real call too, so that it has the order in which threads changed the files.
pub type SharedTape = Arc<Mutex<Tape>>;

static TAPES: Mutex<BTreeMap<PathBuf, SharedTape>> = Mutex::new(BTreeMap::new());

/// Records the store that `work` creates in `folder`, a path without links. It must close the store.
pub fn record<T>(folder: &Path, tape: Tape, work: impl FnOnce(&SharedTape) -> T) -> (Tape, T) {
    install();
    let tape = Arc::new(Mutex::new(tape));
    TAPES.lock().unwrap().insert(folder.to_owned(), Arc::clone(&tape));
    let outcome = work(&tape);
    TAPES.lock().unwrap().remove(folder);
    (Arc::into_inner(tape).expect("a file is still open").into_inner().unwrap(), outcome)
}

fn real_vfs() -> *mut sqlite3_vfs {
    // SAFETY: the name is a C string, and SQLite initialises itself if need be.
    unsafe { ffi::sqlite3_vfs_find(c"unix".as_ptr()) }
}

fn install() {
    static ONCE: Once = Once::new();
    // SAFETY: SQLite's own VFS is static, and only registering changes it, which happens just here. Its
    // other methods work as well on a copy, which is leaked and so outlives every connection.
    ONCE.call_once(|| unsafe {
        let real = *real_vfs();
        let vfs = Box::new(sqlite3_vfs {
            szOsFile: real.szOsFile + c_int::try_from(size_of::<File>()).unwrap(),
            pNext: ptr::null_mut(),
            zName: c"power-cuts".as_ptr(),
            xOpen: Some(open),
            xDelete: Some(delete),
            ..real
        });
        assert_eq!(ffi::sqlite3_vfs_register(Box::leak(vfs), 1), SQLITE_OK);
    });
}

/// The start of the memory that SQLite allots to an open file. The real file takes the rest.
#[repr(C, align(8))]
struct File {
    base: sqlite3_file,
    tap: Option<Tap>,
}

struct Tap {
    tape: SharedTape,
    file: FileId,
    /// The real VFS syncs the folder with the first sync of a journal or log that it may have created.
    owes_folder_sync: bool,
}

fn real_file(file: *mut sqlite3_file) -> *mut sqlite3_file {
    file.cast::<File>().wrapping_add(1).cast()
}

/// # Safety
/// `name` is null or a C string.
unsafe fn find_tape(name: *const c_char) -> Option<(SharedTape, Role)> {
    // SAFETY: the caller's promise.
    let name = (!name.is_null()).then(|| unsafe { CStr::from_ptr(name) })?;
    let path = Path::new(OsStr::from_bytes(name.to_bytes()));
    let role = [Role::Database, Role::Log, Role::Journal]
        .into_iter()
        .find(|role| path.ends_with(role.file_name()))?;
    Some((Arc::clone(TAPES.lock().unwrap().get(path.parent()?)?), role))
}

unsafe extern "C" fn open(
    _: *mut sqlite3_vfs,
    name: *const c_char,
    file: *mut sqlite3_file,
    flags: c_int,
    out_flags: *mut c_int,
) -> c_int {
    // SAFETY: SQLite passes a valid name or null, and `szOsFile` bytes aligned to 8, which hold a `File`
    // and the real one. After a failure it sees no methods, and so calls none.
    unsafe {
        let (vfs, recorded) = (real_vfs(), find_tape(name));
        let mut locked = recorded.as_ref().map(|(tape, _)| tape.lock().unwrap());
        let code = (*vfs).xOpen.unwrap()(vfs, name, real_file(file), flags, out_flags);
        if code != SQLITE_OK {
            (*file).pMethods = ptr::null();
            return code;
        }
        let tap = recorded.as_ref().zip(locked.as_mut()).map(|((tape, role), locked)| Tap {
            tape: Arc::clone(tape),
            file: locked.open(*role),
            owes_folder_sync: *role != Role::Database && flags & ffi::SQLITE_OPEN_CREATE != 0,
        });
        file.cast::<File>().write(File { base: sqlite3_file { pMethods: &raw const METHODS }, tap });
        code
    }
}

unsafe extern "C" fn delete(_: *mut sqlite3_vfs, name: *const c_char, sync_folder: c_int) -> c_int {
    // SAFETY: SQLite passes a valid name.
    let (vfs, recorded) = (real_vfs(), unsafe { find_tape(name) });
    let locked = recorded.as_ref().map(|(tape, role)| (tape.lock().unwrap(), *role));
    // SAFETY: the real VFS gets itself and that name.
    let code = unsafe { (*vfs).xDelete.unwrap()(vfs, name, 0) };
    if let Some((mut tape, role)) = locked.filter(|_| code == SQLITE_OK) {
        tape.delete(role);
        if sync_folder != 0 {
            tape.push(Event::SyncFolder);
        }
    }
    code
}

/// Calls a method of the real file.
macro_rules! real {
    ($file:ident.$method:ident($($argument:expr),*)) => {
        (*(*real_file($file)).pMethods).$method.unwrap()(real_file($file), $($argument),*)
    };
}

/// A method that only calls the real file's.
macro_rules! pass_on {
    ($method:ident($($argument:ident: $type:ty),*) $(-> $result:ty)?) => {{
        unsafe extern "C" fn method(file: *mut sqlite3_file, $($argument: $type),*) $(-> $result)? {
            // SAFETY: `open` opened the real file, and the arguments are SQLite's own.
            unsafe { real!(file.$method($($argument),*)) }
        }
        Some(method)
    }};
}

/// Version 2 has no memory mapping, which would bypass the tap.
static METHODS: sqlite3_io_methods = sqlite3_io_methods {
    iVersion: 2,
    xClose: Some(close),
    xWrite: Some(write),
    xTruncate: Some(truncate),
    xSync: Some(sync),
    xRead: pass_on!(xRead(buffer: *mut c_void, length: c_int, offset: i64) -> c_int),
    xFileSize: pass_on!(xFileSize(size: *mut i64) -> c_int),
    xLock: pass_on!(xLock(level: c_int) -> c_int),
    xUnlock: pass_on!(xUnlock(level: c_int) -> c_int),
    xCheckReservedLock: pass_on!(xCheckReservedLock(answer: *mut c_int) -> c_int),
    xFileControl: pass_on!(xFileControl(operation: c_int, argument: *mut c_void) -> c_int),
    xSectorSize: pass_on!(xSectorSize() -> c_int),
    xDeviceCharacteristics: pass_on!(xDeviceCharacteristics() -> c_int),
    xShmMap: pass_on!(xShmMap(region: c_int, size: c_int, extend: c_int, out: *mut *mut c_void) -> c_int),
    xShmLock: pass_on!(xShmLock(offset: c_int, count: c_int, flags: c_int) -> c_int),
    xShmBarrier: pass_on!(xShmBarrier()),
    xShmUnmap: pass_on!(xShmUnmap(delete: c_int) -> c_int),
    xFetch: None,
    xUnfetch: None,
};

/// # Safety
/// `open` has set `file` up, and the result is dropped within the method call. SQLite makes one call at a
/// time on a file.
unsafe fn tap_of<'a>(file: *mut sqlite3_file) -> &'a mut Option<Tap> {
    // SAFETY: the caller's promise.
    unsafe { &mut (*file.cast::<File>()).tap }
}

fn make_change(tap: Option<&Tap>, make: impl FnOnce() -> c_int, describe: impl FnOnce() -> Change) -> c_int {
    let Some(tap) = tap else { return make() };
    let mut tape = tap.tape.lock().unwrap();
    let code = make();
    if code == SQLITE_OK {
        tape.push(Event::Change(tap.file, describe()));
    }
    code
}

unsafe extern "C" fn write(
    file: *mut sqlite3_file,
    data: *const c_void,
    length: c_int,
    offset: i64,
) -> c_int {
    // SAFETY: the file is open, and SQLite passes `length` readable bytes.
    unsafe {
        let bytes = slice::from_raw_parts(data.cast::<u8>(), length.try_into().unwrap());
        let describe = || Change::Write { offset: offset.try_into().unwrap(), bytes: bytes.to_vec() };
        make_change(tap_of(file).as_ref(), || real!(file.xWrite(data, length, offset)), describe)
    }
}

unsafe extern "C" fn truncate(file: *mut sqlite3_file, size: i64) -> c_int {
    let describe = || Change::Truncate(size.try_into().unwrap());
    // SAFETY: the file is open.
    unsafe { make_change(tap_of(file).as_ref(), || real!(file.xTruncate(size)), describe) }
}

unsafe extern "C" fn sync(file: *mut sqlite3_file, _: c_int) -> c_int {
    // SAFETY: the file is open.
    if let Some(tap) = unsafe { tap_of(file) } {
        let mut tape = tap.tape.lock().unwrap();
        tape.push(Event::Sync(tap.file));
        if std::mem::take(&mut tap.owes_folder_sync) {
            tape.push(Event::SyncFolder);
        }
    }
    SQLITE_OK
}

unsafe extern "C" fn close(file: *mut sqlite3_file) -> c_int {
    // SAFETY: the file is open, and SQLite makes no call on it after this one.
    unsafe {
        *tap_of(file) = None;
        real!(file.xClose())
    }
}
