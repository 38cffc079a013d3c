//! Detects table formats whose log or catalog decides which files and rows are current.
//!
//! Reading their directories as plain Parquet returns deleted, superseded or uncommitted rows, and
//! writing into them bypasses the log.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::path::{Component, Path, PathBuf};

use super::walk::{Walk, WalkedFile, or_working_directory};
use crate::{FileError, Problem};

/// Hive pads a write id to this many digits. A date such as `base_20240101` has more.
const HIVE_WRITE_ID_DIGITS: usize = 7;
const UUID_LENGTH: usize = 36;

const HIVE_ACID: &str = "a Hive ACID table";
const DUCKLAKE: &str = "a DuckLake table";

/// A table, and the directory at which it was recognised.
struct DetectedTable {
    description: &'static str,
    directory: PathBuf,
}

impl DetectedTable {
    fn into_read_error(self) -> FileError {
        let reason = format!(
            "this is {}. Its log is not read, and its files may include deleted or uncommitted rows: name one file, or use an engine that knows the format",
            self.description
        );
        Problem::Refused(reason).at(self.directory)
    }

    fn into_write_error(self) -> FileError {
        let reason = format!(
            "this is {}, whose log would not record the output; name an output outside it",
            self.description
        );
        Problem::Refused(reason).at(self.directory)
    }
}

fn is_number(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

/// Matches `base_N`, `delta_N_N` and `delete_delta_N_N`, with any statement or visibility suffix.
fn is_hive_acid_name(name: &str) -> bool {
    let (ids, write_id_count) = if let Some(ids) = name.strip_prefix("base_") {
        (ids, 1)
    } else if let Some(ids) = name.trim_start_matches("delete_").strip_prefix("delta_") {
        (ids, 2)
    } else {
        return false;
    };
    let is_write_id = |id: &str| id.len() == HIVE_WRITE_ID_DIGITS && is_number(id);
    let mut ids = ids.split('_');
    (0..write_id_count).all(|_| ids.next().is_some_and(is_write_id))
        && ids.all(|suffix| is_number(suffix.trim_start_matches('v')))
}

/// Recognises a table by the name of one of its directories.
fn detect_by_directory_name(name: &OsStr) -> Option<&'static str> {
    let name = name.to_str()?;
    if is_hive_acid_name(name) {
        Some(HIVE_ACID)
    } else if name.ends_with(".ducklake.files") {
        Some(DUCKLAKE)
    } else {
        None
    }
}

/// Recognises `ducklake-UUID*.parquet`. DuckLake's catalog is a database, which may be anywhere.
fn detect_by_file_name(name: &OsStr) -> Option<&'static str> {
    let (uuid, suffix) =
        name.as_encoded_bytes().strip_prefix(b"ducklake-")?.split_at_checked(UUID_LENGTH)?;
    let is_uuid = uuid.iter().all(|&byte| byte.is_ascii_hexdigit() || byte == b'-');
    (is_uuid && suffix.ends_with(b".parquet")).then_some(DUCKLAKE)
}

fn has_entry(directory: &Path, is_match: impl Fn(&str) -> bool) -> bool {
    let mut entries = directory.read_dir().into_iter().flatten().flatten();
    entries.any(|entry| entry.file_name().to_str().is_some_and(&is_match))
}

fn is_iceberg_metadata_name(name: &str) -> bool {
    name.ends_with(".metadata.json")
        || name.ends_with(".metadata.json.gz")
        || name == "version-hint.text"
        || (name.starts_with("snap-") && name.ends_with(".avro"))
}

/// Recognises the root of a table by its log directory.
fn detect_by_log(directory: &Path) -> Option<&'static str> {
    const LOG_DIRECTORIES: [(&str, &str); 3] = [
        ("_delta_log", "a Delta table"),
        (".hoodie", "a Hudi table"),
        ("_spark_metadata", "a Spark streaming sink"),
    ];
    for (name, description) in LOG_DIRECTORIES {
        if directory.join(name).is_dir() {
            return Some(description);
        }
    }
    if has_entry(&directory.join("metadata"), is_iceberg_metadata_name) {
        return Some("an Iceberg table");
    }
    let is_snapshot = |name: &str| name.strip_prefix("snapshot-").is_some_and(is_number);
    if has_entry(&directory.join("snapshot"), is_snapshot)
        && ["schema", "manifest"].iter().any(|name| directory.join(name).is_dir())
    {
        return Some("a Paimon table");
    }
    None
}

