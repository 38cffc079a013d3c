//! `parqtune rewrite`.

use std::num::NonZero;
use std::ops::ControlFlow;
use std::path::PathBuf;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use bytesize::ByteSize;
use parqtune_io::{CommitError, input_log, is_same_file};
use parqtune_prune::ColumnName;
use parqtune_rewrite::{
    Compression, JobPlan, Keep, Layout, Method, Options, Order, Plan, Rewrite, Summary,
};
use parqtune_text::units::{bytes, count, seconds};

use crate::common::{self, Finding, Shared};

#[derive(Clone, Copy, clap::ValueEnum)]
enum Dedup {
    First,
    Last,
}

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("order").multiple(true))]
pub struct Args {
    /// Files, folders or globs
    #[arg(value_name = "PATH", required = true)]
    paths: Vec<PathBuf>,
    /// The output: a file, or a new or empty folder
    #[arg(short, long, value_name = "OUT")]
    output: PathBuf,
    /// Sort by these keys, such as 'day, price desc nulls first'
    #[arg(long, value_name = "KEYS", group = "order")]
    sort: Option<String>,
    /// Interleave the ranks of these columns, so that each of them prunes
    #[arg(long, value_name = "COLS", group = "order", conflicts_with = "sort")]
    zorder: Option<String>,
    /// Apply a layout.toml, as `advise` writes it. Other flags take precedence
    #[arg(long, value_name = "FILE", group = "order")]
    layout: Option<PathBuf>,
    /// Keep only the first or the last row of each key, within each partition directory
    #[arg(long, value_enum, ignore_case = true, requires = "order")]
    dedup: Option<Dedup>,
    /// The rows of each row group [default: 262144, or fewer for wide rows]
    #[arg(long, value_name = "N")]
    row_group_rows: Option<NonZero<usize>>,
    /// The most rows of each page [default: 16384]
    #[arg(long, value_name = "N")]
    page_rows: Option<NonZero<usize>>,
    /// Split the output into a folder of files of at most this size, such as 512MB
    #[arg(long, value_name = "SIZE")]
    file_size: Option<ByteSize>,
    /// none, snappy, lz4, zstd, gzip or brotli, with a level as in zstd:1 [default: each column's own]
    #[arg(long, value_name = "CODEC")]
    compression: Option<Compression>,
    /// Add bloom filters to these columns
    #[arg(long, value_name = "COLS")]
    bloom: Option<String>,
    /// Fill missing columns with nulls, and widen types where no value can change
    #[arg(long)]
    union_schemas: bool,
    /// Leave this key out of the metadata; may be repeated
    #[arg(long, value_name = "KEY")]
    drop_metadata: Vec<String>,
    /// The limit on memory, such as 2GiB [default: half of the machine's or the container's]
    #[arg(long, value_name = "SIZE")]
    memory: Option<ByteSize>,
    /// Where sorted runs go if the rows do not fit in memory [default: beside the output]
    #[arg(long, value_name = "DIR")]
    temp_dir: Option<PathBuf>,
    /// Check the output against itself and the inputs before it gets its name
    #[arg(long)]
    verify: bool,
    /// Read input pages whose checksums are wrong
    #[arg(long)]
    ignore_checksums: bool,
    /// Print the plan, with the memory and temporary space that it expects, and write nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    shared: Shared,
}

impl Args {
    fn layout(&self) -> Result<Layout> {
        let mut layout = match &self.layout {
            Some(path) => Layout::from_toml(&common::read_text(path)?)
                .with_context(|| path.display().to_string())?,
            None => Layout::default(),
        };
        if let Some(keys) = &self.sort {
            layout.order = keys.parse().context("--sort")?;
        }
        if let Some(names) = &self.zorder {
            layout.order = Order::ZOrder(ColumnName::parse_list(names).context("--zorder")?);
        }
        if let Some(names) = &self.bloom {
            layout.bloom = ColumnName::parse_list(names).context("--bloom")?;
        }
        Ok(Layout {
            row_group_rows: self.row_group_rows.or(layout.row_group_rows),
            page_rows: self.page_rows.or(layout.page_rows),
            compression: self.compression.or(layout.compression),
            ..layout
        })
    }

    fn options(&self) -> Result<Options> {
        let at_least = |size: Option<ByteSize>, least: ByteSize, flag: &str| {
            ensure!(
                size.is_none_or(|size| size >= least),
                "{flag} must be at least {least}; give a unit, as in 512MB"
            );
            Ok(size.map(|size| size.as_u64()))
        };
        Ok(Options {
            layout: self.layout()?,
            dedup: self.dedup.map(|dedup| [Keep::First, Keep::Last][dedup as usize]),
            file_bytes: at_least(self.file_size, ByteSize::kib(4), "--file-size")?,
            union_schemas: self.union_schemas,
            drop_metadata: self.drop_metadata.clone(),
            memory_bytes: at_least(self.memory, ByteSize::mib(1), "--memory")?,
            trim_heap: Some(|| mimalloc::collect(true)),
            temp_dir: self.temp_dir.clone(),
            verify: self.verify,
            ignore_checksums: self.ignore_checksums,
            overwrite: self.shared.overwrite,
            threads: self.shared.threads(),
        })
    }
}

