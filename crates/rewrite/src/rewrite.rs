//! A whole rewrite: its jobs, its checks, and the moment at which its output appears.

use std::collections::HashSet;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::time::Instant;

use parqtune_dataset::{Listing, Problem};
use parqtune_io::StagedOutput;
use parqtune_sort::Threads;
use serde::Serialize;

use crate::budget::{Budget, default_memory_bytes, trimmed};
use crate::engine::Progress;
use crate::error::{refuse, writing};
use crate::input::Input;
use crate::job::{Job, JobPlan, Site};
use crate::output::{Destination, Written};
use crate::planning::DirectoryMapping;
use crate::verification::{can_compare_rows, verify_output};
use crate::{Options, Order, Result};

/// A rewrite that is planned. Nothing is written yet, and pages were read only where footers could
/// not tell what their rows take in memory.
pub struct Rewrite {
    jobs: Vec<Job>,
    destination: Destination,
    options: Options,
    memory_bytes: u64,
    budget: Budget,
    notes: Vec<String>,
}

/// What a rewrite will do.
#[derive(Clone, Debug, Serialize)]
#[expect(missing_docs, reason = "the names say it")]
pub struct Plan {
    pub output: PathBuf,
    pub output_is_folder: bool,
    pub in_place: bool,
    pub verifies: bool,
    pub memory_limit_bytes: u64,
    pub temp_dir: PathBuf,
    /// One for each partition folder. They run in turn.
    pub jobs: Vec<JobPlan>,
    /// What changes that was not asked for, and why.
    pub notes: Vec<String>,
}

/// What a rewrite did.
#[derive(Clone, Debug, Serialize)]
#[expect(missing_docs, reason = "the names say it")]
pub struct Summary {
    pub files: Vec<PathBuf>,
    pub rows_read: u64,
    pub rows_written: u64,
    pub row_groups: usize,
    pub input_bytes: u64,
    pub output_bytes: u64,
    /// Whether the output's rows were compared with the inputs'.
    pub verified: bool,
    /// The time that making the output durable took.
    pub sync_seconds: f64,
    /// What changed that was not asked for, and why.
    pub notes: Vec<String>,
}

fn without_repeats(mut notes: Vec<String>) -> Vec<String> {
    let mut seen = HashSet::new();
    notes.retain(|note| seen.insert(note.clone()));
    notes
}

impl Rewrite {
    /// Plans the rewrite of the files, folders or globs `paths` as `output`. That is a folder if the
    /// inputs have partition folders, if files are split, if it ends in `/` or if it is one already.
    ///
    /// # Errors
    ///
    /// If an input cannot be read, the output's name is taken, or something would be lost.
    pub fn plan(
        paths: &[impl AsRef<Path>],
        output: impl AsRef<Path>,
        options: Options,
    ) -> Result<Self> {
        let listing = Listing::try_new(paths)?;
        let found = listing.files();
        if found.is_empty() {
            refuse!("there is no input");
        }
        let mapping = DirectoryMapping::new(found, output.as_ref(), &options)?;
        let destination = Destination::plan(
            output.as_ref(),
            &listing,
            &mapping.directories(),
            options.file_bytes.is_some(),
            options.overwrite,
        )?;
        match options.dedup {
            Some(_) if destination.is_in_place => {
                refuse!("--dedup drops rows, so it cannot run in place; name a new output")
            }
            Some(_) if options.layout.order == Order::Unchanged => {
                refuse!("--dedup needs the keys of --sort or --zorder")
            }
            _ => {}
        }
        if let Some(folder) = options.temp_dir.as_ref().filter(|folder| !folder.is_dir()) {
            refuse!("the folder {} for temporary files does not exist", folder.display());
        }
        let memory_bytes = options.memory_bytes.unwrap_or_else(default_memory_bytes);
        let budget = Budget::new(memory_bytes, Threads::count_for(options.threads));
        let mut notes = Vec::new();
        if budget.limit_bytes() > memory_bytes {
            notes.push(format!(
                "the limit on memory leaves the program itself no room, so up to {} MiB may be used",
                budget.limit_bytes().div_ceil(1 << 20)
            ));
        }
        let jobs = Threads::with_count(budget.threads.min(found.len()), |threads| {
            mapping.plan_jobs(&options, budget, threads, &mut notes)
        })?;
        if options.verify && !can_compare_rows(&jobs, &options) {
            notes.push("the output is checked against its own statistics and indexes; rows were not compared, since deduplication or a union changes them".into());
        }
        Ok(Self { jobs, destination, options, memory_bytes, budget, notes: without_repeats(notes) })
    }

