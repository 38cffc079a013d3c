//! Runs one criterion benchmark in a process of its own, and reads its time.
//!
//! What differs between versions of criterion is probed with `--list`:
//!
//! | Version | Selects a benchmark by | Shortest measurement |
//! |---|---|---|
//! | 0.5 and later | `--exact` | any |
//! | 0.4 | regular expression | any |
//! | 0.3 | regular expression, or substring in 0.3.0 | one second |

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail, ensure};
use indicatif::ProgressBar;
use parqtune_io::PrivateDirectory;
use parqtune_measure::process::{self, Usage};
use parqtune_measure::{Reading, Role, Sampler, Variant, Workload, median};
use serde::Deserialize;

use super::build::BenchTarget;
use crate::bench::{RunArgs, create_progress};
use crate::{common, interrupt};

/// Short, so that the two sides of a round see the same state of the machine.
const WARM_UP_SECONDS: f64 = 0.01;
const MEASUREMENT_SECONDS: f64 = 0.02;

/// Criterion accepts no fewer samples.
const MIN_SAMPLE_SIZE: usize = 10;

/// Many samples are each shorter than a scheduler's time slice, so preemption misses their median.
const MAX_SAMPLE_SIZE: usize = 50;

/// Criterion's own statistics are not used, but it cannot skip them.
const BOOTSTRAP_RESAMPLE_COUNT: &str = "10";

/// Criterion cuts a longer name, at a character boundary, and appends `...`.
const MAX_TITLE_BYTES: usize = 100;

const MAX_ERROR_LINES: usize = 4;

#[derive(Clone, Copy)]
enum FilterSyntax {
    Exact,
    Regex,
    Substring,
}

impl FilterSyntax {
    /// Returns arguments that select the benchmark that is listed as `title`, and rarely others.
    fn create_arguments(self, title: &str) -> Vec<String> {
        // Filters match the full name, but criterion lists it truncated, and numbers duplicates.
        let unnumbered = match title.rsplit_once(" #") {
            Some((stem, number)) if number.parse::<u32>().is_ok() => stem,
            _ => title,
        };
        let prefix = match unnumbered.strip_suffix("...") {
            Some(prefix) if prefix.len() > MAX_TITLE_BYTES - char::MAX_LEN_UTF8 => prefix,
            _ => unnumbered,
        };
        let filter = match self {
            Self::Exact if prefix == title => {
                return vec!["--exact".into(), "--".into(), title.into()];
            }
            Self::Substring => prefix.to_owned(),
            _ if prefix == title => format!("^{}$", escape_regex(title)),
            _ => format!("^{}", escape_regex(prefix)),
        };
        vec!["--".into(), filter]
    }
}

fn escape_regex(text: &str) -> String {
    let mut escaped = String::new();
    for character in text.chars() {
        if r"\.+*?()|[]{}^$".contains(character) {
            escaped.push('\\');
        }
        escaped.push(character);
    }
    escaped
}

/// Criterion's `benchmark.json`.
#[derive(Deserialize)]
struct BenchmarkId {
    title: String,
}

/// Criterion's `sample.json`. Early 0.3 versions write the two fields as an array.
#[derive(Deserialize)]
struct SavedSample {
    iters: Vec<f64>,
    /// The nanoseconds of each batch of iterations.
    times: Vec<f64>,
}

/// Returns the path of the samples of the benchmark `title`, which are at some depth under `directory`.
fn find_sample_file(directory: &Path, title: &str) -> Result<Option<PathBuf>> {
    if let Ok(json) = fs::read(directory.join("new/benchmark.json"))
        && serde_json::from_slice::<BenchmarkId>(&json)?.title == title
    {
        return Ok(Some(directory.join("new/sample.json")));
    }
    for entry in directory.read_dir()? {
        let entry = entry?;
        if entry.file_type()?.is_dir()
            && let Some(path) = find_sample_file(&entry.path(), title)?
        {
            return Ok(Some(path));
        }
    }
    Ok(None)
}

