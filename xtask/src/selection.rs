//! Which workloads a command runs, and at which sizes.

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use parqtune_measure::protocol::{Declaration, Settings};
use parqtune_measure::{Flags, Identity, Role, Run, Variant, Workload};

use crate::binaries::toolchain;
use crate::worker::{Sides, default_settings};

#[derive(clap::Args, Default)]
pub struct Selection {
    /// Only workloads whose name, size included, contains this
    pub filter: Option<String>,
    /// Only workloads in this suite, such as sort or prune/footer; may be repeated
    #[arg(long, value_name = "SUITE")]
    pub suite: Vec<String>,
    /// Run the loops on this Parquet file
    #[arg(long, value_name = "FILE")]
    pub input: Option<PathBuf>,
    /// The sort keys for --input or the layout experiment, such as 'day, price desc'
    #[arg(long, value_name = "KEYS")]
    pub sort: Option<String>,
    /// The predicate for --input or the layout experiment
    #[arg(long = "where", value_name = "SQL")]
    pub predicate: Option<String>,
}

/// Which of a workload's sizes are timed, and which are counted.
#[derive(Clone, Copy, PartialEq)]
pub enum Extent {
    Quick,
    Default,
    All,
    CountsOnly,
}

/// A run whose workloads are laid out but not measured.
pub struct Plan {
    pub run: Run,
    pub timed: BTreeSet<String>,
    pub counted: BTreeSet<String>,
    /// The workloads that only the base has.
    pub missing: Vec<String>,
    /// Whether any timed workload processes whole files.
    pub times_whole_files: bool,
    /// The families whose variants all run on one thread.
    pub single_threaded: BTreeSet<String>,
}

impl Selection {
    pub fn settings(&self, threads: usize) -> Result<Settings> {
        let is_bare = self.sort.is_none() && self.predicate.is_none() && !self.is_narrowed();
        ensure!(
            !(self.input.is_some() && is_bare),
            "--input needs --sort KEYS, --where SQL or --suite survey"
        );
        let input = self.input.as_deref().map(std::path::absolute).transpose()?;
        Ok(Settings {
            threads,
            input,
            sort: self.sort.clone(),
            predicate: self.predicate.clone(),
            ..default_settings()
        })
    }

    pub fn is_narrowed(&self) -> bool {
        self.filter.is_some() || !self.suite.is_empty()
    }

    pub fn includes(&self, declared: &Declaration) -> bool {
        !self.sizes(declared, Extent::All).concat().is_empty()
    }

    fn accepts(&self, family: &str, size: usize) -> bool {
        let name = format!("{family}/{size}/");
        let in_suite =
            |suite: &String| name.starts_with(&format!("{}/", suite.trim_end_matches('/')));
        // A filter that ends in a whole size must not match a longer one.
        let matches = |filter: &String| match filter
            .rsplit('/')
            .next()
            .is_some_and(|last| last.parse::<usize>().is_ok())
        {
            true => name.contains(&format!("{filter}/")),
            false => name.contains(filter),
        };
        self.filter.as_ref().is_none_or(matches)
            && (self.suite.is_empty() || self.suite.iter().any(in_suite))
    }

    /// The sizes to time, and the sizes to count.
    fn sizes(&self, declared: &Declaration, extent: Extent) -> [Vec<usize>; 2] {
        let Declaration { sizes, more_sizes, counted_sizes, quick_size, .. } = declared;
        let accepted = |sizes: &[usize]| {
            sizes
                .iter()
                .copied()
                .filter(|&size| self.accepts(&declared.family, size))
                .collect::<Vec<_>>()
        };
        match extent {
            Extent::CountsOnly => [Vec::new(), accepted(counted_sizes)],
            Extent::Quick if !accepted(quick_size.as_slice()).is_empty() => {
                [accepted(quick_size.as_slice()), accepted(counted_sizes)]
            }
            Extent::Quick if self.is_narrowed() => {
                let all = accepted(&[&sizes[..], more_sizes].concat());
                [all.into_iter().take(1).collect(), Vec::new()]
            }
            Extent::Quick => Default::default(),
            _ if declared.on_request && !self.is_narrowed() => Default::default(),
            Extent::Default if !self.is_narrowed() || !accepted(sizes).is_empty() => {
                [accepted(sizes), accepted(counted_sizes)]
            }
            Extent::Default | Extent::All => {
                [accepted(&[&sizes[..], more_sizes].concat()), accepted(counted_sizes)]
            }
        }
    }

