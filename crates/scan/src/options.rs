//! What a scan is asked for.

use parqtune_dataset::{ReadOptions, Reads};
use parqtune_prune::{ColumnName, Predicate};

use crate::MakeCache;

/// What INT96 timestamps become. A value that does not fit is an error, never another date.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Int96 {
    /// Microseconds if Spark wrote every file that has an INT96, and nanoseconds otherwise. A value
    /// that would lose its nanoseconds is an error.
    #[default]
    ByWriter,
    /// Microseconds, with any nanoseconds cut off.
    Microseconds,
    /// Nanoseconds, which reach from 1677 to 2262.
    Nanoseconds,
    /// ISO 8601 text, which is exact for every value. It also serves a timestamp column that some
    /// files store in nanoseconds and others in a unit with a wider range.
    Text,
}

/// How top-level strings and binary values are laid out.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Strings {
    /// As views into their pages, which copies nothing.
    #[default]
    Views,
    /// As the file's Arrow schema says, dictionaries included. A categorical column has the same
    /// dictionary in every batch, and the schema has the files' metadata.
    Declared,
}

/// What a scan is asked for.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// The columns to return, or all. With none, the batches only count rows.
    pub select: Option<Vec<ColumnName>>,
    /// The condition that rows must pass.
    pub predicate: Option<Predicate>,
    /// The most rows to return.
    pub limit: Option<u64>,
    /// Believe no statistic, bloom filter or index, and test every row.
    pub no_prune: bool,
    /// How far footers and checksums are trusted.
    pub read_options: ReadOptions,
    /// Take no columns from `key=value` folders.
    pub ignore_partitions: bool,
    /// The threads to use, or 0 for every core.
    pub threads: usize,
    /// What INT96 timestamps become.
    pub int96: Int96,
    /// How strings are laid out.
    pub strings: Strings,
    /// Where requests and bytes are counted.
    pub reads: Reads,
    /// Replaces the frontier cache.
    pub cache: Option<MakeCache>,
}
