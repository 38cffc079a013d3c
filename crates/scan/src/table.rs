//! Many files as one table: those that the partition folders leave, and their common schema.

use std::collections::HashMap;
use std::convert::Infallible;
use std::path::Path;
use std::sync::Arc;

use arrow_schema::{DataType, Field, Schema};
use parqtune_dataset::{FileError, Footer, Found, ParquetFile, ReadOptions, Reads, find};
use parqtune_prune::{ColumnName, Predicate, PruneError};
use parqtune_sort::Threads;
use parquet::basic::Type as Physical;

use crate::partition::{Presence, Undecidable, may_be, specialise};
use crate::unify::{ColumnConflict, unify_schemas};
use crate::{Int96, Options, ScanError};

/// A file whose footer has been read. It holds no file descriptor.
#[derive(Clone, Debug)]
pub struct OpenFile {
    /// The file.
    pub found: Found,
    /// Its footer.
    pub footer: Arc<Footer>,
    /// Its length.
    pub size_bytes: u64,
}

/// Reads the footers of `files` on `threads` threads.
///
/// # Errors
///
/// The first file, in order, that cannot be read.
pub fn open_all(
    files: &[Found],
    reads: &Reads,
    threads: usize,
) -> Result<Vec<OpenFile>, FileError> {
    open_files(files, reads, ReadOptions::default(), threads)
}

fn open_files(
    files: &[Found],
    reads: &Reads,
    read_options: ReadOptions,
    threads: usize,
) -> Result<Vec<OpenFile>, FileError> {
    let open = |found: &Found| {
        let file = ParquetFile::open_with(&found.path, reads, read_options)?;
        Ok(OpenFile {
            found: found.clone(),
            footer: Arc::clone(file.footer()),
            size_bytes: file.source().size(),
        })
    };
    /// Fewer are opened in less time than it takes to start a thread.
    const THREAD_FILES: usize = 8;
    let threads = Threads::count_for(threads).min(files.len().div_ceil(THREAD_FILES)).max(1);
    // All are tried, so that the error is always that of the first bad one.
    let Ok(opened) = Threads::with_count(threads, |threads| {
        threads.try_map(files, |found| Ok::<_, Infallible>(open(found)))
    });
    opened.into_iter().collect()
}

pub(crate) struct Table {
    /// All files that were named, kept or not.
    pub found: Vec<Found>,
    pub files: Vec<OpenFile>,
    /// The stored columns of all kept files, and then the partition columns.
    pub schema: Schema,
    /// The columns of `schema` that have no common type, by index.
    pub conflicts: HashMap<usize, ColumnConflict>,
    pub partition_keys: Vec<String>,
    /// Never [`Int96::ByWriter`].
    pub int96: Int96,
}

/// `predicate` for the file at `path`.
pub(crate) fn for_file<'a>(
    predicate: &Predicate,
    path: &Path,
    presence: impl Fn(&ColumnName) -> Result<Presence<'a>, PruneError>,
) -> Result<Predicate, ScanError> {
    specialise(predicate, &presence).map_err(|error| match error {
        Undecidable::Predicate(error) => error.into(),
        Undecidable::Folder(problem) => problem.at(path).into(),
    })
}

/// The deepest folder's value, if a path has a key twice.
pub(crate) fn value_of<'a>(
    partition: &'a [(String, Option<String>)],
    key: &str,
) -> Option<&'a str> {
    partition.iter().rev().find(|(name, _)| name == key)?.1.as_deref()
}

/// Whether the folders above a file allow a match.
pub(crate) fn may_match(
    found: &Found,
    predicate: &Predicate,
    keys: &[String],
) -> Result<bool, ScanError> {
    let partition = found.partition();
    let presence = |name: &ColumnName| {
        let named = |is_same: fn(&str, &str) -> bool| {
            keys.iter().find(|key| matches!(&name.0[..], [only] if is_same(only, key)))
        };
        let key =
            named(|a, b| a == b).or_else(|| named(|a, b| a.to_lowercase() == b.to_lowercase()));
        Ok(key.map_or(Presence::Stored(name.clone()), |key| {
            Presence::Constant(value_of(&partition, key))
        }))
    };
    Ok(may_be(&for_file(predicate, &found.path, presence)?, true))
}

impl Table {
    /// No footer is read of a file whose folders rule out `predicate`.
    pub fn open(
        paths: &[impl AsRef<Path>],
        options: &Options,
        predicate: Option<&Predicate>,
    ) -> Result<Self, ScanError> {
        let found = find(paths)?;
        let mut keys = Vec::new();
        for (key, _) in
            found.iter().filter(|_| !options.ignore_partitions).flat_map(Found::partition)
        {
            keys.extend((!keys.contains(&key)).then_some(key));
        }
        let (files, schema_only) = loop {
            let mut kept = found.clone();
            if let Some(predicate) = predicate.filter(|_| !keys.is_empty() && !options.no_prune) {
                let verdicts = found.iter().map(|file| may_match(file, predicate, &keys));
                // A folder that cannot be compared is an error only if its key is no stored column.
                kept = found
                    .iter()
                    .zip(verdicts)
                    .filter(|(_, may)| !matches!(may, Ok(false)))
                    .map(|(file, _)| file.clone())
                    .collect();
            }
            let schema_only = kept.is_empty();
            let files = open_files(
                if schema_only { found.get(..1).ok_or(ScanError::NoFiles)? } else { &kept },
                &options.reads,
                options.read_options,
                options.threads,
            )?;
            // A key that the files store too is an ordinary column, since the two may disagree.
            let is_stored = |key: &String| {
                let fields = files.iter().flat_map(|file| file.footer.schema().fields().iter());
                fields.into_iter().any(|field| field.name().eq_ignore_ascii_case(key))
            };
            if keys.extract_if(.., |key| is_stored(key)).count() == 0 || kept.len() == found.len() {
                break (files, schema_only);
            }
        };
        let int96 = match options.int96 {
            Int96::ByWriter => choose_int96_unit(&files),
            chosen => chosen,
        };
        let (mut fields, conflicts) = unify_schemas(&files);
        fields.extend(keys.iter().map(|key| Arc::new(Field::new(key, DataType::Utf8, true))));
        let files = if schema_only { Vec::new() } else { files };
        Ok(Self {
            found,
            files,
            schema: Schema::new(fields),
            conflicts,
            partition_keys: keys,
            int96,
        })
    }
}

/// Spark's timestamps have microseconds and a range that nanoseconds do not reach. Other writers'
/// have nanoseconds.
fn choose_int96_unit(files: &[OpenFile]) -> Int96 {
    let is_written_by_spark = |file: &OpenFile| {
        let entries = file.footer.metadata().file_metadata().key_value_metadata();
        entries.into_iter().flatten().any(|entry| entry.key.starts_with("org.apache.spark."))
    };
    let has_int96 = |file: &OpenFile| {
        let columns = file.footer.metadata().file_metadata().schema_descr().columns();
        columns.iter().any(|column| column.physical_type() == Physical::INT96)
    };
    if files.iter().all(|file| is_written_by_spark(file) || !has_int96(file)) {
        Int96::Microseconds
    } else {
        Int96::Nanoseconds
    }
}
