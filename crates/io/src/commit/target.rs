//! Resolves an output path, and validates what is there.

use std::fs::Metadata;
use std::io;
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::{Path, PathBuf};

use rustix::fs::Access;

use super::stream::is_descriptor_path;
use super::{OutputKind, OutputOptions};
use crate::{CommitError, FileVersion};

/// The limit of Linux on the symlinks in one path.
const MAX_SYMLINK_COUNT: usize = 40;

/// What was at the output path at plan time.
#[derive(Debug)]
pub(super) enum TargetState {
    NewFile,
    ExistingFile(FileVersion),
    NewDirectory,
    /// It may be a mount point or a working directory, so it is filled and not replaced.
    EmptyDirectory,
    Stream(FileVersion),
}

#[derive(Debug)]
pub(super) struct Target {
    /// The path as it was given.
    pub path: PathBuf,
    pub resolved_path: PathBuf,
    /// The symlinks that lead from `path` to `resolved_path`.
    symlinks: Vec<PathBuf>,
    pub state: TargetState,
}

/// Resolves all components of `path` except the last, which need not exist.
fn resolve_parent(path: &Path) -> io::Result<PathBuf> {
    match (path.parent(), path.file_name()) {
        (Some(parent), Some(name)) => Ok(Path::new(".").join(parent).canonicalize()?.join(name)),
        _ => path.canonicalize(),
    }
}

/// Follows the last component of `path`, and appends each symlink that it passes to `symlinks`.
fn follow_symlinks(path: &Path, symlinks: &mut Vec<PathBuf>) -> io::Result<PathBuf> {
    let mut current = resolve_parent(path)?;
    while current.is_symlink() && !is_descriptor_path(&current) {
        if symlinks.len() == MAX_SYMLINK_COUNT {
            return Err(rustix::io::Errno::LOOP.into());
        }
        let next = current.with_file_name(current.read_link()?);
        symlinks.push(current);
        current = resolve_parent(&next)?;
    }
    Ok(current)
}

impl Target {
    pub fn inspect(path: &Path, options: &OutputOptions<'_>) -> Result<Self, CommitError> {
        let has_trailing_slash = path.as_os_str().as_encoded_bytes().ends_with(b"/");
        if has_trailing_slash && options.kind != OutputKind::Directory {
            return Err(CommitError::invalid_target(path, "the output is a file, not a directory"));
        }
        let metadata = match path.metadata() {
            Ok(metadata) => Some(metadata),
            Err(error) if error.kind() == io::ErrorKind::NotFound => None,
            Err(error) => return Err(CommitError::from_io(path, error)),
        };
        let mut symlinks = Vec::new();
        let resolved_path = follow_symlinks(path, &mut symlinks);
        if metadata.is_none() && !symlinks.is_empty() {
            return Err(CommitError::invalid_target(path, "it is a dangling symlink"));
        }
        let resolved_path = resolved_path.map_err(|error| match error.kind() {
            io::ErrorKind::NotFound => {
                CommitError::invalid_target(path, "its parent directory does not exist")
            }
            _ => CommitError::from_io(path, error),
        })?;
        let state = match options.kind {
            OutputKind::Directory => TargetState::NewDirectory,
            OutputKind::File | OutputKind::Stream => TargetState::NewFile,
        };
        let mut target = Self { path: path.to_owned(), resolved_path, symlinks, state };
        if let Some(metadata) = metadata {
            target.state = target.classify_existing(&metadata, options)?;
        }
        Ok(target)
    }

