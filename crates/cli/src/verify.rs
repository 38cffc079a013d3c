//! `parqtune verify`.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use parqtune_dataset::{FileError, ParquetFile, Problem, ReadOptions, find};
use parqtune_export::format_column;
use parqtune_scan::{Int96, Options, Scan};
use parqtune_text::units::count;
use parqtune_verify::{Fault, RowOrder, Threads, check_claims, compare_with_options};
use serde_json::json;

use crate::common::{self, Finding, Shared};

/// More faults than this are only counted, except in JSON.
const SHOWN_FAULTS: usize = 40;

#[derive(clap::Args)]
pub struct Args {
    /// A file, folder or glob. Alone, it is checked against its own claims
    #[arg(value_name = "A")]
    first: PathBuf,
    /// Another, which should hold the same table
    #[arg(value_name = "B")]
    second: Option<PathBuf>,
    /// Rows must also be in the same order
    #[arg(long, requires = "second")]
    ordered: bool,
    /// Compare the values of pages whose checksums are wrong
    #[arg(long, requires = "second")]
    ignore_checksums: bool,
    #[command(flatten)]
    shared: Shared,
}

pub fn run(args: &Args) -> Result<Finding> {
    let (is_sound, json, lines) =
        Threads::with_count(args.shared.threads(), |threads| match &args.second {
            Some(second) => tables(args, second, threads),
            None => claims(args, threads),
        })?;
    args.shared.report(&json, || lines)?;
    Ok(if is_sound { Finding::Nothing } else { Finding::Difference })
}

/// Whether nothing was found, and the report as JSON and as lines.
type Report = (bool, serde_json::Value, Vec<String>);

fn claims(args: &Args, threads: Threads) -> Result<Report> {
    let (files, mut faults) = (find(&[&args.first])?, Vec::new());
    for found in common::progress(files.len() as u64).wrap_iter(files.iter()) {
        let of_file = match ParquetFile::open(&found.path) {
            // One broken file must not hide what is wrong with the others.
            Err(FileError {
                problem: problem @ (Problem::NotParquet | Problem::Damaged(_)),
                ..
            }) if files.len() > 1 => {
                vec![Fault { row_group: None, column: None, what: problem.to_string() }]
            }
            file => check_claims(&file?, threads)?,
        };
        faults.extend(of_file.into_iter().map(|fault| (found.path.display().to_string(), fault)));
    }
    let mut lines: Vec<_> =
        faults.iter().take(SHOWN_FAULTS).map(|(file, fault)| format!("{file}: {fault}")).collect();
    lines.push(format!(
        "Files checked: {}. False claims: {}.",
        count(files.len() as u64),
        count(faults.len() as u64)
    ));
    let listed: Vec<_> =
        faults.iter().map(|(file, fault)| json!({ "file": file, "fault": fault })).collect();
    Ok((faults.is_empty(), json!({ "files": files.len(), "faults": listed }), lines))
}

fn tables(args: &Args, second: &Path, threads: Threads) -> Result<Report> {
    let order = if args.ordered { RowOrder::Counts } else { RowOrder::Ignored };
    let options = ReadOptions { ignore_checksums: args.ignore_checksums, ..ReadOptions::default() };
    let first_files = find(&[&args.first])?;
    let verdicts = compare_with_options(&first_files, &find(&[second])?, order, options, threads)?;
    let mut lines = Vec::new();
    for (aspect, differences) in
        [("rows", &verdicts.rows), ("schema", &verdicts.schema), ("metadata", &verdicts.metadata)]
    {
        lines.push(format!(
            "{aspect}: {}",
            if differences.is_empty() { "same" } else { "different" }
        ));
        lines.extend(
            differences.iter().take(SHOWN_FAULTS).map(|difference| format!("  {difference}")),
        );
        for (path, row) in verdicts.examples.iter().flatten().filter(|_| aspect == "rows") {
            let values = row_text(path, *row).unwrap_or_else(|error| common::describe(&error));
            lines.push(format!("  unmatched: row {row} of {}: {values}", path.display()));
        }
    }
    let is_same =
        verdicts.rows.is_empty() && verdicts.schema.is_empty() && verdicts.metadata.is_empty();
    Ok((is_same, serde_json::to_value(&verdicts)?, lines))
}

fn row_text(path: &Path, row: u64) -> Result<String> {
    let options = Options { limit: Some(row + 1), int96: Int96::Text, ..Options::default() };
    let batch = Scan::plan(&[path], options)?.batches().last().context("the row is gone")??;
    let mut cells = Vec::new();
    for (field, column) in batch.schema_ref().fields().iter().zip(batch.columns()) {
        let text = format_column(&column.slice(batch.num_rows() - 1, 1))?.remove(0);
        let value = text.as_deref().unwrap_or("NULL");
        cells.push(format!("{}={}", field.name(), value.chars().take(60).collect::<String>()));
    }
    Ok(cells.join(", "))
}
