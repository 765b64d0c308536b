//! What the store asks of the file system itself.

use std::fs::{self, DirBuilder, File, OpenOptions};
use std::io;
#[cfg(unix)]
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use tempfile::TempPath;

use crate::{Error, ErrorKind, Result};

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

/// What to do about a file that is in the way.
#[derive(Clone, Copy)]
pub(crate) enum IfTaken {
    Replace,
    /// With what the user can do, other than choose another file.
    Refuse(&'static str),
}

/// Has `write` fill a temporary file, which then becomes `path` whole or not at all.
pub(crate) fn write_atomically<T>(
    path: &Path,
    if_taken: IfTaken,
    write: impl FnOnce(&Path) -> Result<T>,
) -> Result<T> {
    let failed = |error: io::Error| match (error.kind(), if_taken) {
        (io::ErrorKind::AlreadyExists, IfTaken::Refuse(advice)) => ErrorKind::AlreadyExists
            .because(format!("{} already exists. Choose another file, or {advice}", path.display())),
        _ => Error::io("write", path, &error),
    };
    let overwrite = matches!(if_taken, IfTaken::Replace);
    if !overwrite && path.symlink_metadata().is_ok() {
        return Err(failed(io::ErrorKind::AlreadyExists.into()));
    }
    let folder = create_folder_of(path)?;
    let temporary: TempPath = tempfile::NamedTempFile::new_in(folder).map_err(failed)?.into_temp_path();
    let value = write(&temporary)?;
    OpenOptions::new().write(true).open(&temporary).and_then(|file| file.sync_all()).map_err(failed)?;
    let moved = if overwrite { temporary.persist(path) } else { temporary.persist_noclobber(path) };
    moved.map_err(|refusal| failed(refusal.error))?;
    // Not every system can sync a folder.
    _ = File::open(folder).and_then(|folder| folder.sync_all());
    Ok(value)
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
