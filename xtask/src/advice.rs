//! Tests the advisor's predictions against layouts that are really written.

use std::path::PathBuf;

use anyhow::Result;
use parqtune_measure::protocol::{Action, Findings, Settings};
use parqtune_measure::{Flags, Identity};

use crate::worker::default_settings;
use crate::{ask, peers, root};

#[derive(clap::Args)]
pub struct Args {
    /// A further Parquet file to try
    #[arg(long, value_name = "FILE", requires = "predicate")]
    input: Option<PathBuf>,
    /// The condition of one of its queries. Repeat it for more
    #[arg(long = "where", value_name = "SQL", requires = "input")]
    predicate: Vec<String>,
    /// The threads that each side may use
    #[arg(long, default_value_t = 2)]
    threads: usize,
    /// Also write reports/advice.md, to be committed
    #[arg(long)]
    publish: bool,
}

const METHOD: &str = "Each layout is written by `rewrite`, and bytes are a query's mean as `parqtune scan` counts them, footers included. \
The engines' bytes are those that their process reads, with a new connection for each query. Times are medians of five.";

/// Returns the targets that were missed.
pub fn run(args: &Args) -> Result<Vec<String>> {
    let (input, threads) =
        (args.input.as_deref().map(std::path::absolute).transpose()?, args.threads);
    let settings = Settings { threads, driver: peers::install()?.0, ..default_settings() };
    let Findings { report, failures } =
        ask(Action::Advice(input.map(|input| (input, args.predicate.clone()))), settings)?;
    let cpu = Identity::new(Flags { warmups: 0, repeats: 5, threads }).cpu;
    let further = match &args.input {
        Some(_) => {
            " and `--input` for the file that is named below, with a `--where` for each of its conditions"
        }
        None => "",
    };
    let report = format!(
        "# The advisor against written layouts\n\n`cargo xtask advice`{further}, with {threads} threads on {cpu}.\n\n{METHOD}\n{report}"
    );
    println!("{report}");
    if args.publish {
        parqtune_measure::write_atomically(&root().join("reports/advice.md"), report)?;
    }
    Ok(failures)
}
