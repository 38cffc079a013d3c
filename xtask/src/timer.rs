//! Times the variants of a workload: one after another in a pilot round, and then in interleaved slices.
//!
//! Slices of a millisecond cancel the drift of a busy machine. Each round still has fresh processes and
//! gives one ratio, because memory layout biases all the slices of a process alike.

use std::collections::{BTreeSet, HashMap};
use std::io::{BufRead, BufReader, Write};
use std::net::Shutdown;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::time::Instant;

use anyhow::{Context, Result, bail};
use parqtune_measure::protocol::{Action, READY_LINE, Request};
use parqtune_measure::{Reading, Role, Sampler, Variant, Workload, median};
use tempfile::TempDir;

use crate::worker::{Progress, Sides, WorkerProcess};

const MIN_SLICE_SECONDS: f64 = 0.001;

/// How long each variant is timed in a round, at least.
const MIN_TIMED_SECONDS: f64 = 0.03;

/// A process's first run after its idle wait can take twice as long, since its allocator has returned
/// memory to the system. A variant whose runs are shorter than this gets a slice to warm up.
const MAX_WARM_UP_SECONDS: f64 = 0.1;

/// Runs shorter than this get three turns, so that the median leaves out a disturbed one.
const MAX_REPEATED_SECONDS: f64 = 0.5;

/// Beyond this, a process's own bias outweighs the noise of its slices.
const MAX_TURN_COUNT: usize = 60;

/// The process of one variant in one round.
struct TimedProcess {
    process: WorkerProcess,
    socket: BufReader<UnixStream>,
    /// Whether the process times slices. Otherwise it has timed itself and exited.
    is_sliced: bool,
    /// The seconds per run in each turn.
    slice_seconds: Vec<f64>,
    _directory: TempDir,
}

impl TimedProcess {
    /// Starts the process, and waits until it is ready for slices or has exited.
    fn start(
        sides: &Sides,
        workload: &Workload,
        variant: &Variant,
        is_interleaved: bool,
    ) -> Result<Self> {
        let (worker, job) = sides.job(workload, variant);
        let directory = tempfile::tempdir()?;
        let request = Request {
            is_interleaved,
            ..worker.create_request(Action::Time(job), directory.path())
        };
        // Byte-identical executables can differ in speed by 4% for as long as they exist, which
        // would look like a change between two revisions.
        let binary = &worker.binaries.timed;
        let copy = sides.base.is_some().then(|| copy_executable(binary)).transpose()?;
        let (socket, worker_socket) = UnixStream::pair()?;
        let stdin = OwnedFd::from(worker_socket).into();
        let process = WorkerProcess::spawn(copy.as_deref().unwrap_or(binary), &request, stdin)?;
        let mut socket = BufReader::new(socket);
        let mut line = String::new();
        socket.read_line(&mut line)?;
        let is_sliced = line.trim_end() == READY_LINE;
        Ok(Self { process, socket, is_sliced, slice_seconds: Vec::new(), _directory: directory })
    }

    fn time_slice(&mut self, duration_seconds: f64) -> Result<()> {
        let mut line = String::new();
        let sent = self.socket.get_ref().write_all(format!("{duration_seconds}\n").as_bytes());
        if sent.and_then(|()| self.socket.read_line(&mut line)).unwrap_or(0) == 0 {
            self.wait_for_reading()?;
            bail!("it exited before the last slice");
        }
        self.slice_seconds.push(line.trim_end().parse()?);
        Ok(())
    }

    /// Returns `None` if the process had to generate its input, and so timed nothing.
    fn wait_for_reading(&mut self) -> Result<Option<Reading>> {
        // This fails only if the process has exited already.
        let _ = self.socket.get_ref().shutdown(Shutdown::Write);
        self.process.wait_for_reply()
    }
}

/// Copies `binary` within its directory, where executables are known to run.
fn copy_executable(binary: &Path) -> Result<tempfile::TempPath> {
    let directory = binary.parent().context("an executable has no directory")?;
    let copy = tempfile::NamedTempFile::new_in(directory)?.into_temp_path();
    std::fs::copy(binary, &copy)?;
    Ok(copy)
}

/// Returns the duration of a slice and the number of turns, for variants whose runs take `run_seconds`.
///
/// All slices last about as long as the slowest run. If the processes were slow to start, the turns
/// take as long as the start did, since more slices are then cheaper than more rounds.
fn plan_turns(run_seconds: &[f64], startup_seconds: f64) -> (f64, usize) {
    let slowest_seconds = run_seconds.iter().copied().fold(0.0, f64::max);
    let slice_seconds = slowest_seconds.clamp(MIN_SLICE_SECONDS, MIN_TIMED_SECONDS);
    let turn_seconds: f64 = run_seconds.iter().map(|seconds| seconds.max(slice_seconds)).sum();
    let min_turn_count = if slowest_seconds < MAX_REPEATED_SECONDS {
        ((MIN_TIMED_SECONDS / slice_seconds).round() as usize).max(3)
    } else {
        1
    };
    let turn_count = ((startup_seconds / turn_seconds) as usize).min(MAX_TURN_COUNT);
    (slice_seconds, turn_count.max(min_turn_count))
}

/// Returns the time whose ratio to the median of `our_seconds` is the median of the turns' ratios. The
/// ratio of two medians would not cancel drift.
fn compute_paired_seconds(seconds: &[f64], our_seconds: &[f64]) -> Option<f64> {
    let ratios =
        Vec::from_iter(seconds.iter().zip(our_seconds).map(|(theirs, ours)| theirs / ours));
    Some(median(&ratios)? * median(our_seconds)?)
}

