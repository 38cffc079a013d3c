//! What this process, or a command with all its descendants, uses.

use std::os::unix::process::ExitStatusExt;
use std::process::{Command, ExitStatus};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};
use std::{fs, io, thread};

use parqtune_io::cleanup::run_uninterrupted;
use serde::{Deserialize, Serialize};

/// How often a running command's memory, timeout and stop flag are checked.
const POLL: Duration = Duration::from_millis(5);

/// What one run used.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[expect(missing_docs, reason = "the names carry their units")]
pub struct Usage {
    pub wall_seconds: f64,
    pub cpu_seconds: f64,
    pub peak_rss_bytes: u64,
    /// The time to make the output durable, where that is left out of `wall_seconds`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sync_seconds: Option<f64>,
    /// The part of `wall_seconds` that a parallel job spent on one thread, where it measures that.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sequential_seconds: Option<f64>,
}

/// Why a command did not succeed.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "each message says what it is")]
pub enum CommandError {
    #[error("could not be started: {0}")]
    NotStarted(#[from] io::Error),
    #[error("failed with {0}")]
    Failed(ExitStatus, Box<Usage>),
    #[error("was interrupted")]
    Interrupted,
    #[error("timed out after {0:?}")]
    TimedOut(Duration),
}

fn resource_usage(who: libc::c_int) -> libc::rusage {
    // SAFETY: `rusage` holds only integers, so zeros are valid, and the pointer is to a live one.
    unsafe {
        let mut usage = std::mem::zeroed();
        libc::getrusage(who, &raw mut usage);
        usage
    }
}

fn cpu_seconds_of(who: libc::c_int) -> f64 {
    let usage = resource_usage(who);
    [usage.ru_utime, usage.ru_stime]
        .iter()
        .map(|time| time.tv_sec as f64 + time.tv_usec as f64 / 1e6)
        .sum()
}

/// The CPU time of this process so far, on all threads.
pub fn own_cpu_seconds() -> f64 {
    cpu_seconds_of(libc::RUSAGE_SELF)
}

/// The most memory that this process has had resident, or 0 without `/proc`.
pub fn own_peak_rss_bytes() -> u64 {
    memory_of(std::process::id())[1]
}

/// A process's resident bytes now and at their peak. `ru_maxrss` will not do: a child inherits its
/// parent's peak.
fn memory_of(pid: u32) -> [u64; 2] {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).unwrap_or_default();
    ["VmRSS:", "VmHWM:"].map(|name| {
        let kilobytes = status
            .lines()
            .find_map(|line| line.strip_prefix(name)?.split_whitespace().next()?.parse().ok());
        1024 * kilobytes.unwrap_or(0u64)
    })
}

fn descendants() -> Vec<u32> {
    let mut found = vec![std::process::id()];
    let mut next = 0;
    while let Some(pid) = found.get(next) {
        let tasks = fs::read_dir(format!("/proc/{pid}/task")).into_iter().flatten().flatten();
        for children in
            tasks.filter_map(|task| fs::read_to_string(task.path().join("children")).ok())
        {
            found.extend(children.split_whitespace().filter_map(|child| child.parse::<u32>().ok()));
        }
        next += 1;
    }
    found.split_off(1)
}

/// Waits until [`run`], on another thread, has acted on its `stop` flag and no descendant is left. It
/// gives up after a few seconds, since a process in uninterruptible sleep cannot be killed.
pub fn wait_until_stopped() {
    const TIMEOUT: Duration = Duration::from_secs(5);
    let deadline = Instant::now() + TIMEOUT;
    while !descendants().is_empty() && Instant::now() < deadline {
        thread::sleep(POLL);
    }
}

/// Runs `command` until it and everything that it started have ended. It waits for every child of
/// this process, so no other may be running.
///
/// Memory is the sum over the tree, read every few milliseconds, or one process's own peak if that
/// is higher.
///
/// # Errors
///
/// If the command does not start, fails, outlasts `timeout` or is told to `stop`. The last two kill
/// the whole tree.
pub fn run(
    command: &mut Command,
    timeout: Duration,
    stop: &'static AtomicBool,
) -> Result<Usage, CommandError> {
    // Orphans become our children, so that work in the background is waited for and counted.
    #[cfg(target_os = "linux")]
    // SAFETY: this option takes one integer and touches no memory.
    unsafe {
        libc::prctl(libc::PR_SET_CHILD_SUBREAPER, 1)
    };
    let (cpu_before, start) = (cpu_seconds_of(libc::RUSAGE_CHILDREN), Instant::now());
    let root = run_uninterrupted(|| command.spawn())?.id();
    let (ended, has_ended) = mpsc::channel::<()>();
    let watcher = thread::spawn(move || {
        let (mut peak_rss_bytes, mut must_end) = (0, false);
        while has_ended.recv_timeout(POLL) == Err(RecvTimeoutError::Timeout) {
            let tree = descendants();
            let memory: Vec<_> = tree.iter().map(|&pid| memory_of(pid)).collect();
            let peaks = memory
                .iter()
                .map(|[_, peak]| *peak)
                .chain([memory.iter().map(|[now, _]| now).sum()]);
            peak_rss_bytes = peaks.fold(peak_rss_bytes, u64::max);
            must_end = start.elapsed() > timeout || stop.load(Ordering::Relaxed);
            for pid in
                (if tree.is_empty() { vec![root] } else { tree }).into_iter().filter(|_| must_end)
            {
                // SAFETY: `kill` takes integers and touches no memory.
                unsafe { libc::kill(pid.cast_signed(), libc::SIGKILL) };
            }
        }
        (peak_rss_bytes, must_end)
    });
    let mut root_status = ExitStatus::default();
    loop {
        let mut status = 0;
        // SAFETY: the pointer is to a live integer.
        match unsafe { libc::wait(&raw mut status) } {
            -1 if io::Error::last_os_error().kind() != io::ErrorKind::Interrupted => break,
            pid if pid == root.cast_signed() => root_status = ExitStatus::from_raw(status),
            _ => {}
        }
    }
    let wall_seconds = start.elapsed().as_secs_f64();
    drop(ended);
    let (peak_rss_bytes, was_ended) = watcher.join().expect("the watcher does not panic");
    let cpu_seconds = cpu_seconds_of(libc::RUSAGE_CHILDREN) - cpu_before;
    let usage = Usage { wall_seconds, cpu_seconds, peak_rss_bytes, ..Usage::default() };
    match was_ended {
        _ if stop.load(Ordering::Relaxed) => Err(CommandError::Interrupted),
        true => Err(CommandError::TimedOut(timeout)),
        false if root_status.success() => Ok(usage),
        false => Err(CommandError::Failed(root_status, Box::new(usage))),
    }
}
