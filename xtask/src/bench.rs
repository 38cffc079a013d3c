//! The main job: time, count, compare and report.

use std::fs;
use std::num::NonZero;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use parqtune_measure::arguments::{parse_percentage, parse_positive_number};
use parqtune_measure::{Flags, MAX_ROUNDS, Run, StoppingRule, report};

use crate::binaries::Binaries;
use crate::fixes::load_fixes;
use crate::selection::{Extent, Plan, Selection};
use crate::timer::Timer;
use crate::worker::{Sides, Worker};
use crate::{counts, flamegraph, peers, root};

pub const LOOP_PRECISION: f64 = 0.03;
const WHOLE_FILE_PRECISION: f64 = 0.10;
const LOOP_MAX_SECONDS: f64 = 3.0;
pub const LONG_MAX_SECONDS: f64 = 60.0;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    selection: Selection,
    /// A few workloads at one size, in about a minute
    #[arg(long, conflicts_with = "all")]
    quick: bool,
    /// Every size
    #[arg(long)]
    all: bool,
    /// Add the peers that need building or installing: DataFusion, DuckDB and Polars
    #[arg(long)]
    peers: bool,
    /// Compare the working tree with this revision, not with `before` and the peers
    #[arg(long, value_name = "REV", conflicts_with = "peers")]
    base: Option<String>,
    /// Rounds to run first and discard
    #[arg(long, default_value_t = 1)]
    warmups: usize,
    /// Run exactly this many rounds, instead of sampling until there is a verdict
    #[arg(long, conflicts_with_all = ["precision", "max_time"])]
    repeats: Option<NonZero<usize>>,
    /// Sample until there is a verdict and the 95% interval is within this many percent either way [default: 3, or 10 with a whole-file workload]
    #[arg(long, value_name = "PERCENT", value_parser = parse_percentage)]
    precision: Option<f64>,
    /// Start no round of a workload after this time [default: 3, or 60 with --base or a whole-file workload, but at least 8 rounds]
    #[arg(long, value_name = "SECONDS", value_parser = parse_positive_number)]
    max_time: Option<f64>,
    /// The threads that each side may use. Parallel runs are recorded separately
    #[arg(long, default_value = "1")]
    threads: NonZero<usize>,
    /// Only time: skip callgrind and dhat
    #[arg(long)]
    no_counts: bool,
    /// Where the reports and run.json go [default: reports/latest]
    #[arg(long, value_name = "DIR")]
    output: Option<PathBuf>,
    /// Also write the report to reports/NAME.md, to be committed. The default run writes its HTML too
    #[arg(long, value_name = "NAME", num_args = 0..=1, require_equals = true, default_missing_value = "report")]
    publish: Option<String>,
}

impl Args {
    /// Whether the run is of the three loops at their default sizes.
    fn is_default_run(&self) -> bool {
        let selects_workloads = self.selection.is_narrowed() || self.selection.input.is_some();
        let adds_workloads = self.quick || self.all || self.peers || self.threads.get() > 1;
        !selects_workloads && !adds_workloads && self.base.is_none()
    }

    fn create_stopping_rule(&self, times_whole_files: bool) -> Option<StoppingRule> {
        if self.repeats.is_some() {
            return None;
        }
        let default_precision =
            if times_whole_files { WHOLE_FILE_PRECISION } else { LOOP_PRECISION };
        // Two revisions mostly differ by little, which takes more rounds to show.
        let default_max_seconds = if times_whole_files || self.base.is_some() {
            LONG_MAX_SECONDS
        } else {
            LOOP_MAX_SECONDS
        };
        let precision = self.precision.unwrap_or(default_precision);
        let rule = StoppingRule::new(precision, self.max_time, default_max_seconds);
        Some(StoppingRule { drops_slower_peers: times_whole_files, ..rule })
    }
}

