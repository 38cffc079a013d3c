//! What a rewrite is asked for.

use std::path::PathBuf;

use parqtune_dataset::ReadOptions;
use parqtune_sort::Keep;

use crate::Layout;

/// What a rewrite is asked for. Whatever is left at its default stays as the inputs have it.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// The order of rows, the sizes of row groups and pages, the codec and added bloom filters.
    pub layout: Layout,
    /// Keeps one row of each key in each output directory. Nulls are equal, and so are NaNs.
    pub dedup: Option<Keep>,
    /// Splits the output into files of at most this size, unless one row group is larger.
    pub file_bytes: Option<u64>,
    /// Fills missing columns with nulls, and widens types where no value can change.
    pub union_schemas: bool,
    /// The keys of the metadata to leave out.
    pub drop_metadata: Vec<String>,
    /// The limit on memory, or [`default_memory_bytes`](crate::default_memory_bytes).
    pub memory_bytes: Option<u64>,
    /// Makes an allocator that keeps freed memory give it back, as `mimalloc::collect` does. It is
    /// called from another thread whenever the process comes close to the limit.
    pub trim_heap: Option<fn()>,
    /// Where sorted runs go. By default that is beside the output.
    pub temp_dir: Option<PathBuf>,
    /// Checks the output against its own claims and against the inputs before it gets its name.
    pub verify: bool,
    /// Reads input pages whose checksums are wrong.
    pub ignore_checksums: bool,
    /// Allows replacing a file, which may be the only input.
    pub overwrite: bool,
    /// The threads to use, or 0 for every core. The output does not depend on it.
    pub threads: usize,
}

impl Options {
    pub(crate) fn read_options(&self) -> ReadOptions {
        ReadOptions { ignore_checksums: self.ignore_checksums, ..ReadOptions::default() }
    }
}
