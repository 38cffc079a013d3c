//! Says whether two tables hold the same rows.
//!
//! ```
//! use arrow_array::record_batch;
//! use parqtune_digest::{Options, RowOrder, digest};
//!
//! let options = Options { order: RowOrder::Ignored, ..Options::default() };
//! let narrow = digest([record_batch!(("id", Int32, [1, 2]))?], &options)?;
//! let wide = digest([record_batch!(("id", Int64, [2]))?, record_batch!(("id", Int64, [1]))?], &options)?;
//!
//! assert_eq!(narrow.difference(&wide), None);
//! assert_ne!(narrow.representation, wide.representation);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! Each cell is hashed with 128-bit XXH3, seeded by its column's name. A row's hash is a hash of
//! the sum of its cells', so values that move between rows change it. Rows are then summed, or
//! chained if their order counts, so duplicates count either way. This guards against mistakes, not
//! against someone who constructs a collision.
//!
//! [`TableHasher`] is that scheme for cells of any kind. [`Digester`] feeds it the logical values of
//! Arrow batches.

#[cfg(feature = "arrow")]
mod canonical;
#[cfg(feature = "arrow")]
mod logical;
#[cfg(feature = "arrow")]
mod number;
mod table;
#[cfg(feature = "arrow")]
mod text;
mod verdict;

#[cfg(feature = "arrow")]
pub use logical::{DigestError, Digester, Options, digest};
pub use table::{CellHasher, ColumnSummary, Hash, RowOrder, TableHash, TableHasher};
pub use verdict::{Computed, ComputedColumn, Digest};

/// Digests of different versions cannot be compared. It rises with any change to what is hashed.
pub const VERSION: u32 = 2;
