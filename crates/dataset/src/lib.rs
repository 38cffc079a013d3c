//! Parquet files as the pruner sees them: footers, the statistics in them that can be trusted, and
//! reads that are counted.
//!
//! ```no_run
//! use parqtune_dataset::ParquetFile;
//! use parqtune_prune::{Filter, col};
//!
//! let file = ParquetFile::open("events.parquet")?;
//! let filter = Filter::bind(&col("status").eq(500), file.schema())?;
//! let kept = file.footer().prune_row_groups(&filter).kept();
//! println!("{} of {} row groups may match", kept.count_set_bits(), kept.len());
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod describe;
mod error;
mod file;
mod find;
mod footer;
mod leaf;
mod page_index;
mod repair;
mod schema;
mod source;
pub mod thrift;
mod trust;
mod widen;
mod writer;

pub use describe::{ChunkDescription, ColumnDescription, describe, describe_field};
pub use error::{FileError, Problem};
pub use file::ParquetFile;
pub use find::{
    Found, Listing, files_under, find, has_parquet_extension, is_meant_as_parquet, partition_of,
    refuse_output_in_table, refuse_table_formats, starts_as_parquet,
};
pub use footer::{
    Footer, ReadOptions, chunk_range, has_bloom_filter, has_column_index, has_offset_index,
};
pub use leaf::{Leaf, Stored, plain_width};
pub use page_index::{PageOffsets, PageStatistics};
pub use schema::{
    EmbeddedSchema, INTERNAL_KEY_PREFIX, get_children, get_decimal_parameters, get_list_item,
    map_leaves, replace_children,
};
pub use source::{FileVersion, ReadCounts, Reads, Source};
pub use trust::{Distrust, Evidence};
pub use widen::{FieldConflict, MIXED_UNITS_KEY, as_decoded, identify_fields, widen, widen_field};
