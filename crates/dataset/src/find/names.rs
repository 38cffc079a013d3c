//! Classifies and orders directory entries.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

const PARQUET_EXTENSIONS: [&str; 3] = ["parquet", "parq", "pq"];

/// Returns whether listings skip `name`, as they do `_SUCCESS` and `.crc` files. The key of a
/// partition may start with an underscore.
pub(super) fn is_hidden(name: &OsStr) -> bool {
    let name = name.as_encoded_bytes();
    name.starts_with(b".") || (name.starts_with(b"_") && !name.contains(&b'='))
}

/// Returns a sort key that orders `part-2` before `part-10`.
pub(super) fn build_natural_key(path: &Path) -> Vec<u8> {
    let mut key = Vec::with_capacity(path.as_os_str().len() + 16);
    for name in path {
        for run in name.as_encoded_bytes().chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit())
        {
            // Numbers sort by length and before text. No name has a zero byte, so that is a separator.
            key.push(if run[0].is_ascii_digit() { run.len().min(254) as u8 } else { u8::MAX });
            key.extend_from_slice(run);
            key.push(0);
        }
        key.push(0);
    }
    key
}

/// Returns whether `path` ends in `.parquet`, `.parq` or `.pq`, in any case.
pub fn has_parquet_extension(path: &Path) -> bool {
    let extension = path.extension().unwrap_or_default();
    PARQUET_EXTENSIONS.iter().any(|known| extension.eq_ignore_ascii_case(known))
}

/// Returns whether a file starts with Parquet's magic number, and continues with binary data.
///
/// # Errors
///
/// If the file cannot be read.
pub fn starts_as_parquet(path: &Path) -> io::Result<bool> {
    let mut start = Vec::new();
    File::open(path)?.take(8).read_to_end(&mut start)?;
    let is_binary = |byte: &u8| byte.is_ascii_control() && !byte.is_ascii_whitespace();
    Ok(match &start[..] {
        [b'P', b'A', b'R', b'1' | b'E', rest @ ..] => rest.is_empty() || rest.iter().any(is_binary),
        _ => false,
    })
}

/// Returns whether a listing includes the file `path`. It includes a corrupt or unreadable file, so
/// that opening it reports the error.
pub fn is_meant_as_parquet(path: &Path) -> bool {
    has_parquet_extension(path) || starts_as_parquet(path).unwrap_or(true)
}

/// Returns whether the dangling symlink `path` stands for a data file, judging by its name or by
/// that of its target. Hadoop jobs write `part-00000` without an extension.
pub(super) fn is_named_as_data(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default();
    has_parquet_extension(path)
        || (path.extension().is_none()
            && (name.as_encoded_bytes().starts_with(b"part-")
                || path.read_link().is_ok_and(|target| has_parquet_extension(&target))))
}
