//! Says which layout of some Parquet files suits some queries, from a sample, and can prove it.
//!
//! ```no_run
//! use parqtune_advise::{Advisor, Options, Workload};
//!
//! let advisor = Advisor::new(&["events/"], Options::default())?;
//! let workload = Workload::from_sql("select url from events where user_id = 42", &advisor.table())?;
//! if let Some(best) = advisor.advise(&workload)?.recommended() {
//!     println!("{}", best.layout.to_toml());
//! }
//! # Ok::<(), parqtune_advise::AdviseError>(())
//! ```
//!
//! # How it works
//!
//! The sample is put in each candidate order, and cut where the table's row groups and pages would
//! fall. The real pruner judges the bounds of those pieces, and the real encoder gives their sizes.
//! A model of the reader turns both into bytes and requests. Orders grow a key at a time from the
//! best so far.

mod advisor;
mod cost;
mod prove;
mod pruning;
mod query;
mod search;
mod sizes;
mod workload;

pub use advisor::{Advice, Advisor, Candidate, Options};
pub use cost::{Reader, Reading};
pub use prove::count_reads;
pub use workload::{Query, Table, Unused, Workload};

/// Why there is no advice.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each message says what it is")]
pub enum AdviseError {
    #[error(transparent)]
    Rewrite(#[from] parqtune_rewrite::RewriteError),
    #[error(transparent)]
    Scan(#[from] parqtune_scan::ScanError),
    #[error(transparent)]
    Predicate(#[from] parqtune_prune::PruneError),
    #[error("the workload cannot be used: {0}")]
    Workload(String),
}

type Result<T, E = AdviseError> = std::result::Result<T, E>;
