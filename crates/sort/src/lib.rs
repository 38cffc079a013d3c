//! Stable sort, top-k, duplicate removal and k-way merge of Arrow data, on packed keys.
//!
//! ```
//! use arrow_array::{Int32Array, StringArray};
//! use parqtune_sort::{KeyOrder, Keys, Sorter};
//!
//! let city = StringArray::from(vec![Some("Oslo"), None, Some("Lima"), Some("Oslo")]);
//! let year = Int32Array::from(vec![2019, 2020, 2021, 2024]);
//! let keys = Keys::new([(&city as _, KeyOrder::ASCENDING), (&year as _, KeyOrder::DESCENDING)])?;
//!
//! assert_eq!(Sorter::new().sort(&keys), [2, 3, 0, 1]);
//! assert_eq!(Sorter::new().top(&keys, 2), [2, 3]);
//! # Ok::<(), parqtune_sort::KeyError>(())
//! ```
//!
//! To replace Arrow's kernel, change one import to [`lexsort_to_indices`]. To sort many batches
//! without concatenating them, use [`Keys::from_batches`]. To merge sorted streams, use [`Merge`].
//! The order of nulls, floats and nested values is defined in [`parqtune_compare`].
//!
//! # How it works
//!
//! The keys are shrunk to the bits in which rows differ, and packed with the row's number into one
//! 64-bit word, which also makes the sort stable. Large inputs are split by their top bits into
//! buckets that fit the L2 cache, and each bucket is radix sorted there. Where the keys do not fit
//! in a word, only the rows that tie are packed again.
//!
//! No input takes more than O(n log n) comparisons' worth of work, and recursion is bounded by the
//! 64 bits of a word. A sort of flat keys needs at most 24 bytes a row, its result included, and
//! about 1 MiB for each thread.

mod arrow;
mod merge;
mod partition;
mod presorted;
mod rounds;
mod sorter;
mod threads;
mod words;

pub use arrow::lexsort_to_indices;
pub use merge::{Merge, MergeError};
pub use parqtune_compare::{Direction, FloatOrder, KeyError, KeyOrder, Keys, NullPlacement};
pub use sorter::{Keep, Sorter, first_unsorted_row};
pub use threads::Threads;
