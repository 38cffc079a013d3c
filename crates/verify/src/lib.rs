//! Checks a Parquet file against its own claims, and two tables against each other.
//!
//! ```no_run
//! use parqtune_dataset::{ParquetFile, find};
//! use parqtune_verify::{RowOrder, Threads, check_claims, compare};
//!
//! for fault in check_claims(&ParquetFile::open("sorted.parquet")?, Threads::Pool)? {
//!     println!("{fault}");
//! }
//! let (before, after) = (find(&["original/"])?, find(&["sorted.parquet"])?);
//! let verdicts = compare(&before, &after, RowOrder::Ignored, Threads::Pool)?;
//! assert!(verdicts.rows.is_empty());
//! # Ok::<(), parqtune_dataset::FileError>(())
//! ```
//!
//! Both work on stored values and levels, so nothing is hidden by a decoder that loses the same
//! thing on both sides.

mod cells;
mod claims;
mod compare;
mod table;

pub use claims::{Fault, check_claims};
pub use compare::{Verdicts, compare, compare_with_options};
pub use parqtune_digest::RowOrder;
pub use parqtune_sort::Threads;
