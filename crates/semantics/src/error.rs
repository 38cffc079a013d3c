//! Why files cannot become one table without changing what readers see.

use std::path::{Path, PathBuf};

use parqtune_dataset::FileError;

/// Why files cannot become one table without changing what readers see.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum SemanticsError {
    /// A file cannot be read, or holds something that cannot be preserved.
    #[error(transparent)]
    File(#[from] FileError),
    /// Two files disagree.
    #[error(transparent)]
    Conflict(#[from] Box<Conflict>),
}

/// A property on which two files disagree.
#[derive(Debug, thiserror::Error)]
#[error("{subject} differs between {} and {}: {detail}", paths[0].display(), paths[1].display())]
pub struct Conflict {
    /// The property, such as `the metadata key "job"`.
    pub subject: String,
    /// The two files.
    pub paths: [PathBuf; 2],
    /// What each file declares.
    pub detail: String,
    /// The metadata key that differs, if no reader is known to derive values or types from it.
    pub unrecognized_key: Option<String>,
}

impl Conflict {
    pub(crate) fn new(subject: String, paths: [&Path; 2], detail: String) -> Box<Self> {
        Box::new(Self { subject, paths: paths.map(Path::to_owned), detail, unrecognized_key: None })
    }

    /// A conflict between two values of `subject`, in the order of `paths`.
    pub(crate) fn between_values(
        subject: String,
        paths: [&Path; 2],
        [first, second]: [String; 2],
    ) -> Box<Self> {
        Self::new(subject, paths, format!("{first} in the first, and {second} in the second"))
    }
}
