//! `parqtune scan`.

use std::io::{self, BufWriter, IsTerminal};
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use clap::ValueEnum;
use parqtune_dataset::ReadOptions;
use parqtune_export::{Format, scrubbed};
use parqtune_prune::ColumnName;
use parqtune_scan::{Int96, Options, Scan, Stats, Strings};
use parqtune_text::units::{bytes, count};

use crate::common::{self, Finding, Shared};
use crate::output::OutputFile;

/// What `scan` and `explain` both take.
#[derive(clap::Args)]
pub struct Query {
    /// Files, folders or globs
    #[arg(value_name = "PATH", required = true)]
    pub paths: Vec<PathBuf>,
    /// The condition, as it would follow WHERE in SQL
    #[arg(long = "where", value_name = "SQL", allow_hyphen_values = true)]
    pub predicate: Option<String>,
    /// The columns to read, such as 'id, address.zip' [default: all]
    #[arg(long, value_name = "COLS")]
    select: Option<String>,
    /// Believe no statistic, bloom filter or index, and test every row
    #[arg(long)]
    no_prune: bool,
    /// Prune by the statistics of any writer, not only of those known to write them correctly
    #[arg(long, conflicts_with = "no_prune")]
    trust_statistics: bool,
    /// Read pages whose checksum is wrong
    #[arg(long)]
    ignore_checksums: bool,
}

impl Query {
    pub fn options(&self, shared: &Shared) -> Result<Options> {
        Ok(Options {
            select: self
                .select
                .as_deref()
                .filter(|list| list.trim() != "*")
                .map(ColumnName::parse_list)
                .transpose()?,
            predicate: self.predicate.as_deref().map(str::parse).transpose()?,
            no_prune: self.no_prune,
            read_options: ReadOptions {
                trust_statistics: self.trust_statistics,
                ignore_checksums: self.ignore_checksums,
            },
            threads: shared.threads(),
            int96: Int96::Text,
            ..Options::default()
        })
    }
}

#[derive(Clone, Copy, ValueEnum)]
enum Unit {
    Us,
    Ns,
}

#[derive(Clone, Copy, ValueEnum)]
enum FormatName {
    Table,
    Csv,
    Jsonl,
    /// Arrow IPC: the file format for -o with .arrow, .feather or .ipc, and otherwise a stream
    Arrow,
}

fn infer_format(path: &Path) -> Option<Format> {
    match path.extension()?.to_ascii_lowercase().to_str()? {
        "csv" => Some(Format::Csv),
        "jsonl" | "ndjson" => Some(Format::Jsonl),
        "arrow" | "feather" | "ipc" => Some(Format::ArrowFile),
        "arrows" => Some(Format::Arrow),
        "txt" => Some(Format::Table),
        _ => None,
    }
}

fn choose_format(args: &Args) -> Result<Format> {
    let inferred = args.output.as_deref().and_then(infer_format);
    Ok(match (args.format, &args.output) {
        (Some(FormatName::Table), _) => Format::Table,
        (Some(FormatName::Csv), _) => Format::Csv,
        (Some(FormatName::Jsonl), _) => Format::Jsonl,
        (Some(FormatName::Arrow), _) if inferred == Some(Format::ArrowFile) => Format::ArrowFile,
        (Some(FormatName::Arrow), _) => Format::Arrow,
        (None, _) if args.shared.json => Format::Jsonl,
        (None, None) => Format::Table,
        (None, Some(_)) if let Some(format) = inferred => format,
        (None, Some(path)) => bail!(
            "cannot tell the format from the name {}; add --format table, csv, jsonl or arrow",
            path.display()
        ),
    })
}

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    query: Query,
    /// Stop after this many rows
    #[arg(long, value_name = "N")]
    limit: Option<u64>,
    /// Print only the number of matching rows
    #[arg(long, conflicts_with_all = ["format", "output"])]
    count: bool,
    /// Report the requests, bytes and pages that were read
    #[arg(long)]
    stats: bool,
    /// [default: by the extension of --output, or else table]
    #[arg(long, value_enum, conflicts_with = "json")]
    format: Option<FormatName>,
    /// The unit of INT96 times in Arrow output; us cuts off nanoseconds [default: ns, or for Spark's files us with no cutting]
    #[arg(long, value_enum, value_name = "UNIT")]
    int96_unit: Option<Unit>,
    /// Write to this file, not to standard output
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    #[command(flatten)]
    shared: Shared,
}

pub fn run(args: &Args) -> Result<Finding> {
    let format = choose_format(args)?;
    let is_arrow = matches!(format, Format::Arrow | Format::ArrowFile);
    let mut options = Options { limit: args.limit, ..args.query.options(&args.shared)? };
    if is_arrow {
        anyhow::ensure!(
            args.output.is_some() || !io::stdout().is_terminal(),
            "arrow is binary; add -o FILE or a pipe"
        );
        options.strings = Strings::Declared;
        options.int96 = match args.int96_unit {
            None => Int96::ByWriter,
            Some(Unit::Us) => Int96::Microseconds,
            Some(Unit::Ns) => Int96::Nanoseconds,
        };
    }
    if args.count {
        options.select = Some(Vec::new());
    }
    let plan_output = |path| OutputFile::plan(path, args.shared.overwrite, &args.query.paths);
    let output = args.output.as_deref().map(plan_output).transpose()?;

    let leaves_rows_out = options.predicate.is_some() || options.limit.is_some();
    let scan = Scan::plan(&args.query.paths, options)?;
    // Rows that go to the terminal show their own progress.
    let progress =
        common::spinner(args.count || args.output.is_some() || !io::stdout().is_terminal());
    let batches = scan
        .batches()
        .inspect(|batch| progress.inc(batch.as_ref().map_or(0, |batch| batch.num_rows() as u64)))
        .map(|batch| match is_arrow && leaves_rows_out {
            true => anyhow::Ok(scrubbed(&batch?)?),
            false => Ok(batch?),
        });
    match &output {
        _ if args.count => {
            let rows = batches.map(|batch| Ok(batch?.num_rows() as u64)).sum::<Result<u64>>()?;
            progress.finish_and_clear();
            common::print(if args.shared.json {
                serde_json::json!({ "rows": rows })
            } else {
                rows.into()
            })?;
        }
        Some(output) => output
            .write(|file| format.write(scan.schema(), batches, args.shared.threads(), file))?,
        None => format.write(
            scan.schema(),
            batches,
            args.shared.threads(),
            &mut BufWriter::with_capacity(1 << 16, io::stdout()),
        )?,
    }
    progress.finish_and_clear();
    if args.stats {
        common::note(if args.shared.json {
            serde_json::to_string(&scan.stats())?
        } else {
            describe(&scan.stats())
        });
    }
    Ok(Finding::Nothing)
}

pub fn describe(stats: &Stats) -> String {
    format!(
        "Counted at the read seam, which is not physical disk reads: {} in {} requests.\n\
         Files read: {}. Row groups read: {}. Pages decompressed: {}, {} of them twice. Pages left in the cache: {}.",
        bytes(stats.bytes_read),
        count(stats.requests),
        count(stats.files_read),
        count(stats.row_groups_read),
        count(stats.pages_decompressed),
        stats.pages_decompressed_again,
        stats.pages_left_in_cache,
    )
}
