//! The order of values in Arrow columns: specialised row comparators and order-preserving keys.
//!
//! Type, direction and null handling are resolved when [`Keys`] are built. A caller's [`Loop`] is
//! then compiled against the comparator for that type, so it compares plain values with no
//! indirect call.
//!
//! ```
//! use arrow_array::Int64Array;
//! use parqtune_compare::{KeyOrder, Keys, Loop, Rows};
//!
//! struct Smallest;
//!
//! impl Loop for Smallest {
//!     type Output = Option<usize>;
//!
//!     fn run<R: Rows>(self, batches: &[R]) -> Option<usize> {
//!         let rows = &batches[0];
//!         (0..rows.row_count()).min_by(|&a, &b| rows.compare(a, rows, b))
//!     }
//! }
//!
//! let prices = Int64Array::from(vec![Some(7), None, Some(-2)]);
//! let keys = Keys::new([(&prices as _, KeyOrder::ASCENDING)])?;
//! assert_eq!(keys.specialise(Smallest), Some(2));
//! # Ok::<(), parqtune_compare::KeyError>(())
//! ```
//!
//! # The order
//!
//! - Nulls come last unless asked otherwise, in both directions. Nulls inside a list or a struct
//!   go where the key's nulls go.
//! - Floats follow SQL by default, or IEEE 754 total order as Arrow does: see [`FloatOrder`].
//! - Strings and binary compare as unsigned bytes, decimals as numbers, times at their full width,
//!   and intervals field by field.
//! - Lists compare element by element and then by length, structs field by field, and unions by
//!   type id and then by value. Dictionaries and run-end arrays compare by their values.

mod arrow;
mod bytes;
mod column;
mod digits;
mod few;
mod field;
mod flat;
mod keys;
mod order;
pub mod pack;
mod rows;
mod scan;

pub use bytes::{common_prefix_len, prefix_key};
pub use column::KeyColumn;
pub use keys::{KeyError, Keys, MAX_ROWS};
pub use order::{Direction, FloatOrder, KeyOrder, NullPlacement, OrderKey};
pub use rows::{Loop, Rows};
pub use scan::{Trend, first_pair};
