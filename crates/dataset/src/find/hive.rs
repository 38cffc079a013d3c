//! Hive partition values in directory names.

use std::ffi::OsStr;
use std::path::{Component, Path};

use percent_encoding::{percent_decode, percent_encode_byte};

const NULL_VALUE: &[u8] = b"__HIVE_DEFAULT_PARTITION__";

/// Splits the directory name `key=value`. The key is not empty.
pub(super) fn split_partition_name(name: &OsStr) -> Option<(&[u8], &[u8])> {
    let name = name.as_encoded_bytes();
    let index = name.iter().position(|&byte| byte == b'=').filter(|&index| index > 0)?;
    Some((&name[..index], &name[index + 1..]))
}

fn decode_text(encoded: &[u8]) -> String {
    let bytes = std::borrow::Cow::from(percent_decode(encoded));
    let mut text = String::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        text.push_str(chunk.valid());
        text.extend(chunk.invalid().iter().map(|&byte| percent_encode_byte(byte)));
    }
    text
}

/// Returns the key and value of each `key=value` directory above `file`, outermost first.
///
/// Percent escapes are decoded, and `None` is null. A byte that is not valid UTF-8 is given as its
/// percent escape, so that distinct values stay distinct.
pub fn partition_of(file: &Path) -> Vec<(String, Option<String>)> {
    let mut partition = Vec::new();
    // Directories that a later `..` leaves are not above the file.
    let mut skip_count = 0;
    for component in file.components().rev().skip(1) {
        match component {
            Component::ParentDir => skip_count += 1,
            Component::Normal(_) if skip_count > 0 => skip_count -= 1,
            Component::Normal(name) => {
                if let Some((key, value)) = split_partition_name(name) {
                    let value = (value != NULL_VALUE).then(|| decode_text(value));
                    partition.push((decode_text(key), value));
                }
            }
            _ => {}
        }
    }
    partition.reverse();
    partition
}

/// Returns whether `file` has every partition value that `other` has.
pub(super) fn has_all_values(file: &Path, other: &Path) -> bool {
    let partition = partition_of(file);
    partition_of(other).iter().all(|pair| partition.contains(pair))
}
