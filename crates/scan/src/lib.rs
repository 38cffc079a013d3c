//! Filtered reads of Parquet files: exactly the matching rows, in file order, from as few bytes as
//! the files allow.
//!
//! ```no_run
//! use parqtune_scan::{Options, Scan};
//!
//! let options = Options {
//!     select: Some(vec!["ts".into(), "url".into()]),
//!     predicate: Some("country = 'NZ' and status = 500".parse()?),
//!     ..Options::default()
//! };
//! let scan = Scan::plan(&["events/"], options)?;
//! for batch in scan.batches() {
//!     println!("{} rows", batch?.num_rows());
//! }
//! # Ok::<(), parqtune_scan::ScanError>(())
//! ```
//!
//! # How it works
//!
//! Planning reads footers, and leaves out files by their partition folders. Each row group is then
//! judged by its statistics, bloom filters, page index and dictionaries, and conditions that are
//! proven true are dropped. What remains is read a window of rows at a time. The filter runs on
//! encoded pages, once for each dictionary entry where there is a dictionary, and leaves its pages
//! in a cache. The output takes them from there, and decompresses other columns' pages only where
//! they hold a survivor.
//!
//! Memory holds the footers, and for each thread a window's pages and the output, up to about a million
//! rows and 32 MiB more, that a slow consumer has not taken yet.

mod backlog;
mod cache;
mod calendar;
mod categories;
mod error;
mod explain;
mod group;
mod options;
mod partition;
mod plan;
mod pool;
mod stream;
mod table;
mod temporal;
mod types;
mod unify;

pub use cache::{MakeCache, PageCache};
pub use error::ScanError;
pub use explain::{Condition, Explanation, Funnel, Kept, Reason, SkippedBy};
pub use group::probes::bloom_probes;
pub use options::{Int96, Options, Strings};
pub use stream::{Batches, Scan, Stats};
pub use table::{OpenFile, open_all};
