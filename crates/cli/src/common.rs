//! What all commands share: their outcome, and how they print.

use std::fmt::Display;
use std::fs::File;
use std::io::{self, Read, Write};
use std::num::NonZero;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use indicatif::{ProgressBar, ProgressStyle};
use parqtune_io::{CommitError, FileVersion, input_log};
use parqtune_sort::Threads;
use parqtune_text::printable;
use parqtune_text::units::count;
use serde::Serialize;

/// The flags of every command that reads Parquet.
#[derive(clap::Args)]
pub struct Shared {
    /// Print JSON
    #[arg(long)]
    pub json: bool,
    /// The threads to use [default: every core]
    #[arg(long, value_name = "N")]
    threads: Option<NonZero<u16>>,
    /// Replace an output file that exists
    #[arg(long)]
    pub overwrite: bool,
}

impl Shared {
    pub fn threads(&self) -> usize {
        Threads::count_for(self.threads.map_or(0, |threads| threads.get().into()))
    }

    /// Prints a result as JSON, or as lines in which control characters are spelled out.
    pub fn report(
        &self,
        result: &impl Serialize,
        lines: impl FnOnce() -> Vec<String>,
    ) -> Result<()> {
        let text = || lines().iter().map(|line| printable(line)).collect::<Vec<_>>().join("\n");
        Ok(print(if self.json { serde_json::to_string_pretty(result)? } else { text() })?)
    }
}

/// What a command that ran has found.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Finding {
    Nothing,
    Difference,
}

/// Writes a result to standard output, provided that no input has changed since it was opened. A closed
/// pipe is no error, so that the exit code still gives the result.
pub fn print(text: impl Display) -> io::Result<()> {
    input_log::verify().map_err(io::Error::other)?;
    match writeln!(io::stdout().lock(), "{text}") {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        written => written,
    }
}

/// Writes a remark to standard error, if that is still open.
pub fn note(text: impl Display) {
    let _ = writeln!(io::stderr().lock(), "{text}");
}

/// Writes a library's remarks to standard error.
pub fn notes(remarks: &[String]) {
    remarks.iter().for_each(|remark| note(format!("note: {}", printable(remark))));
}

/// Such as `1 file` or `1,024 files`.
pub fn plural(amount: u64, noun: &str) -> String {
    format!("{} {noun}{}", count(amount), if amount == 1 { "" } else { "s" })
}

/// Reads `path`, and fails if it is a regular file that is modified meanwhile.
fn read_input(path: &Path) -> io::Result<Vec<u8>> {
    let mut file = File::open(path)?;
    let metadata = file.metadata()?;
    let mut bytes = Vec::new();
    file.read_to_end(&mut bytes)?;
    if metadata.is_file() {
        FileVersion::from(&metadata)
            .check(&(&file.metadata()?).into())
            .map_err(io::Error::other)?;
    }
    Ok(bytes)
}

/// Reads a text file in UTF-8, or in UTF-16 with a byte order mark.
pub fn read_text(path: &Path) -> Result<String> {
    let bytes = read_input(path).with_context(|| format!("cannot read {}", path.display()))?;
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
    ensure!(
        !is_malformed && !text.contains('\0'),
        "{} is not UTF-8 text; save it with that encoding",
        path.display()
    );
    Ok(text.into_owned())
}

/// An error and its causes on one line, without those that an earlier message already quotes.
pub fn describe(error: &anyhow::Error) -> String {
    let mut description = String::new();
    for cause in error.chain() {
        let message = cause.to_string();
        if description.is_empty() {
            description = message;
        } else if !description.contains(&message) {
            description = format!("{description}: {message}");
        }
        if let Some(CommitError::AlreadyExists { .. }) = cause.downcast_ref() {
            description.push_str("; add --overwrite to replace it");
        }
    }
    description
}

/// A bar on standard error, which shows only on a terminal.
pub fn progress(steps: u64) -> ProgressBar {
    let style = ProgressStyle::with_template("{bar:40} {percent}% {elapsed} {wide_msg}")
        .expect("the template is valid");
    ProgressBar::new(steps).with_style(style).with_finish(indicatif::ProgressFinish::AndClear)
}

/// A count of rows on standard error, which shows only on a terminal.
pub fn spinner(is_wanted: bool) -> ProgressBar {
    let style = ProgressStyle::with_template("{spinner} {human_pos} rows, {elapsed}")
        .expect("the template is valid");
    let spinner = if is_wanted { ProgressBar::new_spinner() } else { ProgressBar::hidden() };
    spinner.with_style(style).with_finish(indicatif::ProgressFinish::AndClear)
}