pub fn run(args: &Args) -> Result<Vec<String>> {
    let threads = args.threads.get();
    let latest = root().join("reports/latest");
    let folder = args.output.clone().unwrap_or(if threads == 1 {
        latest
    } else {
        latest.join(format!("{threads}-threads"))
    });
    fs::create_dir_all(&folder).with_context(|| format!("cannot make {}", folder.display()))?;

    let mut settings = args.selection.settings(threads)?;
    let digest_cache = tempfile::tempdir()?;
    settings.digest_cache = Some(digest_cache.path().to_owned());
    let base = args.base.as_deref().map(Binaries::of_revision).transpose()?;
    let mut ours =
        if args.is_default_run() { Binaries::of_loops()? } else { Binaries::of_working_tree()? };
    if args.selection.suite.iter().any(|suite| suite.starts_with("survey")) {
        ensure!(base.is_none(), "the survey times one `parqtune` command, so it takes no --base");
        settings.command = Some(Binaries::command()?);
    }
    if args.peers {
        let (driver, versions) = peers::install()?;
        settings.driver = driver;
        // Only the kernels need DataFusion in process, which takes ten minutes to build.
        let declared = Worker::new(ours.clone(), settings.clone()).list()?;
        let is_kernel = |family: &str| {
            ["sort/", "merge/", "prune/", "input/", "calls/merge"]
                .iter()
                .any(|suite| family.starts_with(suite))
        };
        if declared
            .iter()
            .any(|workload| is_kernel(&workload.family) && args.selection.includes(workload))
        {
            ours = ours.with_datafusion()?;
        }
        ours.dependencies.extend(versions);
    }
    let sides = Sides {
        ours: Worker::new(ours, settings.clone()),
        base: base.map(|base| Worker::new(base, settings)),
    };
    let extent = match (args.quick, args.all) {
        (true, _) => Extent::Quick,
        (_, true) => Extent::All,
        _ => Extent::Default,
    };
    let repeats = args.repeats.map_or(MAX_ROUNDS, NonZero::get);
    let flags = Flags { warmups: args.warmups, repeats, threads };
    let Plan { mut run, timed, counted, times_whole_files, single_threaded, .. } =
        args.selection.plan(&sides, extent, flags)?;
    run.stopping_rule = args.create_stopping_rule(times_whole_files);

    let mut timer = Timer::new(&sides, timed.len(), single_threaded);
    run.measure(&mut timer, |workload| timed.contains(&workload.name));
    drop(timer);
    if args.no_counts || threads > 1 {
        run.workloads.retain(|workload| timed.contains(&workload.name));
    } else {
        counts::count(&mut run, &sides, &counted)?;
    }
    run.conclude();
    write_reports(&run, &folder)?;
    if sides.base.is_some() && run.failures().is_empty() {
        flamegraph::of_largest_change(&run, &sides, &folder)?;
    }
    if let Some(name) = args.publish.as_ref().filter(|_| run.failures().is_empty()) {
        let name = if threads == 1 { name.clone() } else { format!("{name}-{threads}-threads") };
        let extensions: &[&str] = if args.is_default_run() { &["md", "html"] } else { &["md"] };
        for extension in extensions {
            fs::copy(
                folder.join(format!("report.{extension}")),
                root().join(format!("reports/{name}.{extension}")),
            )?;
        }
    }
    Ok(run.failures())
}

/// The record goes first, so that a long run is never lost.
pub fn write_reports(run: &Run, folder: &Path) -> Result<()> {
    fs::create_dir_all(folder)?;
    run.save(&folder.join("run.json"))?;
    parqtune_measure::write_atomically(&folder.join("report.md"), report::markdown(run))?;
    let page = report::html_with_fixes(run, &load_fixes()?);
    parqtune_measure::write_atomically(&folder.join("report.html"), page)?;
    println!("{}", report::terminal(run));
    eprintln!(
        "Wrote report.md, report.html and run.json to {}",
        folder.strip_prefix(root()).unwrap_or(folder).display()
    );
    Ok(())
}
