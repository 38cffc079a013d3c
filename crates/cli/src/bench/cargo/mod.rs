//! `--cargo-bench`: a project's own criterion benchmarks, on a revision and on the working tree.
//!
//! Each side is copied to a build directory outside the checkout and built there. The directory persists,
//! so Cargo rebuilds only what changed since the last run.

mod build;
mod criterion;
mod git;
mod report;
mod snapshot;

use std::collections::BTreeSet;
use std::env;
use std::fs::{DirBuilder, File, TryLockError};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use parqtune_io::PrivateDirectory;
use parqtune_measure::{Role, Run, Variant, Verdict, Workload, sha256};
use parqtune_text::printable;

use self::build::{BenchTarget, BuildArgs};
use self::criterion::{CriterionSampler, Harness};
use self::git::Repository;
use self::snapshot::{FileMap, Snapshot};
use super::RunArgs;
use crate::common::{self, Finding};
use crate::output::OutputFile;

const DEFAULT_PRECISION: f64 = 0.03;
const BASE_NAME: &str = "base";
const WORKING_TREE_NAME: &str = "working tree";

#[derive(clap::Args)]
#[command(next_help_heading = "Criterion benchmarks at two revisions")]
#[group(requires = "cargo_bench", conflicts_with = "CommandArgs")]
pub struct CargoArgs {
    /// A criterion benchmark target of the Cargo project in the current directory
    #[arg(long, value_name = "NAME", required = false, requires = "base")]
    cargo_bench: String,
    /// The Git revision to compare the working tree with. A confirmed slowdown gives exit 1
    #[arg(long, value_name = "REV", required = false)]
    base: String,
    /// Only the benchmarks that match this criterion filter, a regular expression
    filter: Option<String>,
    /// The package that has the target, if several do
    #[arg(short, long, value_name = "NAME")]
    package: Option<String>,
    /// Cargo features to enable, besides those that the target requires
    #[arg(short = 'F', long, value_name = "FEATURES")]
    features: Vec<String>,
    /// Disable the package's default features
    #[arg(long)]
    no_default_features: bool,
    /// Where both sides are copied and built [default: ~/.cache/parqtune/bench]
    #[arg(long, value_name = "DIR")]
    build_directory: Option<PathBuf>,
}

/// The directory of one repository's builds, locked against other runs.
struct BuildDirectory {
    path: PathBuf,
    _lock: File,
}

impl BuildDirectory {
    fn open(parent: Option<&Path>, repository_root: &Path) -> Result<Self> {
        let parent = match parent {
            Some(parent) => parent.to_owned(),
            None => env::var_os("XDG_CACHE_HOME")
                .map(PathBuf::from)
                .filter(|path| path.is_absolute())
                .or_else(|| Some(env::home_dir()?.join(".cache")))
                .context("there is no home directory; pass --build-directory")?
                .join("parqtune/bench"),
        };
        let path = parent.join(&sha256([repository_root.as_os_str().as_encoded_bytes()])[..16]);
        let created = DirBuilder::new().recursive(true).mode(0o700).create(&path);
        let lock = created
            .and_then(|()| File::create(path.join("lock")))
            .with_context(|| format!("cannot create the build directory {}", path.display()))?;
        match lock.try_lock() {
            Err(TryLockError::WouldBlock) => {
                common::notes(&[format!("waiting for another run that uses {}", path.display())]);
                lock.lock()?;
            }
            result => result?,
        }
        Ok(Self { path: path.canonicalize()?, _lock: lock })
    }
}

/// Copies and builds both sides, and returns the targets of the base and of the working tree.
fn build_sides(
    args: &CargoArgs,
    repository: &Repository,
    commit: &str,
    build_directory: &Path,
) -> Result<(BenchTarget, BenchTarget)> {
    let root = repository.root();
    // The names are equally long, so that paths in the executables do not shift their layout.
    let base_snapshot = Snapshot::new(build_directory.join("base"), root);
    let working_snapshot = Snapshot::new(build_directory.join("work"), root);
    let current_directory = env::current_dir()?.canonicalize()?;
    let build_args = BuildArgs {
        target_name: &args.cargo_bench,
        package: args.package.as_deref(),
        features: &args.features,
        no_default_features: args.no_default_features,
        relative_directory: current_directory.strip_prefix(root)?,
    };

    let working_files = FileMap::from_checkout(root, build_directory)?;
    working_snapshot.update_files(&working_files)?;
    let mut working_plan = build_args.plan_build(&working_snapshot, "the working tree")?;

    let staging = PrivateDirectory::create_in(build_directory)?;
    let export_directory = repository.export_commit(commit, staging.path())?;
    let mut base_files = FileMap::from_export(&export_directory)?;
    // Checking out the base would leave the ignored files in place, such as generated input data.
    for path in repository.list_ignored_paths()? {
        base_files.add_missing_files(&working_files, &path);
    }
    base_snapshot.update_files(&base_files)?;
    let mut base_plan = build_args.plan_build(&base_snapshot, &format!("--base {}", args.base))?;

    let working_target = working_plan.build_target()?;
    if !base_files.contains(base_plan.lock_file()) {
        // Without a lock file of its own, the base gets the working tree's versions of the dependencies.
        base_snapshot.copy_file_from(
            &working_snapshot,
            working_plan.lock_file(),
            base_plan.lock_file(),
        )?;
    }
    Ok((base_plan.build_target()?, working_target))
}

