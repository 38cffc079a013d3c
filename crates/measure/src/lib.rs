//! The engine behind `cargo xtask bench` and `parqtune bench`: paired rounds, run records,
//! verdicts, the gate and reports.
//!
//! No speed verdict is given unless both sides had the same inputs and gave the same outputs, or
//! the workload declares that it has no outputs to compare.
//!
//! ```
//! use parqtune_measure::{Verdict, paired};
//!
//! let baseline_seconds = [2.1, 2.0, 2.2, 2.0, 2.1];
//! let our_seconds = [1.0, 1.0, 1.1, 1.0, 1.0];
//! let estimate = paired(&baseline_seconds, &our_seconds, 1).unwrap();
//! assert_eq!(estimate.verdict(), Verdict::Faster);
//! ```

pub mod arguments;
mod beside;
mod gate;
mod identity;
mod output;
mod pilot;
pub mod process;
pub mod protocol;
mod record;
pub mod report;
mod rounds;
mod sequential;
mod statistics;

pub use gate::{DEFAULT_TOLERANCE, judge_counts};
pub use identity::{Flags, Identity, Inputs, changed_input, hash_paths, sha256};
pub use output::{Output, Probe};
pub use parqtune_io::write_atomically;
pub use record::{
    Comparison, Counts, Growth, RecordError, Role, Run, SCHEMA_VERSION, Sample, Variant, Workload,
};
pub use rounds::{Reading, Sampler};
pub use sequential::{MAX_ROUNDS, MIN_ROUNDS, PairedTest, RoundSet, StoppingRule};
pub use statistics::{Estimate, MIN_EFFECT, NOISY_CV, Verdict, median, paired};
