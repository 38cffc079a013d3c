//! Measures the harness's own error rates, on unchanged code and on planted faults.

use std::fs;
use std::num::NonZeroUsize;

use anyhow::{Context, Result, ensure};
use parqtune_measure::{DEFAULT_TOLERANCE, Flags, MAX_ROUNDS, StoppingRule, Verdict};

use crate::bench::{LONG_MAX_SECONDS, LOOP_PRECISION};
use crate::binaries::{Binaries, Scratch, target};
use crate::gate;
use crate::selection::{Extent, Plan, Selection};
use crate::timer::Timer;
use crate::worker::{Sides, Worker, default_settings};

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    subject: Subject,
}

#[derive(clap::Subcommand)]
enum Subject {
    /// Comparisons of unchanged code, and of a 5% slowdown
    Verdicts {
        /// The comparisons of the slowdown; unchanged code gets twice as many
        #[arg(long, default_value = "20")]
        runs: NonZeroUsize,
    },
    /// The gate, on the working tree and a separate build of HEAD
    GateUnchanged {
        /// Only workloads whose name contains this
        filter: Option<String>,
        /// How often the gate runs
        #[arg(long, default_value = "10")]
        runs: NonZeroUsize,
    },
    /// The gate on four faults, each planted in a scratch copy of HEAD
    GateFaults {
        /// Plant only those whose name contains this
        #[arg(long, value_name = "TEXT")]
        fault: Option<String>,
    },
}

/// A regression, as an edit of one file.
struct Fault {
    name: &'static str,
    file: &'static str,
    old: &'static str,
    new: &'static str,
    /// The workload that the gate must name.
    workload: &'static str,
    /// What it must say of it.
    finding: &'static str,
}

const FAULTS: [Fault; 4] = [
    Fault {
        name: "3% more instructions in a loop",
        file: "crates/cache/src/column.rs",
        old: "freed_bytes += entry.bytes;",
        // Each entry takes 390 instructions in all.
        new: r#"freed_bytes += entry.bytes; unsafe { std::arch::asm!(".rept 12", "nop", ".endr", options(nomem, nostack, preserves_flags)) };"#,
        workload: "cache/cleanup",
        finding: "instructions rose",
    },
    Fault {
        name: "cleanup that rescans from 0",
        file: "crates/cache/src/column.rs",
        old: "let mut freed_bytes = 0;",
        new: "let mut freed_bytes = 0; for batch in 0..slowest.unwrap_or(0) { let _ = std::hint::black_box(self.find(batch)); }",
        workload: "cache/cleanup",
        finding: "growth exponent rose",
    },
    Fault {
        name: "nanosecond times cut to 32 bits",
        file: "crates/compare/src/arrow.rs",
        old: "V::I64(fixed::<Time64NanosecondType>(array, order))",
        new: "V::I32(Fixed { values: fixed::<Time64NanosecondType>(array, order).values.iter().map(|&time| time as i32).collect(), floats: order.floats })",
        workload: "sort/time-ns",
        finding: "differs",
    },
    Fault {
        name: "an allocation for each row",
        file: "crates/sort/src/sorter.rs",
        old: "let mut order = vec![0; keys.row_count()];",
        new: "let mut order: Vec<u32> = (0..keys.row_count()).map(|_| *std::hint::black_box(Box::new(0))).collect();",
        workload: "sort/i64/random",
        finding: "allocations rose",
    },
];

pub fn run(args: &Args) -> Result<Vec<String>> {
    match &args.subject {
        Subject::Verdicts { runs } => verdicts(runs.get()),
        Subject::GateUnchanged { filter, runs } => gate_unchanged(filter.clone(), runs.get()),
        Subject::GateFaults { fault } => gate_faults(fault.as_deref().unwrap_or_default()),
    }
}

