//! The CI gate, and the same judgement of two saved records.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use parqtune_measure::{DEFAULT_TOLERANCE, Flags, Run, judge_counts, report};

use crate::binaries::Binaries;
use crate::selection::{Extent, Plan, Selection};
use crate::worker::{Sides, Worker, default_settings};
use crate::{bench, counts, root};

/// Holds the id of the revision that the gate compares with.
const BASELINE_FILE: &str = ".ci/baseline";

#[derive(clap::Args)]
pub struct Args {
    /// Only workloads whose name contains this
    filter: Option<String>,
    /// The revision to compare with [default: the one in .ci/baseline]
    #[arg(long, value_name = "REV")]
    base: Option<String>,
    /// How much a count may grow, in percent
    #[arg(long, value_name = "PERCENT", default_value_t = 100.0 * DEFAULT_TOLERANCE)]
    tolerance: f64,
    /// Where the reports and run.json go [default: reports/latest/gate]
    #[arg(long, value_name = "DIR")]
    output: Option<PathBuf>,
}

pub fn baseline() -> Result<String> {
    Ok(std::fs::read_to_string(root().join(BASELINE_FILE))
        .context(BASELINE_FILE)?
        .trim()
        .to_owned())
}

pub fn run(args: &Args) -> Result<Vec<String>> {
    let base = Binaries::of_revision(&args.base.clone().map_or_else(baseline, Ok)?)?;
    let selection = Selection { filter: args.filter.clone(), ..Selection::default() };
    let run = judge(Binaries::of_working_tree()?, base, &selection, args.tolerance / 100.0)?;
    bench::write_reports(&run, &args.output.clone().unwrap_or(root().join("reports/latest/gate")))?;
    if !run.failures().is_empty() {
        eprintln!(
            "To accept these, commit them, put that commit's id in {BASELINE_FILE}, and say why in the message."
        );
    }
    Ok(run.failures())
}

pub fn judge(ours: Binaries, base: Binaries, selection: &Selection, tolerance: f64) -> Result<Run> {
    ensure!(counts::has_valgrind(), counts::NO_VALGRIND);
    let note = format!("Counts are compared with {}.", base.name);
    let sides = Sides {
        ours: Worker::new(ours, default_settings()),
        base: Some(Worker::new(base, default_settings())),
    };
    let flags = Flags { warmups: 0, repeats: 0, threads: 1 };
    let Plan { mut run, counted, missing, .. } =
        selection.plan(&sides, Extent::CountsOnly, flags)?;
    run.notes.insert(0, note);
    counts::count(&mut run, &sides, &counted)?;
    run.conclude();
    run.regressions = judge_counts(&run, tolerance);
    run.regressions.extend(missing.iter().map(|name| format!("{name}: the workload is missing")));
    Ok(run)
}

pub fn compare(first: &Path, second: &Path) -> Result<Vec<String>> {
    let mut run = Run::load(second)?.beside(&Run::load(first)?)?;
    run.regressions = judge_counts(&run, DEFAULT_TOLERANCE);
    println!("{}", report::terminal(&run));
    Ok(run.failures())
}
