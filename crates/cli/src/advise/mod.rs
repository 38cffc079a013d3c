//! `parqtune advise`.

mod report;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use bytesize::ByteSize;
use parqtune_advise::{Advisor, Candidate, Options, Reader, Reading, Workload, count_reads};
use parqtune_dataset::Listing;
use parqtune_io::PrivateDirectory;
use parqtune_rewrite::{Layout, Order, Rewrite};

use self::report::Report;
use crate::common::{self, Finding, Shared};
use crate::output::OutputFile;

const DEFAULT_OUTPUT: &str = "layout.toml";

#[derive(Clone, Copy, clap::ValueEnum)]
enum Skips {
    /// Page indexes and bloom filters, as DuckDB and DataFusion use
    PageIndex,
    /// Only row groups, as Polars and pyarrow do
    RowGroup,
}

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("queries").required(true))]
pub struct Args {
    /// Files, folders or globs
    #[arg(value_name = "PATH", required = true)]
    paths: Vec<PathBuf>,
    /// A file of SELECT statements. Repeats count as weight
    #[arg(long, value_name = "FILE", group = "queries")]
    workload: Option<PathBuf>,
    /// A condition, as a query of all columns; may be repeated
    #[arg(long = "where", value_name = "SQL", group = "queries", allow_hyphen_values = true)]
    conditions: Vec<String>,
    /// What the engine can skip
    #[arg(long, value_enum, ignore_case = true, default_value = "page-index")]
    reader: Skips,
    /// The bytes that cost as much as one request. About 1MB suits an object store
    #[arg(long, value_name = "SIZE", default_value = "1KiB")]
    request_cost: ByteSize,
    /// Where the advised layout goes [default: layout.toml]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Write each layout into a temporary folder, and count what the queries read
    #[arg(long)]
    prove: bool,
    /// Where that folder goes [default: the system's]
    #[arg(long, value_name = "DIR", requires = "prove")]
    temp_dir: Option<PathBuf>,
    #[command(flatten)]
    shared: Shared,
}

/// What a layout really takes and reads.
struct Counted {
    file_bytes: u64,
    readings: Vec<Reading>,
}

pub fn run(args: &Args) -> Result<Finding> {
    let layout_output = OutputFile::plan_with_files(
        args.output.as_deref().unwrap_or(DEFAULT_OUTPUT.as_ref()),
        args.shared.overwrite,
        &args.paths,
        args.workload.as_deref(),
    );
    // If only the default path is unusable, the layout is printed as flags.
    let layout_output = match layout_output {
        Err(error) if args.output.is_some() => return Err(error),
        result => result,
    };
    let sql = args.workload.as_deref().map(common::read_text).transpose()?;
    let reader = [Reader::PageIndex, Reader::RowGroup][args.reader as usize];
    let options = Options {
        reader,
        request_bytes: args.request_cost.as_u64() as f64,
        threads: args.shared.threads(),
    };
    let advisor = Advisor::new(&args.paths, options)?;
    let workload = match sql.zip(args.workload.as_ref()) {
        Some((sql, path)) => Workload::from_sql(&sql, &advisor.table())
            .with_context(|| path.display().to_string())?,
        None => Workload::from_conditions(&args.conditions, &advisor.table())?,
    };
    let advice = advisor.advise(&workload)?;
    let mut counted = Vec::new();
    if args.prove {
        let sample = advisor.sample();
        counted.push(Counted {
            file_bytes: sample.file_bytes,
            readings: count_reads(&sample.files, &workload, reader, args.shared.threads())?,
        });
        for candidate in &advice.best {
            counted.push(prove(args, &advisor, candidate, &workload, reader)?);
        }
    }
    let command = advice
        .recommended()
        .map(|best| apply(args, &advisor, &best.layout, layout_output))
        .transpose()?;
    let report = Report::new(&advisor, &workload, &advice, &counted, reader, command);
    args.shared.report(&report, || report.lines())?;
    Ok(Finding::Nothing)
}

