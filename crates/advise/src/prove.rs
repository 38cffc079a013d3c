//! Runs a workload on real files, and counts what it reads.

use std::path::PathBuf;

use crate::{Query, Reader, Reading, Result, Workload};

/// What each query reads from `files`, as counted at the read seam.
///
/// # Errors
///
/// If a file cannot be read.
pub fn count_reads(
    files: &[PathBuf],
    workload: &Workload,
    reader: Reader,
    threads: usize,
) -> Result<Vec<Reading>> {
    let count = |query: &Query| {
        let scan = query.scan(files, threads)?;
        match reader {
            Reader::PageIndex => scan.batches().try_for_each(|batch| batch.map(drop))?,
            Reader::RowGroup => scan.fetch_kept_chunks()?,
        }
        let stats = scan.stats();
        Ok(Reading { bytes: stats.bytes_read as f64, requests: stats.requests as f64 })
    };
    workload.queries.iter().map(count).collect()
}
