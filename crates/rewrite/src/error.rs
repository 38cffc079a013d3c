//! Why a rewrite stopped.

use std::io;
use std::path::{Path, PathBuf};

use parqtune_dataset::FileError;
use parqtune_io::CommitError;
use parqtune_prune::PruneError;

/// Why a rewrite stopped. The inputs are untouched, and there is no output.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each message says what it is")]
pub enum RewriteError {
    #[error(transparent)]
    Input(#[from] FileError),
    #[error(transparent)]
    Column(#[from] PruneError),
    #[error("cannot write {}: {source}", path.display())]
    Output { path: PathBuf, source: io::Error },
    #[error("{0}")]
    Commit(#[from] CommitError),
    #[error("{0}")]
    Refused(String),
    #[error("the output failed its check, and was discarded: {0}")]
    Unverified(String),
    #[error("interrupted; nothing was written")]
    Interrupted,
}

/// Names the file or directory `path` in a write error.
pub(crate) fn writing(path: &Path) -> impl Fn(io::Error) -> RewriteError {
    move |source| RewriteError::Output { path: path.to_owned(), source }
}

/// Returns a [`RewriteError::Refused`] with a formatted reason.
macro_rules! refuse {
    ($($reason:tt)*) => {
        return Err($crate::RewriteError::Refused(format!($($reason)*)))
    };
}
pub(crate) use refuse;
