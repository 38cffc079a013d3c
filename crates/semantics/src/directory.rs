//! Values that are held in directory names.
//!
//! A Hive directory is `key=value`. Any other directory below a listed one may be a value too, as in
//! pyarrow's default partitioning, so files of different directories are never merged.

use std::ffi::OsStr;
use std::path::{Component, Path, PathBuf};

use indexmap::IndexMap;
use parqtune_dataset::Found;

fn is_hive_directory(name: &OsStr) -> bool {
    let separator = name.as_encoded_bytes().iter().position(|&byte| byte == b'=');
    separator.is_some_and(|index| index > 0)
}

/// Returns the names of the directories that `file` is in, without those that a `..` leaves.
fn parent_names(file: &Path) -> impl Iterator<Item = &OsStr> {
    let mut names = Vec::new();
    for component in file.parent().into_iter().flat_map(Path::components) {
        match component {
            Component::Normal(name) => names.push(name),
            Component::ParentDir => names.truncate(names.len().saturating_sub(1)),
            _ => {}
        }
    }
    names.into_iter()
}

/// Returns the directories between the listed path and `file` that are not `key=value`.
pub fn unkeyed_directories(file: &Found) -> PathBuf {
    parent_names(&file.relative).filter(|name| !is_hive_directory(name)).collect()
}

/// Returns the Hive directories of the listed path itself, which a scan also reads as columns.
fn listed_hive_directories(file: &Found) -> Vec<&OsStr> {
    let mut names: Vec<_> = parent_names(&file.path).collect();
    names.truncate(names.len().saturating_sub(parent_names(&file.relative).count()));
    names.retain(|name| is_hive_directory(name));
    names
}

/// Groups `files` by the directory, relative to `output`, that keeps every value in their paths.
/// Groups are in order of first appearance.
///
/// A Hive directory of the listed paths is left out if all files are in it and `output` is too.
pub fn group_by_output_directory<'a>(
    files: &'a [Found],
    output: &Path,
) -> Vec<(PathBuf, Vec<&'a Found>)> {
    let listed: Vec<_> = files.iter().map(listed_hive_directories).collect();
    let mut implied = listed.first().cloned().unwrap_or_default();
    implied.retain(|name| {
        output.iter().any(|part| part == *name) && listed.iter().all(|names| names.contains(name))
    });
    let mut groups = IndexMap::<PathBuf, Vec<_>>::new();
    for (file, names) in files.iter().zip(listed) {
        let above = names.into_iter().filter(|name| !implied.contains(name));
        groups.entry(above.chain(parent_names(&file.relative)).collect()).or_default().push(file);
    }
    groups.into_iter().collect()
}