    pub fn plan(&self, sides: &Sides, extent: Extent, flags: Flags) -> Result<Plan> {
        let (declared, base_declared) =
            (sides.ours.list()?, sides.base.as_ref().map(|base| base.list()).transpose()?);
        let names = |all: &[Declaration]| -> BTreeSet<String> {
            let sized = |d: &Declaration| {
                self.sizes(d, extent)
                    .concat()
                    .into_iter()
                    .map(|size| format!("{}/{size}", d.family))
                    .collect::<Vec<_>>()
            };
            all.iter().flat_map(sized).collect()
        };
        let base_names = base_declared.as_deref().map(names).unwrap_or_default();
        let settings = format!("{:?} {:?}", self.sort, self.predicate);
        let (mut workloads, mut timed, mut counted, mut notes) =
            (Vec::new(), BTreeSet::new(), BTreeSet::new(), Vec::new());
        let mut times_whole_files = false;
        for declaration in &declared {
            let [timed_sizes, counted_sizes] = self.sizes(declaration, extent);
            times_whole_files |= declaration.is_whole_file && !timed_sizes.is_empty();
            for size in timed_sizes.iter().chain(&counted_sizes).copied().collect::<BTreeSet<_>>() {
                let variants =
                    declaration.variants.iter().filter(|variant| size <= variant.max_size);
                let variants =
                    variants.map(|variant| Variant::new(&variant.name, variant.role)).collect();
                let mut workload = Workload::new(
                    &declaration.family,
                    Some(size),
                    &declaration.about,
                    &settings,
                    variants,
                );
                if let Some(base) = &sides.base {
                    if !base_names.contains(&workload.name) {
                        notes.push(format!("Only the working tree has {}.", workload.name));
                        continue;
                    }
                    workload.variants.retain(|variant| variant.role == Role::After);
                    workload.variants.insert(0, Variant::new(&base.binaries.name, Role::Revision));
                }
                timed.extend(timed_sizes.contains(&size).then(|| workload.name.clone()));
                counted.extend(counted_sizes.contains(&size).then(|| workload.name.clone()));
                workloads.push(workload);
            }
        }
        let missing: Vec<_> = base_names.difference(&names(&declared)).cloned().collect();
        let is_empty = workloads.is_empty() && missing.is_empty();
        ensure!(
            !is_empty || notes.is_empty(),
            "nothing can be compared, since the base has none of these workloads"
        );
        ensure!(
            !is_empty,
            "no workload matches; the suites are {}",
            declared
                .iter()
                .filter_map(|d| d.family.split('/').next())
                .collect::<BTreeSet<_>>()
                .into_iter()
                .collect::<Vec<_>>()
                .join(", ")
        );

        let ours = &sides.ours.binaries;
        let identity = Identity {
            toolchain: Some(toolchain()?),
            dependencies: ours.dependencies.clone(),
            ..Identity::new(flags)
        };
        if let Some(base) = sides.base.as_ref().map(|base| &base.binaries) {
            notes.extend(missing.iter().map(|name| format!("Only {} has {name}.", base.name)));
            notes.extend(
                identity
                    .dependency_changes(&base.dependencies)
                    .iter()
                    .map(|change| format!("A dependency differs: {change}.")),
            );
        }
        let run = Run {
            revision: Some(ours.name.clone()),
            notes,
            workloads,
            ..Run::new(self.command(), identity)
        };
        let single_threaded = (declared.into_iter())
            .filter(|declaration| flags.threads == 1 && !declaration.may_start_threads)
            .map(|declaration| declaration.family)
            .collect();
        Ok(Plan { run, timed, counted, missing, times_whole_files, single_threaded })
    }

    /// The command line without this machine's folders, since reports get published.
    fn command(&self) -> String {
        let (mut arguments, mut shown) = (std::env::args().skip(1), Vec::new());
        while let Some(argument) = arguments.next() {
            let (flag, value) = argument
                .split_once('=')
                .map_or((&argument[..], None), |(flag, value)| (flag, Some(value.to_owned())));
            if ["--input", "--output"].contains(&flag) {
                let path = PathBuf::from(value.or_else(|| arguments.next()).unwrap_or_default());
                shown.extend([
                    flag.to_owned(),
                    path.file_name().unwrap_or_default().display().to_string(),
                ]);
            } else {
                shown.push(argument);
            }
        }
        format!(
            "cargo xtask {}",
            shlex::try_join(shown.iter().map(String::as_str)).unwrap_or_default()
        )
    }
}
