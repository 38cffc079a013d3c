//! An open Parquet file.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow_schema::SchemaRef;

use crate::{FileError, Footer, Problem, ReadOptions, Reads, Source};

/// An open Parquet file with its footer. Clones share both.
#[derive(Clone, Debug)]
pub struct ParquetFile {
    path: PathBuf,
    source: Source,
    footer: Arc<Footer>,
}

impl ParquetFile {
    /// Opens `path` and reads its footer.
    ///
    /// # Errors
    ///
    /// If it cannot be read, is not Parquet, or has an encrypted or damaged footer.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, FileError> {
        Self::open_counted(path, &Reads::default())
    }

    /// Like [`open`](Self::open), and counts all reads of the file in `reads`.
    ///
    /// # Errors
    ///
    /// As [`open`](Self::open).
    pub fn open_counted(path: impl AsRef<Path>, reads: &Reads) -> Result<Self, FileError> {
        Self::open_with(path, reads, ReadOptions::default())
    }

    /// Like [`open_counted`](Self::open_counted), with `options`.
    ///
    /// # Errors
    ///
    /// As [`open`](Self::open).
    pub fn open_with(
        path: impl AsRef<Path>,
        reads: &Reads,
        options: ReadOptions,
    ) -> Result<Self, FileError> {
        let path = path.as_ref();
        let source = Source::open(path, reads).map_err(|problem| problem.at(path))?;
        let source = source.with_ignored_checksums(options.ignore_checksums);
        let footer = Footer::read(&source).map_err(|problem| problem.at(path))?;
        let footer = footer.with_options(options);
        Ok(Self { path: path.to_owned(), source, footer: Arc::new(footer) })
    }

    /// Opens `path` again, with the footer that was read from it before.
    ///
    /// # Errors
    ///
    /// If it cannot be opened, or has changed since.
    pub fn reopen(path: &Path, footer: &Arc<Footer>, reads: &Reads) -> Result<Self, FileError> {
        let source = match footer.version {
            Some(version) => Source::reopen(path, version, reads),
            None => Source::open(path, reads),
        };
        let source = source.map_err(|problem| problem.at(path))?;
        let source = source.with_ignored_checksums(footer.options().ignore_checksums);
        Ok(Self { path: path.to_owned(), source, footer: Arc::clone(footer) })
    }

    /// The same file for a caller that will read every page index: they are fetched in one request
    /// if they lie together, as writers put them.
    pub fn with_page_indexes(&self) -> Self {
        let held = crate::page_index::region(self.footer.metadata())
            .and_then(|region| self.source.holding(region).ok());
        held.map_or_else(|| self.clone(), |source| Self { source, ..self.clone() })
    }

    /// Where the file is.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The file's bytes.
    pub fn source(&self) -> &Source {
        &self.source
    }

    /// What the footer says.
    pub fn footer(&self) -> &Arc<Footer> {
        &self.footer
    }

    /// The file's columns as Arrow sees them.
    pub fn schema(&self) -> &SchemaRef {
        self.footer.schema()
    }

    /// Names this file in an error.
    pub fn error(&self, problem: impl Into<Problem>) -> FileError {
        problem.into().at(&self.path)
    }
}