    fn classify_existing(
        &self,
        metadata: &Metadata,
        options: &OutputOptions<'_>,
    ) -> Result<TargetState, CommitError> {
        let version = FileVersion::from(metadata);
        if metadata.is_file() {
            self.check_is_no_input(&version, &options.inputs)?;
        }
        let file_type = metadata.file_type();
        let is_stream = file_type.is_fifo()
            || file_type.is_char_device()
            || is_descriptor_path(&self.resolved_path);
        match options.kind {
            OutputKind::Directory if metadata.is_dir() => {
                self.check_is_empty()?;
                Ok(TargetState::EmptyDirectory)
            }
            OutputKind::Directory => {
                Err(self.invalid("it exists, and an output directory must be new or empty"))
            }
            _ if metadata.is_dir() => Err(self.invalid("it is a directory")),
            OutputKind::Stream if is_stream && !file_type.is_block_device() => {
                Ok(TargetState::Stream(version))
            }
            _ if is_stream || !metadata.is_file() => Err(self.invalid("it is not a regular file")),
            _ => {
                self.check_is_replaceable(metadata)?;
                if !options.overwrite {
                    return Err(CommitError::AlreadyExists { path: self.path.clone() });
                }
                Ok(TargetState::ExistingFile(version))
            }
        }
    }

    fn check_is_no_input(
        &self,
        version: &FileVersion,
        inputs: &[&Path],
    ) -> Result<(), CommitError> {
        for &input in inputs {
            if let Ok(metadata) = input.metadata()
                && version.has_same_inode(&FileVersion::from(&metadata))
            {
                let path = self.path.clone();
                return Err(CommitError::IsInput { path, input: input.to_owned() });
            }
        }
        Ok(())
    }

    fn check_is_empty(&self) -> Result<(), CommitError> {
        let first_entry = self.path.read_dir().and_then(|mut entries| entries.next().transpose());
        match first_entry.map_err(|error| self.io_error(error))? {
            None => Ok(()),
            Some(entry) => Err(self.invalid(format!(
                "it contains {}, and an output directory must be new or empty",
                entry.file_name().display()
            ))),
        }
    }

    /// A rename needs no permission on the file that it replaces, so write protection is checked here.
    fn check_is_replaceable(&self, metadata: &Metadata) -> Result<(), CommitError> {
        // git-annex and DVC link to read-only files whose names are hashes of their contents.
        if !self.symlinks.is_empty() && metadata.permissions().readonly() {
            return Err(self.invalid(format!(
                "it is a symlink to the read-only file {}",
                self.resolved_path.display()
            )));
        }
        if metadata.uid() != rustix::process::geteuid().as_raw() {
            rustix::fs::access(&self.resolved_path, Access::WRITE_OK)
                .map_err(|errno| self.io_error(errno.into()))?;
        }
        Ok(())
    }

    /// Checks that a commit would replace only what was there at plan time.
    pub fn check_unchanged(&self) -> Result<(), CommitError> {
        let current = FileVersion::from_entry(&self.resolved_path);
        let is_unchanged = match &self.state {
            TargetState::NewFile | TargetState::NewDirectory => current.is_err(),
            TargetState::ExistingFile(version) => {
                current.is_ok_and(|current| current == *version)
                    && version.check_path(&self.path).is_ok()
            }
            TargetState::EmptyDirectory => crate::is_same_file(&self.path, &self.resolved_path),
            TargetState::Stream(_) => true,
        };
        if is_unchanged { Ok(()) } else { Err(self.conflict()) }
    }

    pub fn is_replacement(&self) -> bool {
        matches!(self.state, TargetState::ExistingFile(_))
    }

    pub fn aliases(&self) -> impl Iterator<Item = &Path> {
        self.symlinks.iter().chain([&self.resolved_path]).map(PathBuf::as_path)
    }

    pub fn staging_parent(&self) -> &Path {
        match self.state {
            TargetState::EmptyDirectory => &self.resolved_path,
            _ => self.resolved_path.parent().unwrap_or(&self.resolved_path),
        }
    }

    pub fn io_error(&self, error: io::Error) -> CommitError {
        CommitError::from_io(&self.path, error)
    }

    pub fn invalid(&self, reason: impl Into<String>) -> CommitError {
        CommitError::invalid_target(&self.path, reason)
    }

    pub fn conflict(&self) -> CommitError {
        CommitError::Conflict { path: self.path.clone() }
    }
}
