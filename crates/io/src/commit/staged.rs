//! An output that is being built, and its commit.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use super::rename::{RenameError, fill_directory, rename_noreplace, replace_file};
use super::target::{Target, TargetState};
use super::{OutputCommitter, access, sidecar};
use crate::cleanup::run_uninterrupted;
use crate::{CommitError, CommitWarning, PrivateDirectory};

/// The extension of staged files. `SIGKILL` may leave them behind, and no reader's glob matches it.
pub const UNFINISHED_EXTENSION: &str = "unfinished";

/// An output in a private directory. Dropping it removes whatever was not committed.
#[derive(Debug)]
pub struct StagedOutput<'a> {
    target: &'a Target,
    private_directory: PrivateDirectory,
    path: PathBuf,
    /// Whether a file was synced, so that directory entries must be synced too.
    is_durable: bool,
    warnings: Vec<CommitWarning>,
}

/// Syncs `directory` and every directory below it.
fn sync_directory_tree(directory: &Path) -> io::Result<()> {
    for entry in directory.read_dir()? {
        let entry = entry?;
        if entry.file_type()?.is_dir() {
            sync_directory_tree(&entry.path())?;
        }
    }
    File::open(directory)?.sync_all()
}

impl<'a> StagedOutput<'a> {
    pub(super) fn create(committer: &'a OutputCommitter) -> Result<Self, CommitError> {
        let target = &committer.target;
        if committer.is_stream() {
            return Err(target.invalid("it is not a regular file"));
        }
        let private_directory = PrivateDirectory::create_in(target.staging_parent())
            .map_err(|error| target.io_error(error))?;
        // The output is an entry of the private directory, so that it gets the default permissions.
        let path = private_directory.path().join("output").with_extension(UNFINISHED_EXTENSION);
        if committer.is_directory() {
            fs::create_dir(&path).map_err(|error| target.io_error(error))?;
        }
        Ok(Self { target, private_directory, path, is_durable: false, warnings: Vec::new() })
    }

    /// Returns the path that [`commit`](Self::commit) publishes: an existing directory, or the path
    /// at which the caller creates the output file.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Creates a directory for files that are being written, and returns its path. For a directory
    /// output it is `relative_path` within the output.
    ///
    /// Use this and not `create_dir_all`, which could recreate the private directory after a signal
    /// has removed it.
    ///
    /// # Errors
    ///
    /// If the directory cannot be created.
    pub fn create_directory(&self, relative_path: &Path) -> Result<PathBuf, CommitError> {
        let root = match self.target.state {
            TargetState::NewDirectory | TargetState::EmptyDirectory => &self.path,
            _ => self.private_directory.path(),
        };
        let directory = root.join(relative_path);
        run_uninterrupted(|| fs::create_dir_all(&directory))
            .map_err(|error| self.target.io_error(error))?;
        Ok(directory)
    }

    /// Makes the complete staged file `path` durable. A file that replaces another must be synced
    /// before the commit, and gets the owner, group, mode and extended attributes of that file here.
    ///
    /// # Errors
    ///
    /// If syncing fails, the replaced file has changed, or its access controls cannot be copied.
    pub fn sync_file(&mut self, path: &Path) -> Result<(), CommitError> {
        let target = self.target;
        let file = File::open(path).map_err(|error| target.io_error(error))?;
        if target.is_replacement() {
            target.check_unchanged()?;
            access::copy_access(&target.resolved_path, &file, &mut self.warnings)
                .map_err(|error| target.io_error(error))?;
        }
        self.is_durable = true;
        file.sync_all().map_err(|error| target.io_error(error))
    }

    /// Removes stale sidecars, and gives the output its name.
    ///
    /// # Errors
    ///
    /// [`CommitError::Conflict`] if the output path changed since it was planned.
    ///
    /// # Panics
    ///
    /// If the output replaces a file and [`sync_file`](Self::sync_file) was not called.
    pub fn commit(mut self) -> Result<Vec<CommitWarning>, CommitError> {
        let target = self.target;
        assert!(self.is_durable || !target.is_replacement(), "a replacement must be synced");
        if self.is_durable && self.path.is_dir() {
            sync_directory_tree(&self.path).map_err(|error| target.io_error(error))?;
        }
        let sidecars =
            sidecar::find_stale_sidecars(target).map_err(|error| target.io_error(error))?;
        let mut removed = Vec::new();
        let result = run_uninterrupted(|| {
            // Sidecars go first: a crash between the two steps leaves a file without them, which
            // every reader accepts.
            if !sidecars.is_empty() {
                target.check_unchanged()?;
                sidecar::remove_sidecars(sidecars, &mut removed)
                    .map_err(|error| target.io_error(error))?;
            }
            target.check_unchanged()?;
            self.rename_to_target()
        });
        match result {
            Ok(()) => {}
            Err(error) if removed.is_empty() => return Err(error),
            Err(error) => {
                return Err(CommitError::SidecarsRemoved { removed, source: Box::new(error) });
            }
        }
        for path in removed {
            self.warnings.push(CommitWarning::SidecarRemoved { path });
        }
        if self.is_durable
            && let Err(error) = File::open(target.staging_parent()).and_then(|file| file.sync_all())
        {
            self.warnings.push(CommitWarning::DirectoryNotSynced { reason: error.to_string() });
        }
        Ok(self.warnings)
    }

    fn rename_to_target(&self) -> Result<(), CommitError> {
        let target = self.target;
        let target_path = &target.resolved_path;
        let result = match &target.state {
            TargetState::NewFile | TargetState::NewDirectory => {
                rename_noreplace(&self.path, target_path).map_err(RenameError::from)
            }
            TargetState::ExistingFile(version) => replace_file(&self.path, target_path, version),
            TargetState::EmptyDirectory => fill_directory(&self.path, target_path),
            TargetState::Stream(_) => unreachable!("a stream is never staged"),
        };
        result.map_err(|error| match error {
            RenameError::Conflict => target.conflict(),
            RenameError::Io(error) => target.io_error(error),
            RenameError::RestoreFailed(source) => {
                self.private_directory.keep();
                CommitError::RestoreFailed {
                    path: target.path.clone(),
                    displaced_path: self.path.clone(),
                    source,
                }
            }
        })
    }
}