pub struct Timer<'a> {
    sides: &'a Sides,
    progress: Progress,
    /// The families whose processes are pinned to one core.
    single_threaded: BTreeSet<String>,
    /// The workload that `pilot_seconds` is of.
    workload_name: String,
    /// The seconds per run in the first round, by variant name.
    pilot_seconds: HashMap<String, f64>,
    can_interleave: bool,
}

impl<'a> Timer<'a> {
    pub fn new(sides: &'a Sides, workload_count: usize, single_threaded: BTreeSet<String>) -> Self {
        Self {
            sides,
            single_threaded,
            progress: Progress::new("timing", workload_count),
            workload_name: String::new(),
            pilot_seconds: HashMap::new(),
            can_interleave: true,
        }
    }

    /// Returns `None` if the base revision cannot time slices. Two clocks would bias the comparison.
    fn run_interleaved(
        &self,
        workload: &Workload,
        variants: &[&Variant],
    ) -> Result<Option<Vec<Reading>>> {
        let describe_failure = |index: usize| format!("{} failed", variants[index].name);
        #[cfg(target_os = "linux")]
        let _pin = (self.single_threaded.contains(&workload.family))
            .then(crate::affinity::CorePin::new)
            .transpose()?;
        let mut processes = Vec::new();
        let mut sliced_indexes = Vec::new();
        let mut run_seconds = Vec::new();
        let mut startup_seconds = 0.0;
        for (index, variant) in variants.iter().enumerate() {
            let start = Instant::now();
            let process = TimedProcess::start(self.sides, workload, variant, true)
                .with_context(|| describe_failure(index))?;
            if process.is_sliced {
                sliced_indexes.push(index);
                run_seconds.push(self.pilot_seconds[&variant.name]);
                startup_seconds += start.elapsed().as_secs_f64();
            }
            processes.push(process);
        }
        if self.sides.base.is_some() && sliced_indexes.len() == 1 {
            return Ok(None);
        }

        let (slice_seconds, turn_count) = plan_turns(&run_seconds, startup_seconds);
        for (&index, &seconds) in sliced_indexes.iter().zip(&run_seconds) {
            if seconds < MAX_WARM_UP_SECONDS {
                let process = &mut processes[index];
                process.time_slice(MIN_SLICE_SECONDS).with_context(|| describe_failure(index))?;
                process.slice_seconds.clear();
            }
        }
        for _ in 0..turn_count {
            for &index in &sliced_indexes {
                processes[index]
                    .time_slice(slice_seconds)
                    .with_context(|| describe_failure(index))?;
            }
        }

        let our_index = variants.iter().position(|variant| variant.role == Role::After);
        let our_seconds =
            our_index.map(|index| processes[index].slice_seconds.clone()).unwrap_or_default();
        let mut readings = Vec::new();
        for (index, process) in processes.iter_mut().enumerate() {
            let mut reading = process
                .wait_for_reading()
                .and_then(|reading| reading.context("a fixture was generated twice"))
                .with_context(|| describe_failure(index))?;
            if let Some(seconds) = compute_paired_seconds(&process.slice_seconds, &our_seconds) {
                reading.usage.cpu_seconds *= seconds / reading.usage.wall_seconds;
                reading.usage.wall_seconds = seconds;
            }
            readings.push(reading);
        }
        Ok(Some(readings))
    }
}

impl Sampler for Timer<'_> {
    fn sample(
        &mut self,
        workload: &Workload,
        variant: &Variant,
        _: &Path,
    ) -> Result<Reading, String> {
        let run = || TimedProcess::start(self.sides, workload, variant, false)?.wait_for_reading();
        let run_again = || run()?.context("a fixture was generated twice");
        let reading = run()
            .and_then(|reading| reading.map_or_else(run_again, Ok))
            .map_err(|error| format!("failed: {error:#}"))?;
        self.pilot_seconds.insert(variant.name.clone(), reading.usage.wall_seconds);
        Ok(reading)
    }

    fn sample_interleaved(
        &mut self,
        workload: &Workload,
        variants: &[&Variant],
    ) -> Result<Option<Vec<Reading>>, String> {
        if self.workload_name != workload.name {
            self.progress.step(&workload.name);
            self.workload_name.clone_from(&workload.name);
            self.pilot_seconds.clear();
            return Ok(None);
        }
        if !self.can_interleave {
            return Ok(None);
        }
        let readings =
            self.run_interleaved(workload, variants).map_err(|error| format!("{error:#}"))?;
        self.can_interleave = readings.is_some();
        Ok(readings)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn turns_depend_on_the_slowest_run_and_the_startup() {
        assert_eq!(plan_turns(&[1e-6, 5e-5], 0.01), (0.001, 30));
        assert_eq!(plan_turns(&[1e-6, 5e-5], 10.0), (0.001, MAX_TURN_COUNT));
        assert_eq!(plan_turns(&[0.001, 0.01], 0.01), (0.01, 3));
        assert_eq!(plan_turns(&[0.001, 0.25], 0.1), (0.03, 3));
        assert_eq!(plan_turns(&[0.001, 2.0], 0.5), (0.03, 1));
        assert_eq!(plan_turns(&[0.125, 0.125], 1.0), (0.03, 4));
    }

    #[test]
    fn paired_time_cancels_drift_that_shifts_one_median() {
        // The machine becomes twice as slow between the two slices of the third turn.
        let our_seconds = [1.0, 1.0, 1.0, 2.0, 2.0];
        let baseline_seconds = [3.0, 3.0, 6.0, 6.0, 6.0];
        assert_eq!(compute_paired_seconds(&baseline_seconds, &our_seconds), Some(3.0));
        assert_eq!(compute_paired_seconds(&baseline_seconds, &[]), None);
    }
}
