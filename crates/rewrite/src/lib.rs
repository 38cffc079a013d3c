//! Sorts, merges, compacts, splits and recompresses Parquet files, and changes nothing else.
//!
//! ```no_run
//! use parqtune_rewrite::{Layout, Options, Rewrite};
//!
//! let layout = Layout { order: "user_id, ts desc".parse()?, ..Layout::default() };
//! let rewrite = Rewrite::plan(&["events/"], "sorted.parquet", Options { layout, ..Options::default() })?;
//! println!("{} rows", rewrite.run()?.rows_written);
//! # Ok::<(), parqtune_rewrite::RewriteError>(())
//! ```
//!
//! # How it works
//!
//! Rows are held as Parquet stores them: for each leaf, its levels and one word for each value, in the
//! fewest bytes that the largest needs. Strings that repeat are held once. The sort sees only the key
//! columns and returns positions. Each chunk is then gathered straight into pages, with a dictionary
//! where one pays. The schema is copied byte for byte, so nothing is lost to Arrow's types.
//!
//! What does not fit in memory is sorted in runs, which are Parquet row groups in a file without a
//! name. A merge orders only their keys, and then reads each column a window at a time.

mod budget;
mod costs;
mod encode;
mod engine;
mod error;
mod input;
mod job;
mod keys;
mod layout;
mod merge;
mod metadata;
mod options;
mod output;
mod planning;
mod rewrite;
mod sample;
mod schema;
mod string_encoding;
mod table;
mod verification;

pub use budget::default_memory_bytes;
pub use error::RewriteError;
pub use job::{JobPlan, Method};
pub use layout::{Layout, Order};
pub use options::Options;
pub use parqtune_pages::Compression;
pub use parqtune_sort::Keep;
pub use rewrite::{Plan, Rewrite, Summary};
pub use sample::{ChunkShape, Ranked, Sample};

type Result<T, E = RewriteError> = std::result::Result<T, E>;
