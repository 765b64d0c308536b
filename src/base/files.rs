//! What the store asks of the file system itself.

use std::fs::{self, DirBuilder, File, OpenOptions};
use std::io;
#[cfg(unix)]
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use serde::{Deserialize, Serialize};

use super::error::{Error, ErrorKind, Result};

pub(crate) fn absolute(path: &Path) -> Result<PathBuf> {
    std::path::absolute(path).map_err(|error| {
        ErrorKind::InvalidArgument.because(format!("Invalid path \"{}\": {error}", path.display()))
    })
}

/// The one name of a file that may have several; for a missing file, its absolute path.
pub(crate) fn canonical(path: &Path) -> Result<PathBuf> {
    fs::canonicalize(path).or_else(|_| absolute(path))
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
    builder.recursive(true).create(folder).map_err(|error| Error::io("create the folder", folder, &error))?;
    Ok(folder)
}

/// Whether other machines may share the file, so that memory mapped from it cannot be trusted.
#[cfg(target_os = "linux")]
pub(crate) fn is_remote(path: &Path) -> bool {
    const SHARED: [u32; 13] = [
        0x0000_6969, // NFS
        0x0000_517B, // SMB
        0xFF53_4D42, // CIFS
        0xFE53_4D42, // SMB2
        0x6573_5546, // FUSE: sshfs, virtiofs, object stores
        0x0102_1997, // 9P
        0x00C3_6400, // Ceph
        0x5346_414F, // AFS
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
        let modified = metadata.modified().ok().and_then(|time| time.duration_since(UNIX_EPOCH).ok());
        Ok(Self { size: metadata.len(), modified: modified.unwrap_or_default().as_nanos() })
    }
}