pub fn run(args: &Args) -> Result<Finding> {
    let start = Instant::now();
    if let Some(layout) = &args.layout
        && is_same_file(layout, &args.output)
    {
        return Err(
            CommitError::IsInput { path: args.output.clone(), input: layout.clone() }.into()
        );
    }
    let options = args.options()?;
    let order = options.layout.order.clone();
    let rewrite = Rewrite::plan(&args.paths, &args.output, options)?;
    if args.dry_run {
        let plan = rewrite.describe();
        args.shared.report(&plan, || plan_lines(&plan, &order))?;
        return Ok(Finding::Nothing);
    }
    let summary = run_with_progress(&rewrite)?;
    // The rewrite checked its inputs at the commit, which may have replaced one or its summary file.
    input_log::disable();
    common::notes(&summary.notes);
    args.shared.report(&summary, || {
        let Summary { rows_read, rows_written, .. } = summary;
        let dropped = match rows_read - rows_written {
            0 => String::new(),
            dropped => format!(" Duplicates dropped: {}.", count(dropped)),
        };
        vec![format!(
            "Wrote {} to {}: {}, {}, {}, from {}.{dropped}{} It took {}, of which {} to sync.",
            common::plural(rows_written, "row"),
            args.output.display(),
            common::plural(summary.files.len() as u64, "file"),
            common::plural(summary.row_groups as u64, "row group"),
            bytes(summary.output_bytes),
            bytes(summary.input_bytes),
            if summary.verified { " Verified." } else { "" },
            seconds(start.elapsed().as_secs_f64()),
            seconds(summary.sync_seconds),
        )]
    })?;
    Ok(Finding::Nothing)
}

/// Runs `rewrite` with a progress bar on standard error.
pub fn run_with_progress(rewrite: &Rewrite) -> Result<Summary> {
    const STEPS: u64 = 1000;
    let bar = common::progress(STEPS);
    Ok(rewrite.run_watched(&|share| {
        bar.set_position((share * STEPS as f64) as u64);
        ControlFlow::Continue(())
    })?)
}

fn plan_lines(plan: &Plan, order: &Order) -> Vec<String> {
    let job_line = |job: &JobPlan| {
        let method = match job.method {
            Method::Copy => "copy".to_owned(),
            Method::Sort => "sort in memory".to_owned(),
            Method::Merge => "merge, checking that each input is in order".to_owned(),
            Method::SortInRuns => {
                format!("sort in {} runs, and merge them", count(job.runs as u64))
            }
        };
        let partition = if job.partition.as_os_str().is_empty() {
            String::new()
        } else {
            format!("{}: ", job.partition.display())
        };
        let bloom = if job.bloom_filters.is_empty() {
            String::new()
        } else {
            format!("; bloom filters on {}", job.bloom_filters.join(", "))
        };
        format!(
            "  {partition}{}, {}, {}: {method}. {} rows a row group, {} a page; {}{bloom}{}",
            common::plural(job.input_files as u64, "file"),
            common::plural(job.rows, "row"),
            bytes(job.input_bytes),
            count(job.row_group_rows as u64),
            count(job.page_rows as u64),
            job.codecs.join(", "),
            if job.page_checksums { "; page checksums" } else { "" },
        )
    };
    let most = |of: fn(&JobPlan) -> u64| bytes(plan.jobs.iter().map(of).max().unwrap_or(0));
    let kind = if plan.in_place {
        "in place"
    } else if plan.output_is_folder {
        "a folder"
    } else {
        "one file"
    };
    let mut lines = vec![format!(
        "Plan: {order}, into {} ({kind}{})",
        plan.output.display(),
        if plan.verifies { ", verified" } else { "" }
    )];
    lines.extend(plan.jobs.iter().map(job_line));
    lines.push(format!(
        "Expected memory: up to {}, of a limit of {}",
        most(|job| job.memory_bytes),
        bytes(plan.memory_limit_bytes)
    ));
    lines.push(format!(
        "Expected temporary space: about {}, in {}",
        most(|job| job.temporary_bytes),
        plan.temp_dir.display()
    ));
    lines.extend(plan.notes.iter().map(|note| format!("note: {note}")));
    lines.push("Nothing was written.".into());
    lines
}
