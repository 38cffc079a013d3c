//! Finds and builds a benchmark target in a snapshot.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;

use super::snapshot::Snapshot;
use crate::common;

/// The output of `cargo metadata`.
#[derive(Deserialize)]
struct Metadata {
    packages: Vec<Package>,
    workspace_root: PathBuf,
}

#[derive(Deserialize)]
struct Package {
    name: String,
    manifest_path: PathBuf,
    targets: Vec<Target>,
}

impl Package {
    fn directory(&self) -> &Path {
        self.manifest_path.parent().expect("a manifest is in a directory")
    }

    fn list_bench_targets(&self) -> impl Iterator<Item = &Target> {
        self.targets.iter().filter(|target| target.is_bench())
    }
}

#[derive(Deserialize)]
struct Target {
    name: String,
    kind: Vec<String>,
    #[serde(default, rename = "required-features")]
    required_features: Vec<String>,
}

impl Target {
    fn is_bench(&self) -> bool {
        self.kind.iter().any(|kind| kind == "bench")
    }
}

/// Cargo's `compiler-artifact` message, for an executable.
#[derive(Deserialize)]
struct Artifact {
    target: Target,
    executable: PathBuf,
}

/// A built benchmark target.
pub struct BenchTarget {
    pub executable: PathBuf,
    pub package_directory: PathBuf,
    /// The output of `rustc --version`.
    pub toolchain: String,
}

/// What to build, on either side.
pub struct BuildArgs<'a> {
    pub target_name: &'a str,
    pub package: Option<&'a str>,
    pub features: &'a [String],
    pub no_default_features: bool,
    /// The current directory, relative to the root of the repository.
    pub relative_directory: &'a Path,
}

fn create_cargo_command(directory: &Path, snapshot: &Snapshot) -> Command {
    let mut command = Command::new("cargo");
    command.current_dir(directory).stdin(Stdio::null()).stderr(Stdio::inherit());
    // Both sides have the same package ids, so in a shared directory one would pass for the other.
    for name in ["CARGO_TARGET_DIR", "CARGO_BUILD_BUILD_DIR"] {
        command.env(name, snapshot.target_directory());
    }
    command
}

impl BuildArgs<'_> {
    /// Finds the target in `snapshot`, without building. `side` names the snapshot in messages.
    pub fn plan_build(&self, snapshot: &Snapshot, side: &str) -> Result<BuildPlan> {
        let root = snapshot.root();
        let directory = self
            .relative_directory
            .ancestors()
            .map(|ancestor| root.join(ancestor))
            .find(|directory| directory.join("Cargo.toml").exists())
            .with_context(|| {
                format!("{side} has no Cargo.toml in the current directory or above it")
            })?;
        let output = create_cargo_command(&directory, snapshot)
            .args(["metadata", "--no-deps", "--format-version", "1"])
            .output()
            .context("cannot run cargo")?;
        ensure!(
            output.status.success(),
            "the build of {side} failed: Cargo cannot read its manifest"
        );
        let metadata: Metadata = serde_json::from_slice(&output.stdout)
            .context("cannot parse the output of cargo metadata")?;
        let (package, target) = self.select_target(&metadata, &directory, side)?;

        let mut command = create_cargo_command(&directory, snapshot);
        command.args(["bench", "--no-run", "--message-format=json-render-diagnostics"]);
        command.arg("--manifest-path").arg(&package.manifest_path).args(["--bench", &target.name]);
        for features in target.required_features.iter().chain(self.features) {
            command.args(["--features", features]);
        }
        if self.no_default_features {
            command.arg("--no-default-features");
        }
        let workspace_directory = metadata.workspace_root.strip_prefix(&root).with_context(|| {
            format!("the build directory is inside the Cargo workspace {}; pass another --build-directory", metadata.workspace_root.display())
        })?;
        Ok(BuildPlan {
            command,
            side: side.to_owned(),
            package_directory: package.directory().to_owned(),
            lock_file: workspace_directory.join("Cargo.lock"),
            directory,
        })
    }

    /// Returns the only matching target, or the one of the package in `directory`.
    fn select_target<'a>(
        &self,
        metadata: &'a Metadata,
        directory: &Path,
        side: &str,
    ) -> Result<(&'a Package, &'a Target)> {
        let name = self.target_name;
        let mut candidates = Vec::new();
        let mut available = Vec::new();
        for package in &metadata.packages {
            for target in package.list_bench_targets() {
                available.push(format!("{} ({})", target.name, package.name));
                if target.name == name
                    && self.package.is_none_or(|expected| expected == package.name)
                {
                    candidates.push((package, target));
                }
            }
        }
        let local = candidates.iter().find(|(package, _)| package.directory() == directory);
        match (&candidates[..], local) {
            ([candidate], _) | (_, Some(candidate)) => Ok(*candidate),
            ([], _) => {
                let scope = self
                    .package
                    .map(|package| format!(" in package {package}"))
                    .unwrap_or_default();
                let available =
                    if available.is_empty() { "none".to_owned() } else { available.join(", ") };
                bail!("{side} has no benchmark target {name:?}{scope}; it has {available}")
            }
            _ => {
                let names =
                    Vec::from_iter(candidates.iter().map(|(package, _)| package.name.as_str()));
                bail!(
                    "{side} has a benchmark target {name:?} in {}; choose one with --package",
                    names.join(" and ")
                )
            }
        }
    }
}

/// The build of one side.
pub struct BuildPlan {
    command: Command,
    side: String,
    directory: PathBuf,
    package_directory: PathBuf,
    lock_file: PathBuf,
}

impl BuildPlan {
    /// Returns the path of `Cargo.lock`, relative to the root of the snapshot.
    pub fn lock_file(&self) -> &Path {
        &self.lock_file
    }

    /// Builds the target, with Cargo's diagnostics on standard error.
    pub fn build_target(&mut self) -> Result<BenchTarget> {
        common::notes(&[format!("building {}", self.side)]);
        let output = self.command.output().context("cannot run cargo")?;
        ensure!(
            output.status.success(),
            "the build of {} failed; Cargo's messages are above",
            self.side
        );
        let artifact = output
            .stdout
            .split(|&byte| byte == b'\n')
            .filter_map(|line| serde_json::from_slice::<Artifact>(line).ok())
            .find(|artifact| artifact.target.is_bench())
            .with_context(|| format!("the build of {} gave no benchmark executable", self.side))?;
        let version = Command::new(std::env::var_os("RUSTC").unwrap_or("rustc".into()))
            .arg("--version")
            .current_dir(&self.directory)
            .output()
            .context("cannot run rustc")?;
        Ok(BenchTarget {
            executable: artifact.executable,
            package_directory: self.package_directory.clone(),
            toolchain: String::from_utf8_lossy(&version.stdout).trim().to_owned(),
        })
    }
}
