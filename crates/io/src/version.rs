//! Detects that a file was replaced or modified, from its metadata.

use std::fs::Metadata;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use rustix::io::Errno;

/// The device, inode, size, mtime and ctime of a file.
///
/// A process cannot set the ctime, so a write that keeps the size and restores the mtime still
/// yields another version.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FileVersion {
    /// The size of the file in bytes.
    pub len: u64,
    device: u64,
    inode: u64,
    mtime_nanos: i128,
    ctime_nanos: i128,
}

/// How a file differs from its recorded [`FileVersion`].
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum FileChange {
    /// The inode, size or mtime differs.
    #[error("it changed while it was being read")]
    Modified,
    /// Only the ctime differs. Metadata cannot distinguish a write from `chmod` or `link` here.
    #[error(
        "it changed while it was being read (only its ctime differs: either its permissions or \
         links changed, or it was written and its mtime restored)"
    )]
    StatusChanged,
    /// The path does not resolve to a file any more.
    #[error("it changed while it was being read: {0}")]
    Inaccessible(io::Error),
}

fn to_nanos(seconds: i64, nanos: i64) -> i128 {
    i128::from(seconds) * 1_000_000_000 + i128::from(nanos)
}

impl From<&Metadata> for FileVersion {
    fn from(metadata: &Metadata) -> Self {
        Self {
            len: metadata.len(),
            device: metadata.dev(),
            inode: metadata.ino(),
            mtime_nanos: to_nanos(metadata.mtime(), metadata.mtime_nsec()),
            ctime_nanos: to_nanos(metadata.ctime(), metadata.ctime_nsec()),
        }
    }
}

impl FileVersion {
    /// Checks that `current` is this version.
    ///
    /// # Errors
    ///
    /// If any field differs.
    pub fn check(&self, current: &Self) -> Result<(), FileChange> {
        if self == current {
            Ok(())
        } else if self.equals_ignoring_ctime(current) {
            Err(FileChange::StatusChanged)
        } else {
            Err(FileChange::Modified)
        }
    }

    /// Checks that `path` still resolves to this version, with one system call.
    ///
    /// # Errors
    ///
    /// If the file was modified, replaced or removed.
    pub fn check_path(&self, path: &Path) -> Result<(), FileChange> {
        let metadata = path.metadata().map_err(FileChange::Inaccessible)?;
        self.check(&Self::from(&metadata))
    }

    /// Compares two versions across a rename, which updates the ctime.
    pub(crate) fn equals_ignoring_ctime(&self, other: &Self) -> bool {
        *self == Self { ctime_nanos: self.ctime_nanos, ..*other }
    }

    pub(crate) fn has_same_inode(&self, other: &Self) -> bool {
        self.device == other.device && self.inode == other.inode
    }

    /// Returns the version of the directory entry `path`, without following a symlink.
    pub(crate) fn from_entry(path: &Path) -> io::Result<Self> {
        Ok(Self::from(&path.symlink_metadata()?))
    }
}

/// Returns whether both paths exist and resolve to one inode, through symlinks or hard links.
pub fn is_same_file(left: &Path, right: &Path) -> bool {
    let Ok(left) = left.metadata() else { return false };
    let Ok(right) = right.metadata() else { return false };
    FileVersion::from(&left).has_same_inode(&FileVersion::from(&right))
}

/// Returns whether `error`, from following a symlink, means that the symlink has no target. Any other
/// error, such as a denied permission, leaves open whether it has one.
pub fn is_dangling_symlink_error(error: &io::Error) -> bool {
    matches!(Errno::from_io_error(error), Some(Errno::NOENT | Errno::NOTDIR | Errno::LOOP))
}
