//! Walks the directories that a pattern can match, following symlinks.

use std::ffi::{OsStr, OsString};
use std::io;
use std::path::{Path, PathBuf};

use super::hive::split_partition_name;
use super::names::{build_natural_key, has_parquet_extension, is_named_as_data};
use super::pattern::{MatchState, PathPattern};
use crate::{FileError, Problem};

#[derive(Debug)]
pub(super) struct WalkedDirectory {
    /// The path through the pattern's base, which may contain symlinks.
    pub path: PathBuf,
    pub canonical_path: PathBuf,
    parent_index: Option<usize>,
    state: MatchState,
}

pub(super) struct WalkedFile {
    pub path: PathBuf,
    /// An index into [`Walk::directories`].
    pub directory_index: usize,
}

/// The directories that were searched for a pattern. The first is its base.
#[derive(Debug)]
pub(super) struct Walk {
    pattern: PathPattern,
    pub directories: Vec<WalkedDirectory>,
    /// Whether a directory may have been reached by two paths.
    pub has_directory_symlink: bool,
}

/// Returns `path`, or `.` for the empty path.
pub(super) fn or_working_directory(path: &Path) -> &Path {
    if path.as_os_str().is_empty() { Path::new(".") } else { path }
}

impl Walk {
    /// Returns the walk and its matching files, in natural order.
    pub fn run(pattern: PathPattern) -> Result<(Self, Vec<WalkedFile>), FileError> {
        let base = or_working_directory(&pattern.base);
        let root = WalkedDirectory {
            path: pattern.base.clone(),
            canonical_path: base.canonicalize().map_err(|error| Problem::Io(error).at(base))?,
            parent_index: None,
            state: pattern.initial_state(),
        };
        let mut walk = Self { pattern, directories: vec![root], has_directory_symlink: false };
        let mut files = Vec::new();
        let mut directory_index = 0;
        while directory_index < walk.directories.len() {
            walk.read_directory(directory_index, &mut files)?;
            directory_index += 1;
        }
        files.sort_by_cached_key(|file| build_natural_key(&file.path));
        Ok((walk, files))
    }

    pub fn base(&self) -> &Path {
        &self.pattern.base
    }

    fn read_directory(
        &mut self,
        directory_index: usize,
        files: &mut Vec<WalkedFile>,
    ) -> Result<(), FileError> {
        let directory = self.directories[directory_index].path.clone();
        let state = self.directories[directory_index].state.clone();
        let to_file_error = |error| Problem::Io(error).at(or_working_directory(&directory));
        for entry in or_working_directory(&directory).read_dir().map_err(to_file_error)? {
            let entry = entry.map_err(to_file_error)?;
            let name = entry.file_name();
            let path = directory.join(&name);
            let mut file_type = entry.file_type().map_err(|error| Problem::Io(error).at(&path))?;
            let is_symlink = file_type.is_symlink();
            if is_symlink {
                match path.metadata() {
                    Ok(metadata) => file_type = metadata.file_type(),
                    Err(error) => {
                        self.check_broken_symlink(&state, &name, &path, error)?;
                        continue;
                    }
                }
            }
            if file_type.is_dir() {
                self.add_directory(directory_index, name, path, is_symlink)?;
            } else if self.pattern.matches_file(&state, &name)
                // A FIFO or device with a Parquet name is listed, so that opening it is an error.
                && (file_type.is_file() || has_parquet_extension(&path))
            {
                files.push(WalkedFile { path, directory_index });
            }
        }
        Ok(())
    }

    /// Fails if skipping the symlink `path`, which does not resolve, could drop rows.
    fn check_broken_symlink(
        &self,
        state: &MatchState,
        name: &OsStr,
        path: &Path,
        error: io::Error,
    ) -> Result<(), FileError> {
        let matches_file = self.pattern.matches_file(state, name);
        let matches_directory = self.pattern.enter_directory(state, name).is_some();
        let may_hold_rows = if parqtune_io::is_dangling_symlink_error(&error) {
            (matches_file && is_named_as_data(path))
                || (matches_directory && split_partition_name(name).is_some())
        } else {
            matches_file || matches_directory
        };
        if !may_hold_rows {
            return Ok(());
        }
        let target = path.read_link().unwrap_or_default();
        let message = format!("cannot follow the symlink to {}: {error}", target.display());
        Err(Problem::Io(io::Error::new(error.kind(), message)).at(path))
    }

    fn add_directory(
        &mut self,
        parent_index: usize,
        name: OsString,
        path: PathBuf,
        is_symlink: bool,
    ) -> Result<(), FileError> {
        let parent = &self.directories[parent_index];
        let Some(state) = self.pattern.enter_directory(&parent.state, &name) else { return Ok(()) };
        let canonical_path = if is_symlink {
            path.canonicalize().map_err(|error| Problem::Io(error).at(&path))?
        } else {
            parent.canonical_path.join(name)
        };
        self.has_directory_symlink |= is_symlink;
        if self.has_directory_symlink && self.pattern.is_recursive(&state) {
            let is_repeated = self.list_ancestors(parent_index).any(|ancestor| {
                ancestor.canonical_path == canonical_path
                    && self.pattern.is_recursive(&ancestor.state)
            });
            if is_repeated {
                // A symlink to a directory that is being walked adds no file. One to a directory
                // above that would add its siblings, which the input does not name.
                let mut above_parent = self.list_ancestors(parent_index).skip(1);
                if is_symlink
                    || above_parent.any(|ancestor| ancestor.canonical_path == parent.canonical_path)
                {
                    return Ok(());
                }
                let reason =
                    "a symlink on this path leads to a directory that contains the symlink";
                return Err(Problem::Refused(reason.into()).at(path));
            }
        }
        let parent_index = Some(parent_index);
        self.directories.push(WalkedDirectory { path, canonical_path, parent_index, state });
        Ok(())
    }

    /// Returns the directory `index`, and then each one through which the walk reached it.
    fn list_ancestors(&self, index: usize) -> impl Iterator<Item = &WalkedDirectory> {
        std::iter::successors(Some(&self.directories[index]), |directory| {
            Some(&self.directories[directory.parent_index?])
        })
    }

    /// Returns whether the pattern would match one of `relative_paths` in `canonical_directory`.
    pub fn would_list(
        &self,
        canonical_directory: &Path,
        relative_paths: &[impl AsRef<Path>],
    ) -> bool {
        self.directories.iter().any(|directory| {
            canonical_directory.strip_prefix(&directory.canonical_path).is_ok_and(|prefix| {
                let mut paths = relative_paths.iter().map(|path| prefix.join(path));
                paths.any(|path| self.pattern.matches_path(&directory.state, &path))
            })
        })
    }
}