/// Looks for tables at and above directories, and probes each directory once.
#[derive(Default)]
pub(super) struct TableFormatCheck {
    checked_directories: HashSet<PathBuf>,
}

impl TableFormatCheck {
    /// Checks the absolute path `directory` and its lexical ancestors.
    fn check_ancestors(&mut self, directory: &Path) -> Result<(), DetectedTable> {
        for ancestor in directory.ancestors() {
            // What precedes `..` is not above `directory`.
            if ancestor.components().next_back() == Some(Component::ParentDir)
                || !self.checked_directories.insert(ancestor.to_owned())
            {
                break;
            }
            let by_name = ancestor.file_name().and_then(detect_by_directory_name);
            if let Some(description) = by_name.or_else(|| detect_by_log(ancestor)) {
                return Err(DetectedTable { description, directory: ancestor.to_owned() });
            }
        }
        Ok(())
    }

    /// Checks both paths of a directory, since a symlink may lead into a table or out of one.
    fn check_directory(&mut self, path: &Path, canonical_path: &Path) -> Result<(), DetectedTable> {
        self.check_ancestors(canonical_path)?;
        match std::path::absolute(or_working_directory(path)) {
            Ok(absolute_path) => self.check_ancestors(&absolute_path),
            Err(_) => Ok(()),
        }
    }

    /// Fails if the base of `walk` or any of `files` is in a table.
    pub fn check_walk(&mut self, walk: &Walk, files: &[WalkedFile]) -> Result<(), FileError> {
        let mut has_files = vec![false; walk.directories.len()];
        has_files[0] = true;
        for file in files {
            has_files[file.directory_index] = true;
            if let Some(description) = file.path.file_name().and_then(detect_by_file_name) {
                let directory = walk.directories[file.directory_index].canonical_path.clone();
                return Err(DetectedTable { description, directory }.into_read_error());
            }
        }
        for (directory, has_files) in walk.directories.iter().zip(has_files) {
            if has_files {
                self.check_directory(&directory.path, &directory.canonical_path)
                    .map_err(DetectedTable::into_read_error)?;
            }
        }
        Ok(())
    }
}

/// Checks `path`, which need not exist, and its ancestors.
fn check_path(path: &Path) -> Result<(), DetectedTable> {
    let mut ancestors = path.ancestors().map(or_working_directory);
    let canonical_path = ancestors.find_map(|ancestor| ancestor.canonicalize().ok());
    TableFormatCheck::default().check_directory(path, canonical_path.as_deref().unwrap_or(path))
}

/// Fails if `path` is in a Delta, Iceberg, Hudi, Paimon, Hive ACID or DuckLake table, or in a Spark
/// streaming sink.
///
/// # Errors
///
/// Names the table's format and directory.
pub fn refuse_table_formats(path: &Path) -> Result<(), FileError> {
    if let Some(description) = path.file_name().and_then(detect_by_file_name) {
        return Err(DetectedTable { description, directory: path.to_owned() }.into_read_error());
    }
    check_path(path).map_err(DetectedTable::into_read_error)
}

/// Fails if `output` would be an entry of one of the tables that [`refuse_table_formats`] lists.
///
/// # Errors
///
/// Names the table's format and directory.
pub fn refuse_output_in_table(output: &Path) -> Result<(), FileError> {
    let directory = or_working_directory(output.parent().unwrap_or(output));
    check_path(directory).map_err(DetectedTable::into_write_error)?;
    // Hive ACID and DuckLake tables have no log directory, so only their entries identify them.
    for entry in directory.read_dir().into_iter().flatten().flatten() {
        let name = entry.file_name();
        let by_directory = name.to_str().is_some_and(is_hive_acid_name).then_some(HIVE_ACID);
        if let Some(description) = by_directory.or_else(|| detect_by_file_name(&name)) {
            let table = DetectedTable { description, directory: directory.to_owned() };
            return Err(table.into_write_error());
        }
    }
    Ok(())
}
