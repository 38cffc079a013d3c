//! Answers one request from xtask: lists the workloads, or runs one variant under one instrument.

mod clock;
mod declare;
mod outcome;
#[cfg(feature = "full")]
mod profile;
mod slices;

use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::process::ExitCode;

use anyhow::{Context as _, Result};
use parqtune_measure::Reading;
use parqtune_measure::protocol::{Action, Heap, Job, REPLY_FILE, Request};
use serde::Serialize;

pub use self::clock::{time_once, warm_if_short};
use self::declare::Task;
pub use self::declare::{Context, Fixture, Workload};
pub use self::outcome::{
    Batches, Checked, Outcome, Printed, hash_batches, hash_files, ordered_output,
};
use crate::workloads;
#[cfg(feature = "full")]
use crate::{conformance, fixtures};

/// The `main` of every workload binary. `add_peers` may add variants to each workload.
pub fn serve(add_peers: fn(&mut Workload)) -> ExitCode {
    match answer(add_peers) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("{error:#}");
            ExitCode::from(2)
        }
    }
}

fn answer(add_peers: fn(&mut Workload)) -> Result<()> {
    let request = std::env::args().nth(1).context("run this through `cargo xtask bench`")?;
    let Request { action, settings, folder, is_interleaved } = serde_json::from_str(&request)?;
    let context: &Context = Box::leak(Box::new(Context { settings, folder, is_interleaved }));
    // One thread is this one, so that no work escapes the clock of a core or callgrind's count.
    match (
        rayon::ThreadPoolBuilder::new().num_threads(context.settings.threads),
        context.settings.threads,
    ) {
        (pool, 1) => pool.use_current_thread().build_global()?,
        (pool, _) => pool.build_global()?,
    }
    let mut all = workloads::all(&context.settings)?;
    all.iter_mut().for_each(add_peers);
    let prepare = |job: &Job| {
        let workload = all.iter().find(|workload| workload.declaration.family == job.family);
        workload.context("there is no such workload")?.prepare(job, context)
    };
    // The first run is checked, and warms up whatever the measured runs use.
    let start = |job: &Job| -> Result<(Box<dyn Task>, Reading, bool)> {
        let (mut task, mut reading) = prepare(job)?;
        let Checked { output, usage } = task.check()?;
        (reading.output, reading.usage) = (output, usage.unwrap_or_default());
        Ok((task, reading, usage.is_some()))
    };
    match &action {
        Action::List => {
            reply(context, &all.iter().map(|workload| &workload.declaration).collect::<Vec<_>>())
        }
        #[cfg(feature = "full")]
        Action::Fixture(name) => {
            reply(context, &fixtures::files::by_name(name, &context.settings)?)
        }
        #[cfg(feature = "full")]
        Action::Conformance(folder) => reply(context, &conformance::check_folder(folder, context)?),
        #[cfg(feature = "full")]
        Action::Advice(further) => reply(context, &crate::advice::run(context, further.as_ref())?),
        Action::Time(job) => {
            let (mut task, mut reading, timed_itself) = start(job)?;
            // Its peak memory would be the generator's, so a fresh process is asked again.
            #[cfg(feature = "full")]
            if fixtures::files::has_generated() {
                return reply(context, &None::<Reading>);
            }
            if !timed_itself {
                reading.usage = if is_interleaved {
                    let socket = UnixStream::from(std::io::stdin().as_fd().try_clone_to_owned()?);
                    slices::serve_slices(&mut *task, &socket)?
                } else {
                    clock::time(&mut *task, &context.folder)?
                };
            }
            reply(context, &reading)
        }
        Action::Count(job) => {
            // The heap's process checks the output. Here a check's threads would leave the
            // allocator in a state that differs from run to run.
            let mut task = prepare(job)?.0;
            task.run()?;
            counted_region(&mut *task)
        }
        Action::Heap(job) => {
            let (mut task, reading, _) = start(job)?;
            let _profiler = dhat::Profiler::builder().testing().trim_backtraces(Some(4)).build();
            task.run()?;
            let stats = dhat::HeapStats::get();
            reply(
                context,
                &Heap {
                    allocations: stats.total_blocks,
                    peak_bytes: stats.max_bytes as u64,
                    reading,
                },
            )
        }
        #[cfg(feature = "full")]
        Action::Profile(job) => reply(context, &profile::sample(&mut *start(job)?.0)?),
        #[cfg(not(feature = "full"))]
        action => anyhow::bail!("{action:?} needs the feature `full`"),
    }
}

fn reply(context: &Context, answer: &impl Serialize) -> Result<()> {
    Ok(std::fs::write(context.folder.join(REPLY_FILE), serde_json::to_vec(answer)?)?)
}

/// Callgrind counts only while this function, which it finds by name, is on the stack.
#[inline(never)]
fn counted_region(task: &mut dyn Task) -> Result<()> {
    std::hint::black_box(task.run())
}
