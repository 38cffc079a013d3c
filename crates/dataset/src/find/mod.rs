//! Lists the Parquet files that paths, directories and globs name.
//!
//! The unit of a listing is the directory entry, not the inode: a file that is linked under two names
//! is listed twice, as pyarrow, DuckDB and Polars list it. One entry that is reached by two paths is
//! listed once, unless the paths give it different Hive partition values.

mod hive;
mod names;
mod pattern;
mod table_format;
mod walk;

use std::collections::HashMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

pub use self::hive::partition_of;
pub use self::names::{has_parquet_extension, is_meant_as_parquet, starts_as_parquet};
use self::pattern::PathPattern;
use self::table_format::TableFormatCheck;
pub use self::table_format::{refuse_output_in_table, refuse_table_formats};
use self::walk::{Walk, WalkedFile};
use crate::{FileError, Problem};

/// A listed file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Found {
    /// The path of the file.
    pub path: PathBuf,
    /// Its path relative to the listed directory, or to the literal prefix of the glob.
    pub relative: PathBuf,
}

impl Found {
    /// Returns the Hive partition keys and values of the file, as [`partition_of`] does.
    pub fn partition(&self) -> Vec<(String, Option<String>)> {
        partition_of(&self.path)
    }
}

/// The Parquet files of some inputs, and the directories that were searched for them.
#[derive(Debug)]
pub struct Listing {
    files: Vec<Found>,
    /// Each input that is a directory or a glob, and its walk.
    walks: Vec<(PathBuf, Walk)>,
}

/// The directory of a listed file.
enum Parent {
    /// The file was named directly.
    Unresolved,
    Walked {
        walk_index: usize,
        directory_index: usize,
    },
}

impl Listing {
    /// Lists `paths` in the order given. A path that exists is never interpreted as a glob.
    ///
    /// # Errors
    ///
    /// If a path leads to no Parquet file, a directory cannot be read, a symlink that is named like
    /// data is dangling, or a directory or glob includes files of a table format with a log.
    pub fn try_new(paths: &[impl AsRef<Path>]) -> Result<Self, FileError> {
        let mut listing = Self { files: Vec::new(), walks: Vec::new() };
        let mut parents = Vec::new();
        let mut table_check = TableFormatCheck::default();
        for path in paths.iter().map(AsRef::as_ref) {
            let pattern = match path.metadata() {
                Ok(metadata) if metadata.is_dir() => PathPattern::from_directory(path),
                Ok(_) => {
                    let relative = path.file_name().unwrap_or_default().into();
                    listing.files.push(Found { path: path.to_owned(), relative });
                    parents.push(Parent::Unresolved);
                    continue;
                }
                Err(error) => {
                    PathPattern::parse(path).ok_or_else(|| Problem::Io(error).at(path))?
                }
            };
            let (walk, mut files) = Walk::run(pattern)?;
            files.retain(|file| is_meant_as_parquet(&file.path));
            table_check.check_walk(&walk, &files)?;
            if files.is_empty() {
                return Err(Problem::Refused("no Parquet file is there".into()).at(path));
            }
            for WalkedFile { path, directory_index } in files {
                let relative = path.strip_prefix(walk.base()).unwrap_or(&path).into();
                listing.files.push(Found { path, relative });
                parents.push(Parent::Walked { walk_index: listing.walks.len(), directory_index });
            }
            listing.walks.push((path.to_owned(), walk));
        }
        if paths.len() > 1 || listing.walks.iter().any(|(_, walk)| walk.has_directory_symlink) {
            listing.remove_duplicate_entries(&parents);
        }
        Ok(listing)
    }

    /// Returns the files.
    pub fn files(&self) -> &[Found] {
        &self.files
    }

    /// Checks that listing the same inputs again would not include a new Parquet file at `path`, whose
    /// parent is canonical.
    ///
    /// # Errors
    ///
    /// Names the input directory or glob that would include the file.
    pub fn check_file_excluded(&self, path: &Path) -> Result<(), Problem> {
        let directory = path.parent().unwrap_or(path);
        self.check_directory_excluded(directory, &[path.file_name().unwrap_or_default()])
    }

    /// Like [`check_file_excluded`](Self::check_file_excluded), for the files `relative_paths` within
    /// `output_directory`, which need not exist.
    ///
    /// # Errors
    ///
    /// Names the input directory or glob that would include one of the files.
    pub fn check_directory_excluded(
        &self,
        output_directory: &Path,
        relative_paths: &[impl AsRef<Path>],
    ) -> Result<(), Problem> {
        for (input, walk) in &self.walks {
            if walk.would_list(output_directory, relative_paths) {
                return Err(Problem::Refused(format!(
                    "the output is inside the input {}, so the next read of that input would include it; name an output outside it",
                    input.display()
                )));
            }
        }
        Ok(())
    }

    /// Keeps one path to each directory entry for each distinct set of partition values.
    fn remove_duplicate_entries(&mut self, parents: &[Parent]) {
        // Resolving a path takes a system call for each component, so each parent is resolved once.
        let mut canonical_parents = HashMap::<OsString, PathBuf>::new();
        let mut kept_indices = HashMap::<OsString, Vec<usize>>::new();
        let mut kept = Vec::<Found>::new();
        for (file, parent) in std::mem::take(&mut self.files).into_iter().zip(parents) {
            let canonical_parent = match *parent {
                Parent::Walked { walk_index, directory_index } => {
                    &self.walks[walk_index].1.directories[directory_index].canonical_path
                }
                Parent::Unresolved => {
                    let parent = file.path.parent().unwrap_or(&file.path);
                    &*canonical_parents.entry(parent.into()).or_insert_with(|| {
                        Path::new(".").join(parent).canonicalize().unwrap_or(parent.into())
                    })
                }
            };
            let entry_path = canonical_parent.join(file.path.file_name().unwrap_or_default());
            let indices = kept_indices.entry(entry_path.into_os_string()).or_default();
            if indices.iter().any(|&index| hive::has_all_values(&kept[index].path, &file.path)) {
                continue;
            }
            if let Some(&index) =
                indices.iter().find(|&&index| hive::has_all_values(&file.path, &kept[index].path))
            {
                // Of `current -> day=3` and `day=3`, the path with the partition value is kept.
                kept[index] = file;
            } else {
                indices.push(kept.len());
                kept.push(file);
            }
        }
        self.files = kept;
    }
}

/// Returns the files of [`Listing::try_new`].
///
/// # Errors
///
/// As [`Listing::try_new`].
pub fn find(paths: &[impl AsRef<Path>]) -> Result<Vec<Found>, FileError> {
    Ok(Listing::try_new(paths)?.files)
}

/// Returns the files of any format at or below `path`, except hidden ones, in natural order.
///
/// # Errors
///
/// If a directory cannot be read, or a symlink that is named like data is dangling.
pub fn files_under(path: &Path) -> Result<Vec<PathBuf>, FileError> {
    if path.is_file() {
        return Ok(vec![path.to_owned()]);
    }
    let (_, files) = Walk::run(PathPattern::from_directory(path))?;
    Ok(files.into_iter().map(|file| file.path).collect())
}
