//! `parqtune bench`: paired rounds of any two commands, or of a project's benchmarks at two revisions.

mod cargo;
mod commands;
mod csv;
mod difference;
mod tables;

use std::num::NonZero;
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use anyhow::{Result, bail};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use parqtune_measure::arguments::{parse_percentage, parse_positive_number};
use parqtune_measure::{Flags, Identity, MAX_ROUNDS, Run, StoppingRule};

use crate::common::{self, Finding};
use crate::output::OutputFile;

const DEFAULT_MAX_SECONDS: f64 = 60.0;

#[derive(clap::Args)]
#[command(
    override_usage = "parqtune bench --before <CMD> --after <CMD> --input <PATH>... [OPTIONS]
       parqtune bench --cargo-bench <NAME> --base <REV> [FILTER] [OPTIONS]"
)]
pub struct Args {
    #[command(flatten)]
    commands: Option<commands::CommandArgs>,
    #[command(flatten)]
    cargo: Option<cargo::CargoArgs>,
    #[command(flatten)]
    run: RunArgs,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Sampling and output")]
struct RunArgs {
    /// Rounds to run first and discard
    #[arg(long, default_value_t = 1)]
    warmups: usize,
    /// Run exactly this many rounds, instead of sampling until there is a verdict
    #[arg(long, conflicts_with_all = ["precision", "max_time"])]
    repeats: Option<NonZero<usize>>,
    /// Sample until there is a verdict and the 95% interval is within this many percent either way [default: 10, or 3 with --cargo-bench]
    #[arg(long, value_name = "PERCENT", value_parser = parse_percentage)]
    precision: Option<f64>,
    /// Start no round of a comparison after this time [default: 60, but at least 8 rounds]
    #[arg(long, value_name = "SECONDS", value_parser = parse_positive_number)]
    max_time: Option<f64>,
    /// The seconds after which a command is killed
    #[arg(long, value_name = "SECONDS", default_value = "3600")]
    timeout: NonZero<u64>,
    /// Given to the commands as {threads}, RAYON_NUM_THREADS, OMP_NUM_THREADS and POLARS_MAX_THREADS
    #[arg(long, default_value = "1")]
    threads: NonZero<usize>,
    /// Write the run's record here
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Replace the record if it exists
    #[arg(long)]
    overwrite: bool,
    /// Print the run's record, not a table
    #[arg(long)]
    json: bool,
}

impl RunArgs {
    /// Returns a run without workloads. `default_precision` is a fraction.
    fn create_run(&self, default_precision: f64) -> Result<Run> {
        let arguments = std::env::args_os().skip(1);
        let arguments =
            Vec::from_iter(arguments.map(|argument| argument.to_string_lossy().into_owned()));
        let command =
            format!("parqtune {}", shlex::try_join(arguments.iter().map(String::as_str))?);
        let flags = Flags {
            warmups: self.warmups,
            repeats: self.repeats.map_or(MAX_ROUNDS, NonZero::get),
            threads: self.threads.get(),
        };
        let mut run = Run::new(command, Identity::new(flags));
        if self.repeats.is_none() {
            let precision = self.precision.unwrap_or(default_precision);
            run.stopping_rule =
                Some(StoppingRule::new(precision, self.max_time, DEFAULT_MAX_SECONDS));
        }
        Ok(run)
    }

    fn timeout(&self) -> Duration {
        Duration::from_secs(self.timeout.get())
    }

    fn set_thread_count(&self, command: &mut Command) {
        for name in ["RAYON_NUM_THREADS", "OMP_NUM_THREADS", "POLARS_MAX_THREADS"] {
            command.env(name, self.threads.to_string());
        }
    }

    /// Writes the record to `record_output`, and then prints it or `report`.
    fn write_results(
        &self,
        run: &Run,
        record_output: Option<OutputFile>,
        report: &str,
    ) -> Result<()> {
        let record = serde_json::to_string_pretty(run)?;
        if let Some(output) = record_output {
            output.write_bytes(record.as_bytes())?;
        }
        Ok(common::print(if self.json { &record } else { report })?)
    }
}

/// Returns a count of samples on standard error, which shows only on a terminal.
fn create_progress() -> ProgressBar {
    let style = ProgressStyle::with_template("{spinner} {pos} samples, {elapsed} {wide_msg}")
        .expect("the template is valid");
    ProgressBar::new_spinner().with_style(style).with_finish(ProgressFinish::AndClear)
}

pub fn run(args: &Args) -> Result<Finding> {
    match (&args.commands, &args.cargo) {
        (Some(commands), None) => commands::compare_commands(commands, &args.run),
        (None, Some(cargo)) => cargo::compare_revisions(cargo, &args.run),
        _ => bail!("pass either --before, --after and --input, or --cargo-bench and --base"),
    }
}