/// Adds a workload for each benchmark that both sides have, and a note for each other one.
fn add_workloads(run: &mut Run, args: &CargoArgs, base: &Harness, ours: &Harness) -> Result<()> {
    let base_names = BTreeSet::from_iter(base.names());
    let our_names = BTreeSet::from_iter(ours.names());
    for name in ours.names() {
        if base_names.contains(name) {
            let variants = vec![
                Variant::new(BASE_NAME, Role::Revision),
                Variant::new(WORKING_TREE_NAME, Role::After),
            ];
            let mut workload =
                Workload::new(name, None, "A criterion benchmark.", &args.cargo_bench, variants);
            workload.outputs_not_compared = true;
            run.workloads.push(workload);
        } else {
            run.notes.push(format!("Only the {WORKING_TREE_NAME} has {name}."));
        }
    }
    for name in base_names.difference(&our_names) {
        run.notes.push(format!("Only the {BASE_NAME} has {name}."));
    }
    if run.workloads.is_empty() {
        common::notes(&run.notes);
        let matching = args.filter.as_ref().map(|filter| format!(" that matches {filter:?}"));
        bail!(
            "--cargo-bench {} has no benchmark{} in both --base {} and the working tree",
            args.cargo_bench,
            matching.unwrap_or_default(),
            args.base
        );
    }
    Ok(())
}

pub fn compare_revisions(args: &CargoArgs, run_args: &RunArgs) -> Result<Finding> {
    let plan_output = |path| OutputFile::plan(path, run_args.overwrite, &[]);
    let record_output = run_args.output.as_deref().map(plan_output).transpose()?;
    let repository = Repository::discover()?;
    let commit = repository.resolve_commit(&args.base)?;
    let build_directory = BuildDirectory::open(args.build_directory.as_deref(), repository.root())?;
    let (base_target, our_target) = build_sides(args, &repository, &commit, &build_directory.path)?;

    let mut run = run_args.create_run(DEFAULT_PRECISION)?;
    run.revision = Some(repository.describe_working_tree()?);
    run.identity.toolchain = Some(our_target.toolchain.clone());
    run.notes.push(format!("The base is {}, commit {commit}.", args.base));
    run.notes.push("Outputs were not compared: criterion reports only times.".to_owned());
    if base_target.toolchain != our_target.toolchain {
        run.notes.push(format!("The base was built with {}.", base_target.toolchain));
    }
    let filter = args.filter.as_deref();
    let base = Harness::probe(base_target, filter, run_args).context("the base")?;
    let ours = Harness::probe(our_target, filter, run_args).context("the working tree")?;
    add_workloads(&mut run, args, &base, &ours)?;
    let mut sampler = CriterionSampler::new(base, ours);
    if sampler.needs_whole_seconds() {
        let note =
            "Criterion before 0.4 measures for whole seconds, so each round takes 4 s or more.";
        run.notes.push(note.to_owned());
    }
    run.measure(&mut sampler, |_| true);
    drop(sampler);
    run.conclude();
    for comparison in &run.comparisons {
        if let (Verdict::Slower, Some(speedup)) = (comparison.verdict, comparison.speedup) {
            let change = report::format_time_change(speedup);
            run.regressions
                .push(format!("{}: slower than the base ({change})", comparison.workload));
        }
    }

    run_args.write_results(
        &run,
        record_output,
        &report::format_markdown(&run, &args.cargo_bench),
    )?;
    for failure in run.failures() {
        common::note(printable(&failure));
    }
    let failed_count = run.workloads.iter().filter(|workload| workload.failure.is_some()).count();
    ensure!(
        failed_count == 0,
        "{} could not be measured",
        common::plural(failed_count as u64, "benchmark")
    );
    Ok(if run.regressions.is_empty() { Finding::Nothing } else { Finding::Difference })
}
