//! Runs the tests, builds the benchmarks, runs the instruments and writes the reports.

mod advice;
#[cfg(target_os = "linux")]
mod affinity;
mod bench;
mod binaries;
mod counts;
mod fixes;
mod flamegraph;
mod gate;
#[cfg(test)]
mod manual;
mod peers;
mod python;
mod selection;
mod self_test;
mod test;
mod timer;
mod worker;

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;
use parqtune_measure::protocol::{Action, Conformance, Settings};
use parqtune_text::printable;

#[derive(Parser)]
#[command(name = "cargo xtask", bin_name = "cargo xtask")]
enum Command {
    /// Run `cargo test --workspace`, then check the output of the command with seven other readers
    Test(test::Args),
    /// Measure the workloads before and after, beside their peers
    Bench(bench::Args),
    /// Draw where the time goes before and after, and the difference
    Flamegraph(flamegraph::Args),
    /// Fail if a count or an output got worse since the baseline revision
    Gate(gate::Args),
    /// Compare the counts and outputs of two saved records
    Compare {
        /// The earlier run.json
        first: PathBuf,
        /// The later run.json
        second: PathBuf,
    },
    /// Scan and rewrite every Parquet file in a folder, and check the results with other readers
    Conformance {
        /// The folder
        folder: PathBuf,
        /// Do not install pyarrow, DuckDB and Polars to read the rewrites
        #[arg(long)]
        no_peers: bool,
    },
    /// Test the advisor's predictions against layouts that are really written
    Advice(advice::Args),
    /// Generate a Parquet file and print its path
    Fixture {
        /// lineitem, events or narrow
        name: String,
    },
    /// Measure how often the verdicts and the gate are wrong
    SelfTest(self_test::Args),
}

/// The workspace's folder.
fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("xtask is in the workspace")
}

fn ask<T: serde::de::DeserializeOwned>(action: Action, settings: Settings) -> Result<T> {
    let worker = worker::Worker::new(binaries::Binaries::of_working_tree()?, settings);
    worker.ask(&worker.binaries.timed, action)
}

/// Runs the command, and returns what it found wrong.
fn run(command: Command) -> Result<Vec<String>> {
    match command {
        Command::Test(args) => test::run(&args),
        Command::Bench(args) => bench::run(&args),
        Command::Flamegraph(args) => flamegraph::run(&args).map(|()| Vec::new()),
        Command::Gate(args) => gate::run(&args),
        Command::Compare { first, second } => gate::compare(&first, &second),
        Command::Conformance { folder, no_peers } => {
            let driver = if no_peers { Vec::new() } else { peers::install()?.0 };
            let Conformance {
                files,
                encrypted,
                scans,
                pruned_scans,
                rewrites,
                peer_reads,
                notes,
                failures,
            } = ask(
                Action::Conformance(std::path::absolute(folder)?),
                Settings { driver, ..worker::default_settings() },
            )?;
            println!("{files} files: {encrypted} refused as encrypted, {} failed.", failures.len());
            println!("{scans} scans gave the right rows, and {pruned_scans} of them skipped some.");
            println!(
                "{rewrites} rewrites passed `verify`, and were compared {peer_reads} times in pyarrow, DuckDB and Polars."
            );
            notes.iter().for_each(|note| println!("{}", printable(note)));
            Ok(failures)
        }
        Command::Advice(args) => advice::run(&args),
        Command::Fixture { name } => {
            println!(
                "{}",
                ask::<PathBuf>(Action::Fixture(name), worker::default_settings())?.display()
            );
            Ok(Vec::new())
        }
        Command::SelfTest(args) => self_test::run(&args),
    }
}

fn main() -> ExitCode {
    match run(Command::parse()) {
        Ok(failures) => {
            failures.iter().for_each(|failure| eprintln!("failed: {}", printable(failure)));
            ExitCode::from(u8::from(!failures.is_empty()))
        }
        Err(error) => {
            eprintln!("error: {}", printable(&format!("{error:#}")));
            ExitCode::from(2)
        }
    }
}
