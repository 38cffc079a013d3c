//! Why a scan cannot run.

use std::path::PathBuf;

use parqtune_dataset::FileError;
use parqtune_prune::PruneError;
use parqtune_semantics::SemanticsError;

/// Why a scan cannot start or go on.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each message says what its fields are")]
pub enum ScanError {
    #[error(transparent)]
    File(#[from] FileError),
    #[error(transparent)]
    Predicate(#[from] PruneError),
    #[error("column {column} is {} in {}, but {} in {}", .types[0], .files[0].display(), .types[1], .files[1].display())]
    Conflict { column: String, types: Box<[String; 2]>, files: Box<[PathBuf; 2]> },
    #[error(transparent)]
    Categories(#[from] SemanticsError),
    #[error("no file was named")]
    NoFiles,
}