/// Returns the median time of one iteration.
fn read_iteration_seconds(directory: &Path, title: &str) -> Result<f64> {
    let path = find_sample_file(directory, title)?.context("wrote no sample.json under CRITERION_HOME; it must use criterion's default output directory")?;
    let sample: SavedSample =
        serde_json::from_slice(&fs::read(path)?).context("wrote an invalid sample.json")?;
    let batches = sample.times.iter().zip(&sample.iters);
    let seconds =
        Vec::from_iter(batches.map(|(nanoseconds, iterations)| nanoseconds / iterations / 1e9));
    let seconds = median(&seconds).context("wrote a sample.json without samples")?;
    ensure!(seconds > 0.0 && seconds.is_finite(), "measured {seconds} s for an iteration");
    Ok(seconds)
}

/// A copy of an executable for one process, which is removed on drop.
///
/// Byte-identical files differed by up to 4% in every run, for as long as each existed, presumably through
/// the physical addresses of their cached pages. A new copy for each process turns that bias into noise.
struct ExecutableCopy(PathBuf);

impl ExecutableCopy {
    /// Copies `executable` within its directory, so that paths relative to it stay valid.
    fn create(executable: &Path) -> Result<Self> {
        let copy = Self(executable.with_added_extension("copy"));
        // A run that was killed leaves its copy behind.
        let _ = fs::remove_file(&copy.0);
        fs::copy(executable, &copy.0)
            .with_context(|| format!("cannot create {}", copy.0.display()))?;
        Ok(copy)
    }
}

impl Drop for ExecutableCopy {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.0);
    }
}

/// One side's benchmark executable.
pub struct Harness<'a> {
    target: BenchTarget,
    run_args: &'a RunArgs,
    names: Vec<String>,
    filter_syntax: FilterSyntax,
    accepts_fractional_seconds: bool,
}

impl<'a> Harness<'a> {
    /// Lists the benchmarks of `target` that match `filter`, and finds which flags it accepts.
    pub fn probe(target: BenchTarget, filter: Option<&str>, run_args: &'a RunArgs) -> Result<Self> {
        let mut harness = Self {
            target,
            run_args,
            names: Vec::new(),
            filter_syntax: FilterSyntax::Substring,
            accepts_fractional_seconds: false,
        };
        let filter_arguments = filter.map_or(Vec::new(), |filter| vec!["--".into(), filter.into()]);
        harness.names = harness.list_benchmarks(&filter_arguments).context(
            "cannot list the benchmarks, which must use criterion with `harness = false`",
        )?;
        let Some(first_name) = harness.names.first() else {
            return Ok(harness);
        };
        for syntax in [FilterSyntax::Exact, FilterSyntax::Regex] {
            // `--exact` is passed only for a name that is not truncated or numbered.
            let arguments = syntax.create_arguments(first_name);
            let is_exercised = matches!(syntax, FilterSyntax::Regex) || arguments[0] == "--exact";
            if is_exercised
                && harness.list_benchmarks(&arguments).is_ok_and(|names| names.contains(first_name))
            {
                harness.filter_syntax = syntax;
                break;
            }
        }
        let arguments = ["--warm-up-time".to_owned(), WARM_UP_SECONDS.to_string()];
        harness.accepts_fractional_seconds = harness.list_benchmarks(&arguments).is_ok();
        Ok(harness)
    }

    pub fn names(&self) -> &[String] {
        &self.names
    }

    /// Runs the executable as `cargo bench` does, but with criterion's files and its output in `directory`.
    fn run_executable(&self, arguments: &[String], directory: &Path) -> Result<Usage> {
        let log_path = directory.join("stderr");
        let executable = ExecutableCopy::create(&self.target.executable)?;
        let mut command = Command::new(&executable.0);
        command
            .args(["--bench", "--noplot"])
            .args(arguments)
            .current_dir(&self.target.package_directory);
        command.env("CARGO_MANIFEST_DIR", &self.target.package_directory);
        // Early 0.3 versions know only the second variable.
        command
            .env("CRITERION_HOME", directory.join("criterion"))
            .env("CARGO_TARGET_DIR", directory);
        command.env_remove("CARGO_CRITERION_PORT").env("RUST_BACKTRACE", "0");
        self.run_args.set_thread_count(&mut command);
        command.stdin(Stdio::null());
        command.stdout(File::create(directory.join("stdout"))?).stderr(File::create(&log_path)?);
        match process::run(&mut command, self.run_args.timeout(), &interrupt::IS_TERMINATING) {
            Ok(usage) => Ok(usage),
            Err(error) => {
                let log = String::from_utf8_lossy(&fs::read(&log_path)?).into_owned();
                let lines =
                    Vec::from_iter(log.lines().map(str::trim).filter(|line| !line.is_empty()));
                match &lines[lines.len().saturating_sub(MAX_ERROR_LINES)..] {
                    [] => bail!(error),
                    last_lines => bail!("{error}: {}", last_lines.join(" ")),
                }
            }
        }
    }

