//! Errors and warnings of a commit.

use std::path::{Path, PathBuf};
use std::{fmt, io};

/// Why an output was not written. `path` is the output path as the caller gave it.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each message documents its variant")]
pub enum CommitError {
    #[error("cannot write {}: {source}", path.display())]
    Io { path: PathBuf, source: io::Error },
    #[error("{} exists", path.display())]
    AlreadyExists { path: PathBuf },
    #[error("cannot write {}: it is the input {}; name another output", path.display(), input.display())]
    IsInput { path: PathBuf, input: PathBuf },
    #[error("cannot write {}: {reason}", path.display())]
    InvalidTarget { path: PathBuf, reason: String },
    #[error(
        "{} changed while the output was being written; it was left as it is, and the output was discarded",
        path.display()
    )]
    Conflict { path: PathBuf },
    #[error(
        "{} changed while the output was being written, and restoring it failed: {source}; that version is at {}",
        path.display(),
        displaced_path.display()
    )]
    RestoreFailed { path: PathBuf, displaced_path: PathBuf, source: io::Error },
    #[error("{source}; these sidecar files had already been removed: {removed:?}")]
    SidecarsRemoved { removed: Vec<PathBuf>, source: Box<CommitError> },
}

impl CommitError {
    pub(crate) fn from_io(path: &Path, source: io::Error) -> Self {
        Self::Io { path: path.to_owned(), source }
    }

    pub(crate) fn invalid_target(path: &Path, reason: impl Into<String>) -> Self {
        Self::InvalidTarget { path: path.to_owned(), reason: reason.into() }
    }
}

/// A side effect of a successful commit that the user should be told.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each variant documents its fields")]
pub enum CommitWarning {
    /// The checksum or summary file `path` described the previous contents, and was removed.
    SidecarRemoved { path: PathBuf },
    /// The process may not give the new file to the previous owner `uid`.
    OwnerChanged { uid: u32 },
    /// The process may not give the new file to the previous group `gid`, so permissions were reduced.
    GroupChanged { gid: u32 },
    /// The extended attribute `name`, which does not control access, could not be copied.
    AttributeDropped { name: String },
    /// The replaced file has `link_count` other names, which keep the previous contents.
    HardLinksDetached { link_count: u64 },
    /// The output has its name, but `fsync` of its directory failed with `reason`.
    DirectoryNotSynced { reason: String },
}

impl fmt::Display for CommitWarning {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::SidecarRemoved { path } => write!(
                formatter,
                "removed {}, which described the previous contents of the output",
                path.display()
            ),
            Self::OwnerChanged { uid } => write!(
                formatter,
                "the output belongs to the current user, who may not give it to its previous owner (uid {uid})"
            ),
            Self::GroupChanged { gid } => write!(
                formatter,
                "the output cannot keep its group (gid {gid}), so its group and others have only the permissions that both had"
            ),
            Self::AttributeDropped { name } => {
                write!(formatter, "the extended attribute {name} could not be copied to the output")
            }
            Self::HardLinksDetached { link_count } => write!(
                formatter,
                "other hard links to the replaced file ({link_count}) keep its previous contents"
            ),
            Self::DirectoryNotSynced { reason } => {
                write!(formatter, "the output's directory could not be synced: {reason}")
            }
        }
    }
}
