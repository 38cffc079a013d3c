//! Every workload, one file for each suite.

mod cache;
mod calibration;
#[cfg(feature = "full")]
mod calls;
mod compare;
#[cfg(feature = "full")]
mod export;
#[cfg(feature = "full")]
mod footers;
#[cfg(feature = "full")]
mod ingest;
#[cfg(feature = "full")]
mod input;
#[cfg(feature = "full")]
mod layout;
pub mod merge;
pub mod prune;
#[cfg(feature = "full")]
pub mod prune_footer;
#[cfg(feature = "full")]
mod rewrite;
#[cfg(feature = "full")]
mod scan;
pub mod sort;
#[cfg(feature = "full")]
mod sort_lineitem;
#[cfg(feature = "full")]
mod survey;
#[cfg(feature = "full")]
mod verify;

use anyhow::Result;
use parqtune_measure::protocol::Settings;

use crate::harness::Workload;

const MILLION: usize = 1_000_000;

/// The workloads that suit `settings`.
pub fn all(settings: &Settings) -> Result<Vec<Workload>> {
    #[cfg(feature = "full")]
    if let Some(path) = &settings.input {
        let mut workloads = input::workloads(path, settings)?;
        workloads.extend(survey::workloads(settings)?);
        return Ok(workloads);
    }
    // The kernels' peers have one thread, so more would be no fair comparison.
    let kernel_suites = match settings.threads {
        1 => vec![
            compare::workloads(),
            sort::workloads(),
            #[cfg(feature = "full")]
            sort_lineitem::workloads(),
            merge::workloads(),
            cache::workloads(),
            prune::workloads(),
            #[cfg(feature = "full")]
            prune_footer::workloads(),
            calibration::workloads(),
            #[cfg(feature = "full")]
            calls::workloads(),
        ],
        _ => vec![vec![sort::on_threads(), merge::on_threads()]],
    };
    let suites = kernel_suites.into_iter();
    #[cfg(feature = "full")]
    let suites = suites.chain([
        scan::workloads(settings),
        layout::workloads(),
        rewrite::workloads(settings),
        vec![verify::workload(settings)],
        ingest::workloads(settings),
        footers::workloads(),
        export::workloads(),
        survey::workloads(settings)?,
    ]);
    Ok(suites.flatten().collect())
}
