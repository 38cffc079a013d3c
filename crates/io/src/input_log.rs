//! An opt-in, process-wide record of the version of every input that was opened.
//!
//! A program that runs one job calls [`enable`] at start-up and [`verify`] before it reports a result
//! or a failure. That covers every reader in the process, at one system call for each file.

use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::{FileChange, FileVersion, cleanup};

type Entries = Vec<(PathBuf, FileVersion)>;

/// `None` while the log is disabled.
static LOG: Mutex<Option<Entries>> = Mutex::new(None);

/// An input whose version differs from the one that was opened.
#[derive(Debug, thiserror::Error)]
#[error("{}: {change}", path.display())]
pub struct InputChanged {
    /// The path by which the input was opened.
    pub path: PathBuf,
    /// What differs.
    pub change: FileChange,
}

fn lock_log() -> MutexGuard<'static, Option<Entries>> {
    LOG.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Starts recording.
pub fn enable() {
    lock_log().get_or_insert_default();
}

/// Stops recording and discards the entries.
pub fn disable() {
    *lock_log() = None;
}

/// Records that `path` was opened at `version`, if the log is enabled. A file in a
/// [`PrivateDirectory`](crate::PrivateDirectory) is this process's own output, and is not recorded.
pub fn record(path: &Path, version: FileVersion) {
    if let Some(entries) = lock_log().as_mut()
        && !cleanup::is_in_private_directory(path)
    {
        entries.push((path.to_owned(), version));
    }
}

/// Checks and removes all entries. Call it after the last read of the recorded files.
///
/// # Errors
///
/// Names the first input that was modified, replaced or removed since it was opened.
pub fn verify() -> Result<(), InputChanged> {
    let entries = lock_log().as_mut().map(std::mem::take).unwrap_or_default();
    for (path, version) in entries {
        if let Err(change) = version.check_path(&path) {
            return Err(InputChanged { path, change });
        }
    }
    Ok(())
}
