//! Instructions from gungraun, and allocations from dhat. Neither depends on what else runs,
//! so they use every core.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};
use parqtune_measure::protocol::{Action, Heap, Job};
use parqtune_measure::{Counts, Reading, Role, Run};
use rayon::prelude::*;
use walkdir::WalkDir;

use crate::binaries::Binaries;
use crate::root;
use crate::worker::{Progress, Sides, Worker};

pub const NO_VALGRIND: &str = "valgrind is missing, so instructions are not counted. Install it with \
    `sudo apt-get install valgrind` or `sudo dnf install valgrind`; it does not run on current macOS.";

pub fn has_valgrind() -> bool {
    Command::new("valgrind").arg("--version").output().is_ok_and(|output| output.status.success())
}

/// Counts our own variants of the workloads called `names`.
pub fn count(run: &mut Run, sides: &Sides, names: &BTreeSet<String>) -> Result<()> {
    let counter = has_valgrind().then(Binaries::build_instruction_counter).transpose()?;
    if counter.is_none() && !names.is_empty() {
        run.notes.push(NO_VALGRIND.to_owned());
    }
    let mut places = Vec::new();
    for (index, workload) in
        run.workloads.iter().enumerate().filter(|(_, workload)| names.contains(&workload.name))
    {
        let is_ours = |&at: &usize| !matches!(workload.variants[at].role, Role::Peer | Role::Floor);
        places.extend((0..workload.variants.len()).filter(is_ours).map(|variant| (index, variant)));
    }
    let progress = Progress::new("counting", names.len());
    let count = |(index, variant): (usize, usize)| {
        let workload = &run.workloads[index];
        progress.step(&workload.name);
        let (worker, job) = sides.job(workload, &workload.variants[variant]);
        (index, variant, count_job(worker, job, counter.as_deref()))
    };
    let results: Vec<_> = places.into_iter().par_bridge().map(count).collect();
    for (index, variant, result) in results {
        let workload = &mut run.workloads[index];
        let outcome = result.map_err(|error| format!("{error:#}")).and_then(|(counts, reading)| {
            let failed_chunks = counts.output.failed_chunks;
            workload.variants[variant].counts = Some(counts);
            workload.expect_inputs(reading.inputs, reading.rows)?;
            if failed_chunks > 0 { Err(format!("{failed_chunks} failed chunks")) } else { Ok(()) }
        });
        if let Err(failure) = outcome {
            workload.failure =
                Some(format!("counting {}: {failure}", workload.variants[variant].name));
        }
    }
    Ok(())
}

fn count_job(worker: &Worker, job: Job, counter: Option<&Path>) -> Result<(Counts, Reading)> {
    const KEPT_FUNCTIONS: usize = 40;
    let Heap { allocations, peak_bytes, reading } =
        worker.ask(&worker.binaries.heap, Action::Heap(job.clone()))?;
    let mut counts = Counts {
        allocations,
        peak_heap_bytes: peak_bytes,
        output: reading.output.clone(),
        ..Counts::default()
    };
    if let Some(counter) = counter {
        let Profile { functions, in_allocator } = callgrind(counter, worker, job)?;
        counts.instructions = Some(functions.values().sum::<u64>().saturating_sub(in_allocator));
        let mut functions = Vec::from_iter(functions);
        ensure!(counts.instructions != Some(0), "no instructions were counted");
        functions.sort_by_key(|&(_, count)| std::cmp::Reverse(count));
        counts.functions = functions.into_iter().take(KEPT_FUNCTIONS).collect();
    }
    Ok((counts, reading))
}

#[derive(Debug, Default, PartialEq)]
struct Profile {
    /// Each function's own instructions.
    functions: BTreeMap<String, u64>,
    /// Those that ran under the allocator. They change with the layout of the heap, and so with the
    /// length of a path, by up to 2% of a small workload. Allocations are counted by themselves.
    in_allocator: u64,
}

fn callgrind(counter: &Path, worker: &Worker, job: Job) -> Result<Profile> {
    let scratch = tempfile::tempdir()?;
    let [list, home, folder] =
        ["commands.json", "gungraun", "out"].map(|name| scratch.path().join(name));
    std::fs::create_dir(&folder)?;
    let command = ("job", &worker.binaries.counted, worker.request(Action::Count(job), &folder)?);
    std::fs::write(&list, serde_json::to_vec(&[command])?)?;
    let output = Command::new(counter)
        // Without it, gungraun takes this for `cargo test` and does nothing.
        .arg("--bench")
        .current_dir(root())
        .env("PARQTUNE_COMMANDS", list)
        .env("GUNGRAUN_HOME", &home)
        .output()?;
    ensure!(
        output.status.success(),
        "gungraun failed: {}",
        String::from_utf8_lossy(&output.stderr).trim()
    );
    // Each thread has a profile of its own, and only one of them enters the counted region.
    let mut profiles = String::new();
    for entry in WalkDir::new(home) {
        let path = entry?.into_path();
        if path.extension().is_some_and(|extension| extension == "out") {
            profiles += &std::fs::read_to_string(path)?;
        }
    }
    Ok(parse(&profiles))
}

/// Reads callgrind's format, which gungraun asks for without compressed names or positions.
fn parse(text: &str) -> Profile {
    let is_allocator =
        |name: &str| ["malloc", "calloc", "realloc", "posix_memalign", "free"].contains(&name);
    let cost = |line: &str| line.split(' ').nth(1)?.parse::<u64>().ok();
    let (mut profile, mut function, mut callee, mut lines) =
        (Profile::default(), "", "", text.lines());
    while let Some(line) = lines.next() {
        if let Some(name) = line.strip_prefix("fn=") {
            // A suffix such as '2 marks a level of recursion.
            function = name.trim_end_matches(char::is_numeric).strip_suffix('\'').unwrap_or(name);
        } else if let Some(name) = line.strip_prefix("cfn=") {
            callee = name;
        } else if line.starts_with("calls=") {
            // The next line is all of the callee's cost, which its own lines state again.
            let inclusive = lines.next().and_then(cost).unwrap_or(0);
            if is_allocator(callee) && !is_allocator(function) {
                profile.in_allocator += inclusive;
            }
        } else if line.starts_with(|c: char| c.is_ascii_digit())
            && let Some(count) = cost(line)
        {
            *profile.functions.entry(function.to_owned()).or_default() += count;
        }
    }
    profile
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_call_is_counted_once() {
        let profile = "events: Ir\nfn=outer\n3 10\ncfn=inner\ncalls=1 7\n4 25\n5 1\nfn=inner\n7 20\nfn=inner'2\n7 5\ntotals: 36\n";
        let functions = [("inner".to_owned(), 25), ("outer".to_owned(), 11)].into();
        assert_eq!(parse(profile), Profile { functions, in_allocator: 0 });
    }

    #[test]
    fn the_allocator_has_all_that_it_calls_once() {
        let profile = "fn=outer\n3 10\ncfn=realloc\ncalls=1 7\n4 31\nfn=realloc\n7 1\ncfn=malloc\ncalls=1 9\n8 20\ncfn=memcpy\ncalls=1 2\n8 10\nfn=malloc\n9 20\nfn=memcpy\n2 10\n";
        assert_eq!(parse(profile).in_allocator, 31);
    }
}
