//! Builds the workload binaries of the working tree, of a revision, or of a scratch copy.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use parqtune_measure::sha256;
use serde::Deserialize;
use xshell::{Shell, cmd};

use crate::root;

/// The dependencies whose versions go into a record.
const MAIN_DEPENDENCIES: [&str; 6] =
    ["arrow-ord", "parquet", "rayon", "fearless_simd", "mimalloc", "datafusion-pruning"];

/// One tree's workloads, built for each instrument.
#[derive(Clone)]
pub struct Binaries {
    pub timed: PathBuf,
    pub counted: PathBuf,
    pub heap: PathBuf,
    /// The revision, in short.
    pub name: String,
    pub dependencies: BTreeMap<String, String>,
}

pub fn shell() -> Result<Shell> {
    let shell = Shell::new()?;
    shell.change_dir(root());
    Ok(shell)
}

pub fn target() -> PathBuf {
    std::env::var_os("CARGO_TARGET_DIR").map_or(root().join("target"), |target| root().join(target))
}

pub fn toolchain() -> Result<String> {
    let shell = shell()?;
    let flags = std::env::var("RUSTFLAGS").map(|flags| format!(" {flags}")).unwrap_or_default();
    Ok(cmd!(shell, "rustc --version").read()? + &flags)
}

/// Runs `cargo build` with `arguments`, and returns each executable by name. Cargo always runs in the
/// checkout, so every tree gets the same toolchain and configuration.
fn build(
    shell: &Shell,
    tree: &Path,
    target: &Path,
    arguments: &[&str],
) -> Result<BTreeMap<String, PathBuf>> {
    #[derive(Deserialize)]
    struct Artifact {
        executable: PathBuf,
        target: Named,
    }
    #[derive(Deserialize)]
    struct Named {
        name: String,
    }
    let manifest = tree.join("Cargo.toml");
    let cargo = cmd!(
        shell,
        "cargo build --manifest-path {manifest} --target-dir {target} {arguments...} --message-format json-render-diagnostics"
    );
    // What is built was asked for already. Only a build that does something should speak.
    let messages = cargo
        .env("CARGO_FUTURE_INCOMPAT_REPORT_FREQUENCY", "never")
        .read()
        .context("the benchmarks do not build")?;
    let artifacts = messages.lines().filter_map(|line| serde_json::from_str::<Artifact>(line).ok());
    Ok(artifacts.map(|artifact| (artifact.target.name, artifact.executable)).collect())
}

const WORKLOADS: &[&str] = &["--release", "--package", "parqtune-benches", "--bins"];

fn dependencies(tree: &Path) -> Result<BTreeMap<String, String>> {
    #[derive(Deserialize)]
    struct Lock {
        package: Vec<Package>,
    }
    #[derive(Deserialize)]
    struct Package {
        name: String,
        version: String,
    }
    let lock: Lock = toml::from_str(&fs::read_to_string(tree.join("Cargo.lock"))?)?;
    let main =
        lock.package.into_iter().filter(|package| MAIN_DEPENDENCIES.contains(&&package.name[..]));
    Ok(main
        .map(|Package { name, version }| {
            (name.split('-').next().unwrap_or(&name).to_owned(), version)
        })
        .collect())
}

impl Binaries {
    fn in_folder(folder: &Path, tree: &Path, name: String) -> Result<Self> {
        let [timed, counted, heap] = ["timed", "counted", "heap"].map(|name| folder.join(name));
        Ok(Self { timed, counted, heap, name, dependencies: dependencies(tree)? })
    }

    /// Every tree's binaries land under the same names in `target/release`, so they are moved aside.
    fn keep(built: &BTreeMap<String, PathBuf>, folder: &Path) -> Result<()> {
        fs::create_dir_all(folder)?;
        for (name, path) in built {
            let partial = folder.join(format!("{name}.{}", std::process::id()));
            fs::hard_link(path, &partial).or_else(|_| fs::copy(path, &partial).map(drop))?;
            fs::rename(&partial, folder.join(name))?;
            // Renaming a link onto another link to the same file leaves both.
            let _ = fs::remove_file(partial);
        }
        Ok(())
    }

    pub fn of_working_tree() -> Result<Self> {
        Self::build_working_tree(&[])
    }