fn prove(
    args: &Args,
    advisor: &Advisor,
    candidate: &Candidate,
    workload: &Workload,
    reader: Reader,
) -> Result<Counted> {
    let parent = args.temp_dir.clone().unwrap_or_else(std::env::temp_dir);
    let directory = PrivateDirectory::create_in(&parent)
        .with_context(|| format!("cannot create a temporary directory in {}", parent.display()))?;
    let (sample, threads) = (advisor.sample(), args.shared.threads());
    let options = parqtune_rewrite::Options {
        layout: candidate.layout.clone(),
        union_schemas: sample.needs_union,
        drop_metadata: sample.differing_keys.clone(),
        threads,
        ..Default::default()
    };
    let written = crate::rewrite::run_with_progress(&Rewrite::plan(
        &sample.files,
        directory.path().join("proof/"),
        options,
    )?)?;
    Ok(Counted {
        file_bytes: written.output_bytes,
        readings: count_reads(&written.files, workload, reader, threads)?,
    })
}

/// Returns the output path for the advised rewrite: in the working directory, or above it if the
/// inputs would otherwise include the output.
fn choose_rewrite_output(inputs: &[PathBuf], advisor: &Advisor) -> Result<PathBuf> {
    let stem = inputs[0]
        .file_prefix()
        .and_then(|stem| stem.to_str())
        .filter(|stem| !stem.contains(['*', '?', '[', '=']))
        .unwrap_or("table");
    let is_directory =
        advisor.sample().has_subdirectories || !advisor.table().partition_keys.is_empty();
    let name = format!("{stem}-advised{}", if is_directory { "/" } else { ".parquet" });
    let mut data_file = PathBuf::from(&name);
    if is_directory {
        data_file.extend(advisor.table().partition_keys.iter().map(|key| format!("{key}=0")));
        data_file.push("part-00000.parquet");
    }
    let listing = Listing::try_new(inputs)?;
    let mut prefix = PathBuf::new();
    for directory in std::env::current_dir()?.ancestors() {
        if listing.check_directory_excluded(directory, &[&data_file]).is_ok() {
            break;
        }
        prefix.push("..");
    }
    Ok(prefix.join(name))
}

/// Writes the layout's file, and returns the command that applies it.
fn apply(
    args: &Args,
    advisor: &Advisor,
    layout: &Layout,
    layout_output: Result<OutputFile>,
) -> Result<String> {
    // A path that starts with a dash would be taken for a flag.
    let word = |path: &Path| {
        format!(
            "{}{}",
            if path.to_string_lossy().starts_with('-') { "./" } else { "" },
            path.display()
        )
    };
    let out = choose_rewrite_output(&args.paths, advisor)?;
    let mut words: Vec<String> = ["parqtune", "rewrite"].map(String::from).into();
    words.extend(args.paths.iter().map(|path| word(path)).chain(["-o".into(), word(&out)]));
    match layout_output {
        Ok(output) => {
            output.write_bytes(layout.to_toml().as_bytes())?;
            words.extend(["--layout".into(), word(output.path())]);
        }
        Err(error) => {
            let reason = common::describe(&error);
            common::notes(&[format!("the layout is given as flags and not saved: {reason}")]);
            let listed = |names: Vec<String>| (!names.is_empty()).then(|| names.join(", "));
            let flags = [
                (
                    if matches!(layout.order, Order::ZOrder(_)) { "--zorder" } else { "--sort" },
                    listed(layout.order.keys()),
                ),
                ("--row-group-rows", layout.row_group_rows.map(|rows| rows.to_string())),
                ("--page-rows", layout.page_rows.map(|rows| rows.to_string())),
                ("--compression", layout.compression.map(|codec| codec.to_string())),
                ("--bloom", listed(layout.bloom.iter().map(ToString::to_string).collect())),
            ];
            words.extend(
                flags
                    .into_iter()
                    .filter_map(|(flag, value)| Some([flag.to_owned(), value?]))
                    .flatten(),
            );
        }
    }
    words.extend(advisor.sample().needs_union.then(|| "--union-schemas".into()));
    Ok(shlex::try_join(words.iter().map(String::as_str))?)
}
