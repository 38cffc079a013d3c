//! Times a task in short slices on request, so that xtask can interleave several processes.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::net::UnixStream;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use parqtune_measure::median;
use parqtune_measure::process::{Usage, own_cpu_seconds, own_peak_rss_bytes};
use parqtune_measure::protocol::READY_LINE;

use super::Task;

/// Runs are timed in batches of at least this duration, so that reading the clock costs nothing. A
/// slice of a short task has several, and their median leaves out the first, whose caches are cold.
const MIN_BATCH_DURATION: Duration = Duration::from_micros(100);

struct SliceTimer<'a> {
    task: &'a mut dyn Task,
    runs_per_batch: u32,
}

impl SliceTimer<'_> {
    /// Runs the task for `duration` or one batch, whichever is longer, and returns the median
    /// seconds per run.
    fn time_slice(&mut self, duration: Duration) -> Result<f64> {
        let slice_start = Instant::now();
        let mut run_seconds = Vec::new();
        while run_seconds.is_empty() || slice_start.elapsed() < duration {
            let batch_start = Instant::now();
            for _ in 0..self.runs_per_batch {
                self.task.run()?;
            }
            let batch_duration = batch_start.elapsed();
            if batch_duration < MIN_BATCH_DURATION {
                self.runs_per_batch *= 2;
            } else {
                run_seconds.push(batch_duration.as_secs_f64() / f64::from(self.runs_per_batch));
            }
        }
        Ok(median(&run_seconds).expect("a batch was timed"))
    }
}

/// Times a slice for each line from `socket`, and returns the usage of one run at the end of input.
pub(super) fn serve_slices(task: &mut dyn Task, mut socket: &UnixStream) -> Result<Usage> {
    let mut timer = SliceTimer { task, runs_per_batch: 1 };
    let mut run_seconds = Vec::new();
    let mut timed_seconds = 0.0;
    let mut cpu_seconds = 0.0;
    socket.write_all(format!("{READY_LINE}\n").as_bytes())?;
    for line in BufReader::new(socket).lines() {
        let duration = Duration::try_from_secs_f64(line?.parse()?)?;
        let (cpu_seconds_before, start) = (own_cpu_seconds(), Instant::now());
        let seconds = timer.time_slice(duration)?;
        timed_seconds += start.elapsed().as_secs_f64();
        cpu_seconds += own_cpu_seconds() - cpu_seconds_before;
        run_seconds.push(seconds);
        socket.write_all(format!("{seconds}\n").as_bytes())?;
    }
    let wall_seconds = median(&run_seconds).context("no slice was requested")?;
    Ok(Usage {
        wall_seconds,
        cpu_seconds: wall_seconds * cpu_seconds / timed_seconds,
        peak_rss_bytes: own_peak_rss_bytes(),
        ..Usage::default()
    })
}

#[cfg(test)]
mod tests {
    use std::net::Shutdown;

    use super::*;
    use crate::harness::Checked;

    /// Succeeds this many more times.
    struct Countdown(u64);

    impl Task for Countdown {
        fn run(&mut self) -> Result<()> {
            self.0 = self.0.checked_sub(1).context("the task failed")?;
            Ok(())
        }

        fn check(&mut self) -> Result<Checked> {
            unreachable!()
        }
    }

    /// Returns the result of serving `requests`, and the lines that were sent back.
    fn serve_requests(mut task: Countdown, requests: &str) -> (Result<Usage>, Vec<String>) {
        let (mut client, server) = UnixStream::pair().unwrap();
        client.write_all(requests.as_bytes()).unwrap();
        client.shutdown(Shutdown::Write).unwrap();
        let usage = serve_slices(&mut task, &server);
        drop(server);
        (usage, BufReader::new(client).lines().map(Result::unwrap).collect())
    }

    #[test]
    fn usage_is_the_median_of_the_replies() {
        let (usage, lines) = serve_requests(Countdown(u64::MAX), "0\n0.001\n0.001\n");
        assert_eq!(lines[0], READY_LINE);
        let run_seconds = Vec::from_iter(lines[1..].iter().map(|line| line.parse().unwrap()));
        assert_eq!(run_seconds.len(), 3);
        assert_eq!(Some(usage.unwrap().wall_seconds), median(&run_seconds));
    }

    #[test]
    fn failed_run_gives_no_reply() {
        let (usage, lines) = serve_requests(Countdown(0), "0.001\n");
        assert_eq!(usage.unwrap_err().to_string(), "the task failed");
        assert_eq!(lines, [READY_LINE]);
    }
}
