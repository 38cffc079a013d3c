//! The commit protocol: plan, stage, commit.

mod access;
mod rename;
mod sidecar;
mod staged;
mod stream;
mod target;

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

pub use self::sidecar::SUMMARY_FILE_NAME;
pub use self::staged::{StagedOutput, UNFINISHED_EXTENSION};
use self::target::{Target, TargetState};
use crate::{CommitError, CommitWarning};

const WRITE_BUFFER_BYTES: usize = 1 << 16;

/// What a job writes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OutputKind {
    /// One regular file.
    File,
    /// Sequential bytes: a regular file, or else a FIFO, a character device or an open descriptor
    /// such as `/dev/stdout`. Those are written to directly and never replaced.
    Stream,
    /// A directory that is new or empty.
    Directory,
}

/// The settings of [`OutputCommitter::plan`].
#[derive(Clone, Debug)]
pub struct OutputOptions<'a> {
    kind: OutputKind,
    overwrite: bool,
    inputs: Vec<&'a Path>,
}

impl<'a> OutputOptions<'a> {
    /// Returns options that replace nothing.
    pub fn new(kind: OutputKind) -> Self {
        Self { kind, overwrite: false, inputs: Vec::new() }
    }

    /// Sets whether an existing regular file may be replaced.
    #[must_use]
    pub fn with_overwrite(self, overwrite: bool) -> Self {
        Self { overwrite, ..self }
    }

    /// Adds files that the output must not be, under any name.
    #[must_use]
    pub fn with_inputs(mut self, inputs: impl IntoIterator<Item = &'a Path>) -> Self {
        self.inputs.extend(inputs);
        self
    }
}

/// An output path and the state in which it was found.
///
/// A commit is atomic for a file and for a new directory. It replaces only the file version that
/// [`plan`](Self::plan) saw, keeps that file's owner, group, mode and extended attributes, and first
/// removes the Hadoop checksum and Parquet summary files that describe it.
#[derive(Debug)]
pub struct OutputCommitter {
    target: Target,
}

impl OutputCommitter {
    /// Validates `path` and records its state. Symlinks are followed. Nothing is written.
    ///
    /// # Errors
    ///
    /// If `path` is an input, a dangling symlink or a file of the wrong type, if it exists and may not
    /// be replaced, or if its parent directory does not exist.
    pub fn plan(path: &Path, options: &OutputOptions<'_>) -> Result<Self, CommitError> {
        Ok(Self { target: Target::inspect(path, options)? })
    }

    /// Returns the path as it was given.
    pub fn path(&self) -> &Path {
        &self.target.path
    }

    /// Returns the absolute path of the output, with symlinks resolved.
    pub fn resolved_path(&self) -> &Path {
        &self.target.resolved_path
    }

    /// Returns the absolute path of each symlink that leads to the output, and then its own.
    pub fn aliases(&self) -> impl Iterator<Item = &Path> {
        self.target.aliases()
    }

    /// Returns whether the output is a directory.
    pub fn is_directory(&self) -> bool {
        matches!(self.target.state, TargetState::NewDirectory | TargetState::EmptyDirectory)
    }

    /// Returns whether the output is a FIFO, a character device or an open descriptor.
    pub fn is_stream(&self) -> bool {
        matches!(self.target.state, TargetState::Stream(_))
    }

    /// Returns the directory that holds the staged output, on the output's file system.
    pub fn staging_parent(&self) -> &Path {
        self.target.staging_parent()
    }

    /// Returns the checksum and summary files that a commit would remove, in removal order.
    ///
    /// # Errors
    ///
    /// If a summary file that may describe the replaced file cannot be read.
    pub fn find_stale_sidecars(&self) -> Result<Vec<PathBuf>, CommitError> {
        sidecar::find_stale_sidecars(&self.target).map_err(|error| self.target.io_error(error))
    }

    /// Creates the private directory in which a job builds the output.
    ///
    /// # Errors
    ///
    /// If the output is a stream, or the directory cannot be created.
    pub fn stage(&self) -> Result<StagedOutput<'_>, CommitError> {
        StagedOutput::create(self)
    }

    /// Stages what `write` produces as one file and commits it, or sends it to the stream.
    ///
    /// The file is synced only if it replaces another, since only then can a crash lose data.
    ///
    /// # Errors
    ///
    /// If `write` or the commit fails. No file is created or replaced then.
    pub fn write_file<E: From<CommitError>>(
        &self,
        write: impl FnOnce(&mut (dyn Write + Send)) -> Result<(), E>,
    ) -> Result<Vec<CommitWarning>, E> {
        let write_buffered = |file: io::Result<File>| -> Result<(), E> {
            let file = file.map_err(|error| self.target.io_error(error))?;
            let mut writer = BufWriter::with_capacity(WRITE_BUFFER_BYTES, file);
            write(&mut writer)?;
            Ok(writer.flush().map_err(|error| self.target.io_error(error))?)
        };
        if let TargetState::Stream(version) = &self.target.state {
            write_buffered(stream::open_stream(&self.target.resolved_path, version))?;
            return Ok(Vec::new());
        }
        let mut staged = self.stage()?;
        let staged_path = staged.path().to_owned();
        write_buffered(File::create_new(&staged_path))?;
        if self.target.is_replacement() {
            staged.sync_file(&staged_path)?;
        }
        Ok(staged.commit()?)
    }

    /// Like [`write_file`](Self::write_file), for contents that are in memory.
    ///
    /// # Errors
    ///
    /// If writing or the commit fails.
    pub fn write_bytes(&self, contents: &[u8]) -> Result<Vec<CommitWarning>, CommitError> {
        self.write_file(|writer| {
            writer.write_all(contents).map_err(|error| self.target.io_error(error))
        })
    }
}

/// Creates or replaces the file `path` with `contents`, as an atomic [`std::fs::write`].
///
/// # Errors
///
/// As [`OutputCommitter::plan`] and [`OutputCommitter::write_bytes`].
pub fn write_atomically(
    path: &Path,
    contents: impl AsRef<[u8]>,
) -> Result<Vec<CommitWarning>, CommitError> {
    let options = OutputOptions::new(OutputKind::Stream).with_overwrite(true);
    OutputCommitter::plan(path, &options)?.write_bytes(contents.as_ref())
}
