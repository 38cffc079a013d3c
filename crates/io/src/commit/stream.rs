//! Opens an output that is written to directly: a FIFO, a character device or a descriptor.

use std::fs::File;
use std::io;
use std::os::fd::AsFd;
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::Path;
use std::time::{Duration, Instant};

use rustix::fs::{Mode, OFlags};
use rustix::io::Errno;

use crate::FileVersion;

/// How long a FIFO may be without a reader. It covers a consumer that starts at the same time.
const FIFO_READER_TIMEOUT: Duration = Duration::from_secs(5);
const FIFO_POLL_INTERVAL: Duration = Duration::from_millis(10);

/// Returns whether `path`, whose parent is canonical, names an open descriptor. Replacing the file
/// behind one would detach it from the shell redirection that opened it.
pub(super) fn is_descriptor_path(path: &Path) -> bool {
    path.parent().is_some_and(|parent| {
        parent == "/dev/fd" || (parent.starts_with("/proc") && parent.ends_with("fd"))
    })
}

/// Duplicates standard output or standard error if it is `version`, to share its file offset.
fn duplicate_standard_stream(version: &FileVersion) -> Option<File> {
    for descriptor in [io::stdout().as_fd(), io::stderr().as_fd()] {
        if let Ok(file) = descriptor.try_clone_to_owned().map(File::from)
            && let Ok(metadata) = file.metadata()
            && version.has_same_inode(&FileVersion::from(&metadata))
        {
            return Some(file);
        }
    }
    None
}

/// Opens `path` without creating or truncating it, and checks that it is the inode of `version`.
pub(super) fn open_stream(path: &Path, version: &FileVersion) -> io::Result<File> {
    if is_descriptor_path(path) {
        if let Some(file) = duplicate_standard_stream(version) {
            return Ok(file);
        }
        // The mode of the link is the access mode of the descriptor.
        if path.symlink_metadata()?.mode() & Mode::WUSR.bits() == 0 {
            return Err(io::Error::other("the descriptor is not open for writing"));
        }
    }
    let is_fifo = path.metadata()?.file_type().is_fifo();
    let flags = OFlags::WRONLY | OFlags::APPEND | OFlags::NOCTTY | OFlags::CLOEXEC;
    let deadline = Instant::now() + FIFO_READER_TIMEOUT;
    let file = loop {
        match rustix::fs::open(path, flags | OFlags::NONBLOCK, Mode::empty()) {
            Err(Errno::NXIO) if is_fifo && Instant::now() < deadline => {
                std::thread::sleep(FIFO_POLL_INTERVAL);
            }
            Err(Errno::NXIO) if is_fifo => {
                return Err(io::Error::other(format!(
                    "it is a FIFO that no process opened for reading within {FIFO_READER_TIMEOUT:?}"
                )));
            }
            result => break File::from(result?),
        }
    };
    if !version.has_same_inode(&FileVersion::from(&file.metadata()?)) {
        return Err(io::Error::other("it was replaced by another file"));
    }
    rustix::fs::fcntl_setfl(&file, flags)?;
    Ok(file)
}
