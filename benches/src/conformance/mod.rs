//! Scans and rewrites every file in a folder, and checks the results against independent readers.

pub mod rewrites;
pub mod scans;

use std::path::Path;

use anyhow::{Result, ensure};
use parqtune_dataset::{files_under, is_meant_as_parquet};
use parqtune_measure::protocol::Conformance;

use crate::harness::Context;

/// Checks every Parquet file under `folder`.
pub fn check_folder(folder: &Path, context: &Context) -> Result<Conformance> {
    let (mut found, mut rewritten) = (Conformance::default(), Vec::new());
    for path in files_under(folder)?.into_iter().filter(|path| is_meant_as_parquet(path)) {
        found.files += 1;
        let scratch = context.folder.join(found.files.to_string());
        match scans::check_file(&path, 0, 40, &mut found)
            .and_then(|()| rewrites::check_file(&path, &scratch))
        {
            Err(error) if format!("{error:#}").contains("encrypted, which is not supported") => {
                found.encrypted += 1
            }
            Err(error) => {
                found.failures.push(format!("{}: {error:#}", path.strip_prefix(folder)?.display()))
            }
            Ok(outputs) => {
                found.rewrites += outputs.len() as u64;
                rewritten.push((path, outputs));
            }
        }
    }
    ensure!(found.files > 0, "{} has no Parquet file", folder.display());
    if !context.settings.driver.is_empty() {
        rewrites::check_in_peers(&rewritten, &context.folder, &context.settings, &mut found)?;
    }
    Ok(found)
}