    /// Builds only the workloads that need no Parquet file, and no profiler.
    pub fn of_loops() -> Result<Self> {
        Self::build_working_tree(&["--no-default-features"])
    }

    fn build_working_tree(feature_flags: &[&str]) -> Result<Self> {
        let shell = shell()?;
        let folder = target().join("xtask/working");
        let arguments = [WORKLOADS, feature_flags].concat();
        Self::keep(&build(&shell, root(), &target(), &arguments)?, &folder)?;
        let name = cmd!(shell, "git describe --always --dirty --exclude=*")
            .ignore_stderr()
            .read()
            .unwrap_or("unknown".into());
        Self::in_folder(&folder, root(), name)
    }

    /// Builds the `parqtune` command.
    pub fn command() -> Result<PathBuf> {
        let mut built =
            build(&shell()?, root(), &target(), &["--release", "--package", "parqtune"])?;
        built.remove("parqtune").context("the command was not built")
    }

    /// Builds the program that runs a job under gungraun. It is not measured, so it is not optimised.
    pub fn build_instruction_counter() -> Result<PathBuf> {
        let arguments = ["--package", "xtask", "--bench", "instructions"];
        let mut built = build(&shell()?, root(), &target(), &arguments)?;
        built.remove("instructions").context("the instruction counter was not built")
    }

    /// Builds a revision from an archive of it, so the checkout is not touched.
    pub fn of_revision(revision: &str) -> Result<Self> {
        let (shell, commit) = (shell()?, format!("{revision}^{{commit}}"));
        let commit = cmd!(shell, "git rev-parse --verify --quiet --end-of-options {commit}")
            .read()
            .ok()
            .with_context(|| {
                format!(
                    "there is no revision {revision}; a shallow clone needs `git fetch --unshallow`"
                )
            })?;
        let folder = target().join("xtask").join(format!(
            "{}-{}",
            &commit[..12],
            &sha256([toolchain()?, shell.read_file(".cargo/config.toml")?])[..8]
        ));
        let name = commit[..7].to_owned();
        if folder.join("Cargo.lock").exists() {
            return Self::in_folder(&folder, &folder, name);
        }
        Scratch::of(&commit)?
            .build(&folder, name)
            .with_context(|| format!("cannot build {revision}"))
    }

    /// The same, but timed in the binary that has DataFusion too.
    pub fn with_datafusion(self) -> Result<Self> {
        let package = root().join("benches/datafusion");
        let built = build(&shell()?, &package, &target().join("peers"), &["--release"])?;
        Ok(Self {
            timed: built.into_values().next().context("no binary was built")?,
            dependencies: dependencies(&package)?,
            ..self
        })
    }
}

/// A copy of the project that builds in the checkout's target folder, and reuses its dependencies.
///
/// Every copy is made in the same place. Cargo gives all copies the same artifacts, and judges them
/// fresh by the files of whichever it built last, so a copy elsewhere would not be built at all.
pub struct Scratch {
    pub tree: PathBuf,
    _lock: fs::File,
}

impl Scratch {
    /// The files of `commit`, dated now so that Cargo sees them as changed.
    pub fn of(commit: &str) -> Result<Self> {
        let (shell, tree) = (shell()?, target().join("xtask/tree"));
        shell.create_dir(&tree)?;
        let lock = fs::File::create(tree.with_extension("lock"))?;
        lock.lock()?;
        shell.remove_path(&tree)?;
        shell.create_dir(&tree)?;
        let archive = cmd!(shell, "git archive {commit}").output()?.stdout;
        cmd!(shell, "tar -x -m -C {tree}").stdin(archive).quiet().run()?;
        Ok(Self { tree, _lock: lock })
    }

    /// Builds the copy, and keeps its binaries in `folder`.
    pub fn build(&self, folder: &Path, name: String) -> Result<Binaries> {
        let shell = shell()?;
        // Cargo names a member's artifacts by its path within the workspace, so a copy would
        // overwrite the checkout's. A wrapper, even one that does nothing, gives them other names.
        shell.set_var("RUSTC_WORKSPACE_WRAPPER", "env");
        Binaries::keep(&build(&shell, &self.tree, &target(), WORKLOADS)?, folder)?;
        // Written last, so it also marks the folder as complete.
        fs::copy(self.tree.join("Cargo.lock"), folder.join("Cargo.lock"))?;
        Binaries::in_folder(folder, folder, name)
    }
}