/// Each comparison is a run of its own, which gets the least correction and so the most alarms.
fn verdicts(runs: usize) -> Result<Vec<String>> {
    let sides = Sides { ours: Worker::new(Binaries::of_loops()?, default_settings()), base: None };
    let tally = |filter: &str, runs: usize, counted: &[Verdict]| -> Result<usize> {
        let selection = Selection { filter: Some(filter.into()), ..Selection::default() };
        let mut verdicts = Vec::new();
        for _ in 0..runs {
            let flags = Flags { warmups: 1, repeats: MAX_ROUNDS, threads: 1 };
            let Plan { mut run, single_threaded, .. } =
                selection.plan(&sides, Extent::Default, flags)?;
            run.stopping_rule = Some(StoppingRule::new(LOOP_PRECISION, None, LONG_MAX_SECONDS));
            run.measure(&mut Timer::new(&sides, 1, single_threaded), |_| true);
            run.conclude();
            ensure!(run.failures().is_empty(), "{}", run.failures().join("; "));
            verdicts.push(run.comparisons[0].verdict);
        }
        let count =
            |wanted: &[Verdict]| verdicts.iter().filter(|verdict| wanted.contains(verdict)).count();
        let all = [Verdict::Faster, Verdict::Slower, Verdict::Equivalent, Verdict::Inconclusive];
        println!(
            "{filter}, {runs} runs: {}",
            all.map(|verdict| format!("{} {verdict:?}", count(&[verdict]))).join(", ")
        );
        Ok(count(counted))
    };
    let alarms = tally("calibration/unchanged", 2 * runs, &[Verdict::Faster, Verdict::Slower])?;
    let caught = tally("calibration/slower", runs, &[Verdict::Slower])?;
    Ok(excesses(runs, alarms, caught))
}

/// One false alarm in 40 and one miss in 10 are allowed, each rounded up.
fn excesses(runs: usize, alarms: usize, caught: usize) -> Vec<String> {
    let (unchanged, most, least) = (2 * runs, runs.div_ceil(20), runs - runs.div_ceil(10));
    let too_many = (alarms > most)
        .then(|| format!("{alarms} false alarms in {unchanged} comparisons; the limit is {most}"));
    let too_few = (caught < least)
        .then(|| format!("{caught} of {runs} slowdowns were caught; at least {least} must be"));
    too_many.into_iter().chain(too_few).collect()
}

fn gate_unchanged(filter: Option<String>, runs: usize) -> Result<Vec<String>> {
    let (base, ours) = (Binaries::of_revision("HEAD")?, Binaries::of_working_tree()?);
    let (selection, mut failures) = (Selection { filter, ..Selection::default() }, Vec::new());
    for attempt in 1..=runs {
        let found =
            gate::judge(ours.clone(), base.clone(), &selection, DEFAULT_TOLERANCE)?.failures();
        println!("run {attempt}: {}", if found.is_empty() { "passed" } else { "failed" });
        failures.extend(found);
    }
    Ok(failures)
}

fn gate_faults(filter: &str) -> Result<Vec<String>> {
    let faults = Vec::from_iter(FAULTS.into_iter().filter(|fault| fault.name.contains(filter)));
    ensure!(!faults.is_empty(), "no fault has `{filter}` in its name");
    let (base, folder) = (Binaries::of_revision("HEAD")?, target().join("xtask/scratch"));
    Binaries::of_working_tree()?;
    let scratch = Scratch::of("HEAD")?;
    let tree = &scratch.tree;
    let mut missed = Vec::new();
    for Fault { name, file, old, new, workload, finding } in faults {
        let source = fs::read_to_string(tree.join(file))?;
        let (before, after) =
            source.split_once(old).with_context(|| format!("{file} no longer has `{old}`"))?;
        fs::write(tree.join(file), [before, new, after].concat())?;
        let faulty = scratch.build(&folder, name.into())?;
        fs::write(tree.join(file), source)?;
        let selection = Selection { suite: vec![workload.into()], ..Selection::default() };
        let found = gate::judge(faulty, base.clone(), &selection, DEFAULT_TOLERANCE)?.failures();
        println!("{name}:\n  {}", found.join("\n  "));
        let is_caught =
            found.iter().any(|line| line.starts_with(workload) && line.contains(finding));
        missed.extend((!is_caught).then(|| format!("the gate missed {name}")));
    }
    Ok(missed)
}

#[cfg(test)]
mod tests {
    #[test]
    fn twenty_runs_allow_one_alarm_and_two_misses() {
        let found = [(1, 18), (2, 18), (1, 17), (2, 17)]
            .map(|(alarms, caught)| super::excesses(20, alarms, caught).len());
        assert_eq!(found, [0, 1, 1, 2]);
    }

    #[test]
    fn every_fault_can_still_be_planted() {
        for fault in super::FAULTS {
            let source = std::fs::read_to_string(crate::root().join(fault.file)).unwrap();
            assert_eq!(source.matches(fault.old).count(), 1, "{}", fault.name);
        }
    }
}
