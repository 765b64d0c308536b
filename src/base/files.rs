//! What the store asks of the file system itself.

use std::fs::{self, DirBuilder, File, OpenOptions};
use std::io;
#[cfg(unix)]
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, UNIX_EPOCH};

use serde::{Deserialize, Serialize};

use super::error::{Error, ErrorKind, Result};

pub(crate) fn absolute(path: &Path) -> Result<PathBuf> {
    std::path::absolute(path).map_err(|error| {
        ErrorKind::InvalidArgument.because(format!("Invalid path \"{}\": {error}", path.display()))
    })
}

/// The one name of a file that may have several; for a missing file, its absolute path.
pub(crate) fn canonical(path: &Path) -> Result<PathBuf> {
    dunce::canonicalize(path).or_else(|_| absolute(path))
}

pub(crate) fn sibling(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}

/// 0 for a missing file.
pub(crate) fn size(path: &Path) -> u64 {
    fs::metadata(path).map_or(0, |metadata| metadata.len())
}

/// Changes when the file at `path` is removed or replaced.
pub(crate) fn identity(path: &Path) -> Option<u64> {
    #[cfg(unix)]
    return fs::metadata(path).ok().map(|metadata| metadata.ino());
    #[cfg(not(unix))]
    path.exists().then_some(0)
}

/// Creates a file that only its owner can read, and fails if there is one.
pub(crate) fn create_private(path: &Path) -> io::Result<File> {
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    options.mode(0o600);
    options.write(true).create_new(true).open(path)
}

pub(crate) fn create_folder_of(path: &Path) -> Result<&Path> {
    let folder = path.parent().unwrap_or(path);
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    builder.mode(0o700);
    let missing = folder.ancestors().take_while(|folder| !folder.exists()).count();
    builder.recursive(true).create(folder).map_err(|error| Error::io("create the folder", folder, &error))?;
    folder.ancestors().skip(1).take(missing).for_each(sync_folder);
    Ok(folder)
}

/// Makes the names in a folder survive a power cut. Not every system can, so a failure is ignored.
pub(crate) fn sync_folder(folder: &Path) {
    _ = File::open(folder).and_then(|folder| folder.sync_all());
}

/// Whether some open file holds a lock on `path`. In doubt it does.
pub(crate) fn is_locked(path: &Path) -> bool {
    match File::open(path) {
        Ok(file) => file.try_lock_shared().is_err(),
        Err(error) => error.kind() != io::ErrorKind::NotFound,
    }
}

/// Creates an owner-only file, and locks it until the result is dropped.
pub(crate) fn create_locked(path: &Path) -> io::Result<File> {
    // In Docker Desktop's shared folders, others do not see a lock taken through the descriptor that made the file.
    create_private(path)?;
    let locked = OpenOptions::new().write(true).open(path).and_then(|file| file.lock().map(|()| file));
    locked.inspect_err(|_| _ = fs::remove_file(path))
}

/// Whether a file is too old to be one whose creator is just about to lock it.
pub(crate) fn is_old(path: &Path) -> bool {
    let age = || path.symlink_metadata().ok()?.modified().ok()?.elapsed().ok();
    age().is_some_and(|age| age > Duration::from_secs(60))
}

/// Whether other machines may share the file, so that memory mapped from it cannot be trusted.
#[cfg(target_os = "linux")]
pub(crate) fn is_remote(path: &Path) -> bool {
    const SHARED: [u32; 15] = [
        0x0000_6969, // NFS
        0x0000_517B, // SMB
        0xFF53_4D42, // CIFS
        0xFE53_4D42, // SMB2
        0x6573_5546, // FUSE: sshfs, virtiofs, object stores
        0x0102_1997, // 9P
        0x00C3_6400, // Ceph
        0x5346_414F, // AFS
        0x6B41_4653, // kAFS
        0x6A65_6A63, // Docker Desktop's shared folders
        0x0BD0_0BD0, // Lustre
        0x4750_4653, // GPFS
        0x0116_1970, // GFS2
        0x7461_636F, // OCFS2
        0x786F_4256, // VirtualBox
    ];
    rustix::fs::statfs(path)
        .is_ok_and(|system| SHARED.map(i128::from).contains(&(i128::from(system.f_type) & 0xFFFF_FFFF)))
}

#[cfg(target_os = "macos")]
pub(crate) fn is_remote(path: &Path) -> bool {
    const MNT_LOCAL: u32 = 0x1000;
    rustix::fs::statfs(path).is_ok_and(|system| system.f_flags & MNT_LOCAL == 0)
}

/// On Windows the canonical path of a mapped drive is a UNC path too.
#[cfg(not(any(target_os = "linux", target_os = "macos")))]
pub(crate) fn is_remote(path: &Path) -> bool {
    path.to_string_lossy().starts_with(r"\\?\UNC\")
}

/// A file's size and time, which tell that it has changed without reading it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct FileStamp {
    pub size: u64,
    /// Nanoseconds since 1970.
    modified: u128,
}

impl FileStamp {
    pub fn of(file: &Path) -> Result<Self> {
        let metadata = fs::metadata(file).map_err(|error| Error::io("read", file, &error))?;
        if !metadata.is_file() {
            return Err(
                ErrorKind::InvalidArgument.because(format!("{} is not a regular file", file.display()))
            );
        }
        Ok(Self::from(&metadata))
    }
}

impl From<&fs::Metadata> for FileStamp {
    fn from(metadata: &fs::Metadata) -> Self {
        let modified = metadata.modified().ok().and_then(|time| time.duration_since(UNIX_EPOCH).ok());
        Self { size: metadata.len(), modified: modified.unwrap_or_default().as_nanos() }
    }
}
