//! Private temporary directories, and their removal when the process is terminated.
//!
//! This module installs no signal handler. A program calls [`remove_private_directories`] from its
//! signal thread and then exits.

use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError, RwLock};

/// The name prefix of every private directory. The dot hides it from listings.
pub(crate) const PRIVATE_PREFIX: &str = ".parqtune-";

/// How often a removal is tried while other threads still create files in the directory.
const MAX_REMOVAL_ATTEMPTS: usize = 100;

static DIRECTORIES: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

/// Critical sections hold a read lock. Termination takes the write lock and never releases it.
static TERMINATION: RwLock<()> = RwLock::new(());

fn lock_directories() -> MutexGuard<'static, Vec<PathBuf>> {
    DIRECTORIES.lock().unwrap_or_else(PoisonError::into_inner)
}

fn unregister_directory(path: &Path) {
    lock_directories().retain(|registered| registered != path);
}

fn remove_directory(path: &Path) {
    for _ in 0..MAX_REMOVAL_ATTEMPTS {
        match fs::remove_dir_all(path) {
            Err(error) if error.kind() == io::ErrorKind::DirectoryNotEmpty => {}
            _ => return,
        }
    }
}

pub(crate) fn is_in_private_directory(path: &Path) -> bool {
    lock_directories().iter().any(|directory| path.starts_with(directory))
}

/// Runs `critical_section` completely before [`remove_private_directories`], or blocks forever if
/// that has started. Calls must not nest, so the closure must not create or drop a
/// [`PrivateDirectory`].
pub fn run_uninterrupted<T>(critical_section: impl FnOnce() -> T) -> T {
    let _guard = TERMINATION.read().unwrap_or_else(PoisonError::into_inner);
    critical_section()
}

/// Waits for running commits, calls `stop_writers`, and removes every [`PrivateDirectory`].
///
/// The caller must exit afterwards: any thread that starts a commit, or creates or drops a private
/// directory, blocks forever. This function is not async-signal-safe.
pub fn remove_private_directories(stop_writers: impl FnOnce()) {
    std::mem::forget(TERMINATION.write());
    stop_writers();
    for directory in lock_directories().iter() {
        remove_directory(directory);
    }
}

/// A temporary directory with mode 0700, which is removed on drop or termination.
#[derive(Debug)]
pub struct PrivateDirectory {
    path: PathBuf,
}

impl PrivateDirectory {
    /// Creates a hidden directory in `parent`.
    ///
    /// # Errors
    ///
    /// If `parent` does not exist or is not writable.
    pub fn create_in(parent: &Path) -> io::Result<Self> {
        run_uninterrupted(|| {
            let path = tempfile::Builder::new()
                .prefix(PRIVATE_PREFIX)
                .permissions(Permissions::from_mode(0o700))
                .tempdir_in(parent)?
                .keep();
            lock_directories().push(path.clone());
            Ok(Self { path })
        })
    }

    /// Returns the absolute path of the directory.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Prevents the removal, because the directory holds a file of another process.
    pub(crate) fn keep(&self) {
        unregister_directory(&self.path);
    }
}

impl Drop for PrivateDirectory {
    fn drop(&mut self) {
        run_uninterrupted(|| {
            let is_registered = lock_directories().contains(&self.path);
            if is_registered {
                remove_directory(&self.path);
                unregister_directory(&self.path);
            }
        });
    }
}
