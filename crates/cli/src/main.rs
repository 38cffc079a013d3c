//! The `parqtune` command: arguments in, text out.

mod advise;
mod bench;
mod common;
mod explain;
mod inspect;
mod interrupt;
mod output;
mod rewrite;
mod scan;
mod verify;

use std::io;
use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory, Parser};
use parqtune_io::input_log;
use parqtune_text::printable;

use crate::common::Finding;
use crate::interrupt::SignalThread;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Reads less of your Parquet files, and proves it.
///
/// Exit 0: done. Exit 1: a difference was found. Exit 2: could not run.
#[derive(Parser)]
#[command(name = "parqtune", version)]
enum Command {
    /// Show how files are laid out, and how well each column can be pruned
    Inspect(inspect::Args),
    /// Show what a condition lets a scan skip, and why not more
    Explain(explain::Args),
    /// Print the rows that match a condition
    Scan(scan::Args),
    /// Sort, merge, compact, split or recompress files, and change nothing else
    Rewrite(rewrite::Args),
    /// Check a file against its own claims, or two tables against each other
    Verify(verify::Args),
    /// Predict which layout suits some queries, and prove it
    Advise(advise::Args),
    /// Time two commands, or criterion benchmarks at two revisions, in paired rounds
    Bench(bench::Args),
    /// Print the completion script for a shell
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
}

fn run(command: Command) -> Result<Finding> {
    match command {
        Command::Inspect(args) => inspect::run(&args),
        Command::Explain(args) => explain::run(&args),
        Command::Scan(args) => scan::run(&args),
        Command::Rewrite(args) => rewrite::run(&args),
        Command::Verify(args) => verify::run(&args),
        Command::Advise(args) => advise::run(&args),
        Command::Bench(args) => bench::run(&args),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Command::command(), "parqtune", &mut script);
            common::print(String::from_utf8(script)?)?;
            Ok(Finding::Nothing)
        }
    }
}

fn is_closed_pipe(error: &anyhow::Error) -> bool {
    let mut io_errors = error.chain().filter_map(|cause| cause.downcast_ref::<io::Error>());
    io_errors.any(|error| error.kind() == io::ErrorKind::BrokenPipe)
}

/// Silences the panics of the `parquet` crate on corrupt files, which readers convert to errors.
fn install_panic_hook() {
    const DECODER_CRATES: [&str; 3] = ["parquet-", "arrow-", "bytes-"];
    let report_panic = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        let file = panic.location().map_or("", |location| location.file());
        if !DECODER_CRATES.iter().any(|name| file.contains(name)) {
            report_panic(panic);
        }
    }));
}

fn main() -> ExitCode {
    install_panic_hook();
    let command = Command::parse();
    let is_bench = matches!(command, Command::Bench(_));
    let signal_thread = SignalThread::start(is_bench);
    // `bench` hashes its inputs after each command, and reports a change in its run record.
    if !is_bench {
        input_log::enable();
    }
    let mut result = std::panic::catch_unwind(|| run(command))
        .unwrap_or_else(|_| Err(anyhow::anyhow!("a file could not be decoded; it may be corrupt")));
    // A changed input invalidates a result, and is the cause of any error that decoding it gave.
    if let Err(changed) = input_log::verify() {
        result = Err(changed.into());
    }
    if result.is_err()
        && let Some(signal_thread) = signal_thread
    {
        signal_thread.finish();
    }
    match result {
        Ok(Finding::Nothing) => ExitCode::SUCCESS,
        Ok(Finding::Difference) => ExitCode::from(1),
        Err(error) if is_closed_pipe(&error) => ExitCode::SUCCESS,
        Err(error) => {
            common::note(format!("error: {}", printable(&common::describe(&error))));
            ExitCode::from(2)
        }
    }
}
