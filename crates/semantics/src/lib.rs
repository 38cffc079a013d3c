//! What readers derive from Parquet files besides their stored values, and how that behaves under a
//! sort, a merge, a split and a union.
//!
//! ```no_run
//! use parqtune_dataset::ParquetFile;
//! use parqtune_semantics::{FileSemantics, TableSemantics, decode_schema};
//!
//! let first = FileSemantics::read(&ParquetFile::open("january.parquet")?)?;
//! let second = FileSemantics::read(&ParquetFile::open("february.parquet")?)?;
//! let schema = decode_schema(first.encoded_schema())?;
//! let merged = TableSemantics::merge(&[&first, &second], &schema, &[])?;
//! println!("{}", merged.created_by());
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! Each module models one carrier of meaning. `rewrite` writes what [`TableSemantics::merge`]
//! returns, and `verify` compares the [descriptions](describe_table) of two tables.
//!
//! | Module | Carrier | Sort, split | Merge, union |
//! |---|---|---|---|
//! | `categories` | The order of a dictionary page | The same values in every row group | Appended; ordered ones must agree |
//! | `embedded_schema` | `ARROW:schema` | Unchanged | Field by field; index types widen |
//! | `pandas` | The `pandas` key | Unchanged | Column by column |
//! | `range_index` | Row labels in the `pandas` key | Stored as a column | Stored unless consecutive |
//! | `geo` | The `geo` key | Extents are computed for each file | Extents are joined |
//! | `spark` | Spark's schema and calendar keys | Unchanged | Calendars must agree |
//! | `created_by` | Hive's INT96 conversion | The prefix stays | Must agree |
//! | `annotation` | An annotation's parameters | Unchanged | Must be equal |
//! | `directory` | Directory names | Kept | Never merged across directories |
//! | `key_value` | Any other key | Unchanged | Must be equal in every input |

mod annotation;
mod categories;
mod created_by;
mod description;
mod directory;
mod embedded_schema;
mod error;
mod file;
mod geo;
mod json;
mod key_value;
mod pandas;
mod range_index;
mod scan_metadata;
mod schema_node;
mod spark;
mod table;
mod wkb;

pub use annotation::{describe_annotations, opaque_annotation};
pub use categories::{CategoricalColumn, Categories, CategorySource, read_categories};
pub use description::{Description, describe_table};
pub use directory::{group_by_output_directory, unkeyed_directories};
pub use embedded_schema::widen_index_type;
pub use error::{Conflict, SemanticsError};
pub use file::FileSemantics;
pub use key_value::{KeyValue, find_conflicting_keys};
pub use range_index::{IndexLabels, RangeIndexPolicy, resolve_range_indexes};
pub use scan_metadata::merge_scan_metadata;
pub use schema_node::{SchemaNode, decode_schema};
pub use spark::SparkCalendar;
pub use table::{OutputFileRows, TableSemantics};
pub use wkb::GeometryExtent;

type Result<T, E = SemanticsError> = std::result::Result<T, E>;
