//! `created_by`, which decides how Hive and Impala read INT96 timestamps.
//!
//! They convert INT96 values from UTC to local time only if `created_by` starts with `parquet-mr`.
//! An output with such values keeps that prefix, as the files of Photon and Trino do.

use crate::{Conflict, FileSemantics};

const WRITER: &str = concat!("parqtune version ", env!("CARGO_PKG_VERSION"));
const PARQUET_MR_COMPATIBLE_WRITER: &str =
    concat!("parquet-mr compatible parqtune version ", env!("CARGO_PKG_VERSION"));

fn declared_writer(file: &FileSemantics) -> &str {
    file.footer().metadata().file_metadata().created_by().unwrap_or_default()
}

/// Whether Hive converts the INT96 values of a file with this `created_by`.
pub(crate) fn is_int96_converted(created_by: &str) -> bool {
    created_by.starts_with("parquet-mr")
}

/// Returns the `created_by` of an output that holds the rows of `files`.
pub(crate) fn merge_created_by(files: &[&FileSemantics]) -> Result<&'static str, Box<Conflict>> {
    let mut int96_files = files.iter().filter(|file| file.has_rows() && file.has_int96_column());
    let Some(first) = int96_files.next() else {
        return Ok(WRITER);
    };
    let is_converted = is_int96_converted(declared_writer(first));
    match int96_files.find(|file| is_int96_converted(declared_writer(file)) != is_converted) {
        Some(other) => Err(Conflict::new(
            "the time zone of INT96 timestamps".into(),
            [first.path(), other.path()],
            format!(
                "they were written by {:?} and {:?}, and Hive converts only those of parquet-mr from UTC",
                declared_writer(first),
                declared_writer(other)
            ),
        )),
        None if is_converted => Ok(PARQUET_MR_COMPATIBLE_WRITER),
        None => Ok(WRITER),
    }
}
