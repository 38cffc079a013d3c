//! File versions, and atomic commits of output files and directories.
//!
//! An [`OutputCommitter`] records what is at the output path when a job is planned. The job writes
//! into a [`StagedOutput`], a private directory on the same file system, and the commit renames the
//! result into place only if the path is still in the recorded state.
//!
//! ```
//! use parqtune_io::{OutputCommitter, OutputKind, OutputOptions};
//!
//! let directory = tempfile::tempdir()?;
//! let path = directory.path().join("rows.csv");
//! let committer = OutputCommitter::plan(&path, &OutputOptions::new(OutputKind::File))?;
//!
//! // Another process creates the file first, so the commit fails and that file survives.
//! std::fs::write(&path, "theirs")?;
//! assert!(committer.write_bytes(b"ours").is_err());
//! assert_eq!(std::fs::read(&path)?, b"theirs");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! A [`FileVersion`] detects that a file was replaced or modified. A program can have the version of
//! every input recorded in the [`input_log`], and can remove all staged outputs when it receives a
//! signal with [`cleanup::remove_private_directories`].

pub mod cleanup;
mod commit;
mod error;
pub mod input_log;
mod version;

pub use cleanup::PrivateDirectory;
pub use commit::{
    OutputCommitter, OutputKind, OutputOptions, SUMMARY_FILE_NAME, StagedOutput,
    UNFINISHED_EXTENSION, write_atomically,
};
pub use error::{CommitError, CommitWarning};
pub use version::{FileChange, FileVersion, is_dangling_symlink_error, is_same_file};
