//! Describes each column of some Parquet files in one pass: counts and nulls, minimum and maximum,
//! sum and mean, variance, distinct count, quantiles and most frequent values.
//!
//! ```no_run
//! use parqtune_profile::{Processor, profile};
//!
//! for column in profile(&["events/"], &Processor::ALL, 0)?.columns {
//!     println!("{}: about {:.0} distinct values", column.name, column.summary.distinct.estimate());
//! }
//! # Ok::<(), parqtune_dataset::FileError>(())
//! ```
//!
//! # How it works
//!
//! Chunks are read in parallel, and each is decoded once into tallies: values with their counts.
//! Dictionary codes are only counted, so a processor sees each entry once. Every processor is
//! mergeable, and chunks are merged in file order, so exact results do not depend on the threads.
//! The last three processors are sketches from `datasketches`, and state their error.

mod files;
mod scalar;
mod summary;
mod tally;

pub use files::{ColumnProfile, Profile, profile};
pub use scalar::Scalar;
pub use summary::{Processor, Summary};
pub use tally::Tally;
