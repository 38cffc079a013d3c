//! Decides from min/max statistics whether no row, some rows or every row of a container can pass
//! a predicate. A container is anything with bounds: a file, a row group, a page, a catalogue entry.
//!
//! ```
//! use arrow_schema::{DataType, Field, Schema};
//! use parqtune_prune::{Bounds, Filter, Matches, Summary, Value, col};
//!
//! let schema = Schema::new(vec![Field::new("id", DataType::Int64, true)]);
//! let filter = Filter::bind(&col("id").between(100, 250), &schema)?;
//!
//! let summaries = [(0, 99), (100, 199), (200, 299)].map(|(min, max)| Summary {
//!     min: Some(Value::Int(min)),
//!     max: Some(Value::Int(max)),
//!     null_count: Some(0),
//!     ..Summary::UNKNOWN
//! });
//! let verdicts = filter.prune(&[Bounds::new(&DataType::Int64, summaries)])?;
//!
//! assert!(verdicts.iter().eq([Matches::NoRow, Matches::EveryRow, Matches::SomeRows]));
//! # Ok::<(), parqtune_prune::PruneError>(())
//! ```
//!
//! # The contract
//!
//! [`Matches::NoRow`] and [`Matches::EveryRow`] are proofs, given true statistics. Whatever is
//! missing or contradicts itself leads to [`Matches::SomeRows`]. Bounds need not occur in the data.
//!
//! Predicates follow SQL's three-valued logic, and values compare as in [`parqtune_compare`]: NaN
//! equals itself and is above infinity, and -0.0 equals 0.0. [`Literal`] says how literals bind.
//!
//! # How it works
//!
//! Binding pushes `NOT` down to the columns and reduces each column's conditions to a sorted list
//! of edges at which the answer flips. Bounds are held as order-preserving 64-bit keys in blocks of
//! 64 containers. A block that no edge crosses is answered at once, a few edges are tested with
//! vector compares, and many are searched through a table.

mod arrays;
mod bind;
mod bounds;
mod cut;
mod domain;
mod edges;
mod error;
mod filter;
mod fragment;
mod like;
mod names;
mod number;
mod predicate;
mod prune;
mod set;
#[cfg(feature = "sql")]
mod sql;
mod statistics;
mod strings;
mod temporal;
mod values;

pub use bounds::{Bounded, Bounds, Summary};
pub use domain::Value;
pub use error::PruneError;
pub use filter::{BoundColumn, Filter, Node, Term, ValueRange, WIDE_TIMESTAMP_KEY};
pub use like::Pattern;
pub use names::ColumnName;
pub use predicate::{Comparison, Literal, Operand, Predicate, col};
pub use prune::{Matches, Verdicts};
