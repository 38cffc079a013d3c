//! Runs the peers that live in Python, through `benches/peers/driver.py`.

use std::fs::File;
use std::io::BufReader;
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail, ensure};
use arrow_array::RecordBatch;
use arrow_ipc::reader::StreamReader;
use parqtune_measure::process::Usage;
use parqtune_measure::protocol::Settings;
use serde_json::Value;

use crate::harness::{self, Checked, Outcome};

/// The engines that are peers, if they are installed.
pub fn engines(settings: &Settings) -> &'static [&'static str] {
    if settings.driver.is_empty() { &[] } else { &["duckdb", "polars", "datafusion"] }
}

/// Runs one job in a fresh process, and returns what its timed part used.
pub fn drive(job: Value, settings: &Settings) -> Result<Usage> {
    run_driver(job, settings, Stdio::null())
}

/// Like [`drive`], for a job that runs warm. In an interleaved round the driver inherits xtask's
/// socket, and times the slices itself.
pub fn drive_in_slices(mut job: Value, context: &harness::Context) -> Result<Usage> {
    job["is_interleaved"] = context.is_interleaved.into();
    run_driver(job, &context.settings, Stdio::inherit())
}

fn run_driver(mut job: Value, settings: &Settings, stdin: Stdio) -> Result<Usage> {
    job["threads"] = settings.threads.into();
    let (python, script) = settings.driver.split_first().context("this needs --peers")?;
    let output = Command::new(python).args(script).arg(job.to_string()).stdin(stdin).output()?;
    let errors = String::from_utf8_lossy(&output.stderr);
    ensure!(
        output.status.success(),
        "the driver failed: {}",
        errors.trim().lines().last().unwrap_or_default()
    );
    Ok(serde_json::from_slice(&output.stdout)?)
}

/// A table that the driver wrote. The first batch is empty, so that there always is one.
pub fn read_result(path: &Path) -> Result<Vec<RecordBatch>> {
    let reader = StreamReader::try_new(BufReader::new(File::open(path)?), None)?;
    Ok([Ok(RecordBatch::new_empty(reader.schema()))]
        .into_iter()
        .chain(reader)
        .collect::<Result<_, _>>()?)
}

/// Work in another process, which times itself.
pub struct Elsewhere<C>(pub C);

impl<F, C: FnOnce() -> Result<Checked>> Outcome<F> for Elsewhere<C> {
    fn drain(self) -> Result<()> {
        bail!("this peer runs in another process, so it can only be timed")
    }

    fn check(self, _: &F) -> Result<Checked> {
        self.0()
    }
}
