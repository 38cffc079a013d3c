//! Checks the staged output against its own metadata and against the inputs.

use std::path::Path;

use parqtune_dataset::{Found, ParquetFile};
use parqtune_sort::Threads;
use parqtune_verify::{RowOrder, check_claims, compare_with_options};

use crate::job::{Job, Method};
use crate::output::Written;
use crate::{Options, Result, RewriteError};

/// Whether the output must have exactly the inputs' rows and types, so that they can be compared.
pub(crate) fn can_compare_rows(jobs: &[Job], options: &Options) -> bool {
    options.dedup.is_none() && jobs.iter().all(|job| !job.schema.is_union)
}

/// Checks `outputs`, which has the files of each of `jobs`.
pub(crate) fn verify_output(
    jobs: &[Job],
    outputs: &[Vec<Written>],
    options: &Options,
    threads: Threads,
) -> Result<()> {
    for file in outputs.iter().flatten() {
        if let Some(fault) = check_claims(&ParquetFile::open(&file.path)?, threads)?.first() {
            return Err(RewriteError::Unverified(fault.to_string()));
        }
    }
    if !can_compare_rows(jobs, options) {
        return Ok(());
    }
    let mut input_files = Vec::new();
    let mut output_files = Vec::new();
    for (job, written) in jobs.iter().zip(outputs) {
        let in_partition = |path: &Path| Found {
            path: path.to_owned(),
            relative: job.partition.join(path.file_name().unwrap_or_default()),
        };
        input_files.extend(job.inputs.iter().map(|input| in_partition(&input.path)));
        output_files.extend(written.iter().map(|file| in_partition(&file.path)));
    }
    let keeps_order = jobs.iter().all(|job| job.method == Method::Copy);
    let order = if keeps_order { RowOrder::Counts } else { RowOrder::Ignored };
    let mut verdicts =
        compare_with_options(&input_files, &output_files, order, options.read_options(), threads)?;
    if !options.drop_metadata.is_empty() {
        verdicts.metadata.clear();
    }
    match verdicts.rows.into_iter().chain(verdicts.schema).chain(verdicts.metadata).next() {
        Some(difference) => Err(RewriteError::Unverified(difference)),
        None => Ok(()),
    }
}
