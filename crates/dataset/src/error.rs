//! What can be wrong with a file.

use std::io;
use std::path::{Path, PathBuf};

use arrow_schema::ArrowError;
use parquet::errors::ParquetError;

/// A problem, and the file that has it.
#[derive(Debug, thiserror::Error)]
#[error("{}: {problem}", path.display())]
pub struct FileError {
    /// The file.
    pub path: PathBuf,
    /// What is wrong with it.
    pub problem: Problem,
}

/// What is wrong with a file.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each message says what it is")]
pub enum Problem {
    #[error("{0}")]
    Io(#[from] io::Error),
    #[error("not a Parquet file, or one that is cut short: it does not end in PAR1")]
    NotParquet,
    #[error("{0} encrypted, which is not supported; decrypt the file first")]
    Encrypted(String),
    #[error("the file is damaged: {0}")]
    Damaged(String),
    #[error("{what} is beyond the limit of {limit}")]
    TooLarge { what: String, limit: String },
    #[error("{0}")]
    Refused(String),
}

impl Problem {
    /// Names the file.
    pub fn at(self, path: impl AsRef<Path>) -> FileError {
        FileError { path: path.as_ref().to_owned(), problem: self }
    }
}

impl From<ParquetError> for Problem {
    fn from(error: ParquetError) -> Self {
        match error {
            ParquetError::General(reason) | ParquetError::EOF(reason) => Self::Damaged(reason),
            ParquetError::NYI(what) => Self::Refused(format!("not supported: {what}")),
            ParquetError::External(inner) => match inner.downcast::<io::Error>() {
                Ok(io) if io.raw_os_error().is_some() => Self::Io(*io),
                Ok(other) => Self::Damaged(other.to_string()),
                Err(other) => Self::Damaged(other.to_string()),
            },
            other => Self::Damaged(other.to_string()),
        }
    }
}

impl From<ArrowError> for Problem {
    fn from(error: ArrowError) -> Self {
        Self::Damaged(error.to_string())
    }
}

/// For the `parquet` crate's readers, when they read through ours.
impl From<Problem> for ParquetError {
    fn from(problem: Problem) -> Self {
        match problem {
            Problem::Io(error) => error.into(),
            Problem::Damaged(reason) => Self::General(reason),
            other => Self::General(other.to_string()),
        }
    }
}