    fn list_benchmarks(&self, arguments: &[String]) -> Result<Vec<String>> {
        let directory = PrivateDirectory::create_in(&std::env::temp_dir())?;
        self.run_executable(&[&["--list".to_owned()], arguments].concat(), directory.path())?;
        let mut names = Vec::new();
        for line in String::from_utf8_lossy(&fs::read(directory.path().join("stdout"))?).lines() {
            if let Some(name) = line.strip_suffix(": benchmark").or(line.strip_suffix(": bench"))
                && !names.iter().any(|known| known == name)
            {
                names.push(name.to_owned());
            }
        }
        Ok(names)
    }
}

/// Takes samples from the two sides, with the same settings for both.
pub struct CriterionSampler<'a> {
    base: Harness<'a>,
    ours: Harness<'a>,
    /// The benchmark that is being measured, and the sample size that its first time suggests.
    calibration: Option<(String, usize)>,
    progress: ProgressBar,
}

impl<'a> CriterionSampler<'a> {
    pub fn new(base: Harness<'a>, ours: Harness<'a>) -> Self {
        Self { base, ours, calibration: None, progress: create_progress() }
    }

    pub fn needs_whole_seconds(&self) -> bool {
        !(self.base.accepts_fractional_seconds && self.ours.accepts_fractional_seconds)
    }

    fn measure_benchmark(&mut self, name: &str, role: Role, directory: &Path) -> Result<Reading> {
        let harness = if role == Role::After { &self.ours } else { &self.base };
        let calibrated_size = match &self.calibration {
            Some((calibrated_name, sample_size)) if calibrated_name == name => Some(*sample_size),
            _ => None,
        };
        let min_seconds = if self.needs_whole_seconds() { 1.0 } else { 0.0 };
        let mut arguments = vec![
            "--warm-up-time".to_owned(),
            WARM_UP_SECONDS.max(min_seconds).to_string(),
            "--measurement-time".to_owned(),
            MEASUREMENT_SECONDS.max(min_seconds).to_string(),
            "--sample-size".to_owned(),
            calibrated_size.unwrap_or(MIN_SAMPLE_SIZE).to_string(),
            "--nresamples".to_owned(),
            BOOTSTRAP_RESAMPLE_COUNT.to_owned(),
        ];
        arguments.extend(harness.filter_syntax.create_arguments(name));
        let process_usage = harness.run_executable(&arguments, directory)?;
        let wall_seconds = read_iteration_seconds(directory, name)?;
        if calibrated_size.is_none() {
            let iteration_count = (MEASUREMENT_SECONDS / wall_seconds) as usize;
            self.calibration =
                Some((name.to_owned(), iteration_count.clamp(MIN_SAMPLE_SIZE, MAX_SAMPLE_SIZE)));
        }
        // Criterion measures no CPU time, so an iteration gets the average of its process.
        let cpu_seconds = wall_seconds * process_usage.cpu_seconds / process_usage.wall_seconds;
        Ok(Reading {
            usage: Usage { wall_seconds, cpu_seconds, ..process_usage },
            ..Reading::default()
        })
    }
}

impl Sampler for CriterionSampler<'_> {
    fn sample(
        &mut self,
        workload: &Workload,
        variant: &Variant,
        directory: &Path,
    ) -> Result<Reading, String> {
        self.progress.set_message(parqtune_text::printable(&workload.name));
        let reading = self.measure_benchmark(&workload.name, variant.role, directory);
        self.progress.inc(1);
        reading.map_err(|error| common::describe(&error))
    }
}