    fn temp_dir(&self) -> &Path {
        self.options.temp_dir.as_deref().unwrap_or(self.destination.staging_parent())
    }

    fn verifies(&self) -> bool {
        self.options.verify || self.destination.is_in_place
    }

    /// What [`run`](Self::run) will do.
    pub fn describe(&self) -> Plan {
        Plan {
            output: self.destination.path().to_owned(),
            output_is_folder: self.destination.is_directory(),
            in_place: self.destination.is_in_place,
            verifies: self.verifies(),
            memory_limit_bytes: self.memory_bytes,
            temp_dir: self.temp_dir().to_owned(),
            jobs: self.jobs.iter().map(Job::plan).collect(),
            notes: self.notes.clone(),
        }
    }

    /// Writes the output.
    ///
    /// # Errors
    ///
    /// If an input is corrupt or has changed, the output path has changed, or writing fails. Nothing is left behind.
    pub fn run(&self) -> Result<Summary> {
        self.run_watched(&|_| ControlFlow::Continue(()))
    }

    /// Like [`run`](Self::run). `watch` is often told the share of the work that is done, and may stop it.
    ///
    /// # Errors
    ///
    /// As [`run`](Self::run), or if `watch` breaks.
    pub fn run_watched(&self, watch: &(dyn Fn(f64) -> ControlFlow<()> + Sync)) -> Result<Summary> {
        let mut notes = self.notes.clone();
        let count_steps = |job: &Job| {
            3.0 * job.costs.row_count as f64 * (job.schema.leaves.len() * job.passes()) as f64
        };
        let total = self.jobs.iter().map(count_steps).sum();
        let progress = Progress { done: 0.into(), total, watch };
        let mut staged = self.destination.stage()?;

        let mut run_jobs = || self.run_jobs(&staged, &progress, &mut notes);
        let limit_bytes = self.budget.limit_bytes();
        let is_near_limit = self.jobs.iter().any(|job| job.peak_bytes() > limit_bytes / 3);
        let result = match self.options.trim_heap {
            Some(trim) if is_near_limit => trimmed(limit_bytes, trim, run_jobs),
            _ => run_jobs(),
        };
        let written = match result {
            Ok(written) => written,
            Err(error) => {
                // An input that changed may have looked corrupt, or failed the verification.
                self.check_inputs_unchanged()?;
                return Err(error);
            }
        };

        let paths: Vec<_> = written.iter().map(|file| file.path.as_path()).collect();
        let mut output_bytes = 0;
        for path in &paths {
            output_bytes += path.metadata().map_err(writing(self.destination.path()))?.len();
        }
        let sync_start = Instant::now();
        let files = self.destination.prepare_commit(&mut staged, &paths)?;
        progress.add(0)?;
        self.check_inputs_unchanged()?;
        notes.extend(staged.commit()?.iter().map(ToString::to_string));
        Ok(Summary {
            files,
            sync_seconds: sync_start.elapsed().as_secs_f64(),
            rows_read: self.jobs.iter().map(|job| job.costs.row_count as u64).sum(),
            rows_written: written.iter().map(|file| file.row_count).sum(),
            row_groups: written.iter().map(|file| file.group_count).sum(),
            input_bytes: self.inputs().map(Input::size_bytes).sum(),
            output_bytes,
            verified: self.verifies() && can_compare_rows(&self.jobs, &self.options),
            notes: without_repeats(notes),
        })
    }

    /// Writes and verifies the files of every job in `staged`.
    fn run_jobs(
        &self,
        staged: &StagedOutput<'_>,
        progress: &Progress<'_>,
        notes: &mut Vec<String>,
    ) -> Result<Vec<Written>> {
        Threads::with_count(self.budget.threads, |threads| {
            let mut written = Vec::new();
            for job in &self.jobs {
                let site = Site {
                    folder: &staged.create_directory(&job.partition)?,
                    shown: self.destination.path(),
                    temp_dir: self.temp_dir(),
                    threads,
                    progress,
                };
                written.push(job.run(site, notes)?);
            }
            if self.verifies() {
                verify_output(&self.jobs, &written, &self.options, threads)?;
            }
            Ok(written.into_iter().flatten().collect())
        })
    }

    fn inputs(&self) -> impl Iterator<Item = &Input> {
        self.jobs.iter().flat_map(|job| &job.inputs).map(|input| &**input)
    }

    fn check_inputs_unchanged(&self) -> Result<()> {
        for input in self.inputs() {
            let result = input.version.check_path(&input.path);
            result.map_err(|change| input.error(Problem::from(change)))?;
        }
        Ok(())
    }
}
