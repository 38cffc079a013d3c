//! Finds and removes the files that describe the bytes at an output path.
//!
//! Hadoop's local file system checks `NAME` against `.NAME.crc`. A Parquet summary file, `_metadata`,
//! holds the offsets and statistics of data files in its directory and below. `_common_metadata`
//! holds only a schema, and stays.

use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::target::{Target, TargetState};

/// The name of a Parquet summary file.
pub const SUMMARY_FILE_NAME: &str = "_metadata";

const PARQUET_MAGIC: &[u8] = b"PAR1";

/// The Thrift compact header of a binary field whose id is one above the previous id, as
/// `ColumnChunk.file_path` (field 1) is.
const FILE_PATH_FIELD_HEADER: u8 = 0x18;

fn get_checksum_path(path: &Path) -> PathBuf {
    let mut name = OsString::from(".");
    name.push(path.file_name().unwrap_or_default());
    name.push(".crc");
    path.with_file_name(name)
}

fn describe_failure(action: &str, path: &Path, error: &io::Error) -> io::Error {
    io::Error::new(error.kind(), format!("cannot {action} the sidecar {}: {error}", path.display()))
}

/// Returns the sidecars that describe the target. A checksum file precedes the file that it covers.
pub(super) fn find_stale_sidecars(target: &Target) -> io::Result<Vec<PathBuf>> {
    let mut sidecars = Vec::new();
    if matches!(target.state, TargetState::Stream(_)) {
        return Ok(sidecars);
    }
    let mut add_if_present = |path: PathBuf| {
        if path.is_file() && !sidecars.contains(&path) {
            sidecars.push(path);
        }
    };
    // A dataset may reach the target through a symlinked directory, which only the given path shows.
    let given_path = std::path::absolute(&target.path)?;
    let mut paths = Vec::from_iter(target.aliases());
    if !paths.contains(&&*given_path) {
        paths.push(&given_path);
    }
    for path in target.aliases() {
        add_if_present(get_checksum_path(path));
    }
    for path in paths {
        for directory in path.ancestors().skip(1) {
            let summary_path = directory.join(SUMMARY_FILE_NAME);
            if summary_path.is_file() && is_described_by(&summary_path, path, target)? {
                let summary_path = directory.canonicalize()?.join(SUMMARY_FILE_NAME);
                add_if_present(get_checksum_path(&summary_path));
                add_if_present(summary_path);
            }
        }
    }
    Ok(sidecars)
}

/// Returns whether the summary file lists `path`, an alias of `target`, or a file below it.
fn is_described_by(summary_path: &Path, path: &Path, target: &Target) -> io::Result<bool> {
    let summary = match fs::read(summary_path) {
        Ok(summary) => summary,
        Err(error) if target.is_replacement() => {
            return Err(describe_failure("read", summary_path, &error));
        }
        Err(_) => return Ok(false),
    };
    if !summary.starts_with(PARQUET_MAGIC) {
        return Ok(false);
    }
    let directory = summary_path.parent().expect("the summary is in a directory");
    let relative_path = path.strip_prefix(directory).expect("the directory is an ancestor");
    for listed_path in find_path_candidates(&summary) {
        let resolved_path = directory.join(listed_path);
        if resolved_path.starts_with(path) {
            return Ok(true);
        }
        // Some writers record a prefix, such as the dataset's own directory or a URL.
        if target.is_replacement()
            && listed_path.ends_with(relative_path)
            && (!resolved_path.exists() || crate::is_same_file(&resolved_path, path))
        {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Returns every byte string in `summary` that is encoded as `ColumnChunk.file_path` is.
///
/// The result includes all file paths, and unrelated bytes that match no output path. That needs no
/// Thrift decoder, and also works on a summary that a decoder would reject.
fn find_path_candidates(summary: &[u8]) -> impl Iterator<Item = &Path> {
    (0..summary.len()).filter_map(|offset| {
        // The length is a varint, and two bytes cover `PATH_MAX`.
        let (length, rest) = match &summary[offset..] {
            [FILE_PATH_FIELD_HEADER, low @ ..0x80, rest @ ..] => (usize::from(*low), rest),
            [FILE_PATH_FIELD_HEADER, low, high @ ..0x20, rest @ ..] => {
                (usize::from(low & 0x7f) | usize::from(*high) << 7, rest)
            }
            _ => return None,
        };
        Some(Path::new(OsStr::from_bytes(rest.get(..length)?)))
    })
}

/// Removes `sidecars` durably and in order, and appends each to `removed`.
pub(super) fn remove_sidecars(
    sidecars: Vec<PathBuf>,
    removed: &mut Vec<PathBuf>,
) -> io::Result<()> {
    for path in sidecars {
        match fs::remove_file(&path) {
            Ok(()) => removed.push(path.clone()),
            Err(error) if error.kind() == ErrorKind::NotFound => {}
            Err(error) => return Err(describe_failure("remove", &path, &error)),
        }
        // Some file systems cannot sync a directory, which is no reason to keep the old output.
        if let Some(directory) = path.parent() {
            let _ = File::open(directory).and_then(|directory| directory.sync_all());
        }
    }
    Ok(())
}
