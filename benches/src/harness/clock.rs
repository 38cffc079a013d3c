//! The wall clock inside one sample's process.

use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use criterion::Criterion;
use parqtune_measure::median;
use parqtune_measure::process::{Usage, own_cpu_seconds, own_peak_rss_bytes};
use serde::Deserialize;

use super::Task;

/// How long one sample measures. Variation between processes is larger than within one, so time is
/// better spent on more rounds.
const BUDGET: Duration = Duration::from_millis(30);

/// Criterion takes at least this many samples, so it suits runs of up to that part of the budget.
const CRITERION_SAMPLES: u32 = 10;

/// The median time of one run of `task`.
pub(super) fn time(task: &mut dyn Task, folder: &Path) -> Result<Usage> {
    let (cpu_before, start) = (own_cpu_seconds(), Instant::now());
    let mut seconds = Vec::new();
    while start.elapsed() < BUDGET {
        let run = Instant::now();
        task.run()?;
        seconds.push(run.elapsed().as_secs_f64());
        if run.elapsed() < BUDGET / CRITERION_SAMPLES {
            seconds = under_criterion(task, folder)?;
            break;
        }
    }
    let cores = (own_cpu_seconds() - cpu_before) / start.elapsed().as_secs_f64();
    let wall_seconds = median(&seconds).context("nothing was timed")?;
    Ok(Usage {
        wall_seconds,
        cpu_seconds: cores * wall_seconds,
        peak_rss_bytes: own_peak_rss_bytes(),
        ..Usage::default()
    })
}

/// The result of `work`, and what this process used for it.
pub fn time_once<T>(work: impl FnOnce() -> Result<T>) -> Result<(T, Usage)> {
    let (cpu_before, start) = (own_cpu_seconds(), Instant::now());
    let result = work()?;
    let (wall_seconds, cpu_seconds) =
        (start.elapsed().as_secs_f64(), own_cpu_seconds() - cpu_before);
    Ok((
        result,
        Usage {
            wall_seconds,
            cpu_seconds,
            peak_rss_bytes: own_peak_rss_bytes(),
            ..Usage::default()
        },
    ))
}

/// The usage of a whole job. One that is short is run nine more times for the median, and its `out`
/// is removed before each, as the peers' driver does.
pub fn warm_if_short(out: &Path, mut job: impl FnMut() -> Result<Usage>) -> Result<Usage> {
    let first = job()?;
    if first.wall_seconds > 0.2 {
        return Ok(first);
    }
    let again = |_| {
        if out.exists() {
            std::fs::remove_file(out)?;
        }
        job()
    };
    let mut warm = (0..9).map(again).collect::<Result<Vec<_>>>()?;
    warm.sort_by(|a, b| a.wall_seconds.total_cmp(&b.wall_seconds));
    Ok(warm[4])
}

/// Criterion's private `sample.json`.
#[derive(Deserialize)]
struct Samples {
    iters: Vec<f64>,
    /// In nanoseconds.
    times: Vec<f64>,
}

fn under_criterion(task: &mut dyn Task, folder: &Path) -> Result<Vec<f64>> {
    let mut criterion = Criterion::default()
        .output_directory(folder)
        .without_plots()
        .nresamples(1001)
        .sample_size(CRITERION_SAMPLES as usize)
        .warm_up_time(BUDGET / 8)
        .measurement_time(BUDGET);
    criterion.bench_function("job", |bencher| {
        bencher.iter(|| task.run().expect("the checked run succeeded"))
    });
    let json =
        std::fs::read(folder.join("job/new/sample.json")).context("criterion left no samples")?;
    let Samples { iters, times } = serde_json::from_slice(&json)?;
    Ok(times.iter().zip(iters).map(|(nanoseconds, runs)| nanoseconds / runs / 1e9).collect())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::harness::Checked;

    struct Nothing;

    impl Task for Nothing {
        fn run(&mut self) -> Result<()> {
            Ok(())
        }

        fn check(&mut self) -> Result<Checked> {
            unreachable!()
        }
    }

    #[test]
    fn criterions_samples_can_be_read() {
        let seconds = under_criterion(&mut Nothing, tempfile::tempdir().unwrap().path()).unwrap();
        assert_eq!(seconds.len(), CRITERION_SAMPLES as usize);
        assert!(seconds.iter().all(|seconds| seconds.is_finite() && *seconds >= 0.0));
    }
}
