//! Runs the workspace's tests, and then the interoperability suite against the command that they
//! built.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use serde::Deserialize;
use xshell::{Shell, cmd};

use crate::binaries::shell;
use crate::python::install_environment;
use crate::root;

const SUITE_DIRECTORY: &str = "crates/cli/tests/interop";
/// The oldest Java release on which the pinned Spark runs.
const MIN_JAVA_RELEASE: u32 = 17;

#[derive(clap::Args)]
pub struct Args {
    /// Fail if anything would be skipped, such as Spark where Java is missing
    #[arg(long)]
    no_skip: bool,
    /// Run only the interoperability suite
    #[arg(long)]
    interop_only: bool,
    /// Arguments for pytest, such as `-k polars`
    #[arg(last = true)]
    pytest_args: Vec<String>,
}

/// Runs both tiers, even if the first fails, and returns the names of those that failed.
pub fn run(args: &Args) -> Result<Vec<String>> {
    let shell = shell()?;
    let suite_directory = root().join(SUITE_DIRECTORY);
    let mut requirements = shell.read_file(suite_directory.join("requirements.txt"))?;
    let java_error = check_java(&shell).err();
    if let Some(error) = &java_error {
        if args.no_skip {
            bail!("--no-skip was given, but Spark cannot run: {error}");
        }
        requirements = remove_requirement(&requirements, "pyspark");
    }
    let interpreter = install_environment(&requirements)?;
    let command_path = build_tests(&shell)?;

    let mut failures = Vec::new();
    if !args.interop_only && cmd!(shell, "cargo test --workspace").run().is_err() {
        failures.push("cargo test --workspace".to_owned());
    }

    shell.change_dir(suite_directory);
    let no_skip = args.no_skip.then_some("--no-skip");
    let pytest_args = &args.pytest_args;
    let pytest = cmd!(shell, "{interpreter} -m pytest --quiet {no_skip...} {pytest_args...}")
        .env("PARQTUNE", command_path)
        .env("PYTHONDONTWRITEBYTECODE", "1");
    if pytest.run().is_err() {
        failures.push(format!("the interoperability suite in {SUITE_DIRECTORY}"));
    }
    if let Some(error) = java_error {
        eprintln!("skipped: every test with Spark as the writer or the reader: {error}");
    }
    Ok(failures)
}

/// Builds what `cargo test --workspace` runs, and returns the path of the `parqtune` command.
///
/// `cargo build` resolves other features than `cargo test`, so it would build Arrow again.
fn build_tests(shell: &Shell) -> Result<PathBuf> {
    #[derive(Deserialize)]
    struct Artifact {
        executable: PathBuf,
        target: Target,
        profile: Profile,
    }
    #[derive(Deserialize)]
    struct Target {
        name: String,
    }
    #[derive(Deserialize)]
    struct Profile {
        test: bool,
    }
    let messages =
        cmd!(shell, "cargo test --workspace --no-run --message-format json-render-diagnostics")
            .read()
            .context("the tests do not build")?;
    messages
        .lines()
        .filter_map(|line| serde_json::from_str::<Artifact>(line).ok())
        .find(|artifact| artifact.target.name == "parqtune" && !artifact.profile.test)
        .map(|artifact| artifact.executable)
        .context("`cargo test --workspace` did not build the parqtune command")
}

/// Fails unless the Java that Spark's launcher would choose is recent enough.
fn check_java(shell: &Shell) -> Result<()> {
    let java = match shell.var_os("JAVA_HOME") {
        Some(home) if !home.is_empty() => Path::new(&home).join("bin/java"),
        _ => PathBuf::from("java"),
    };
    let expectation = format!("expected Java {MIN_JAVA_RELEASE} or later");
    let Ok(banner) = cmd!(shell, "{java} -version").quiet().read_stderr() else {
        bail!("{expectation}, but `{}` does not run", java.display());
    };
    match parse_java_release(&banner) {
        Some(release) if release >= MIN_JAVA_RELEASE => Ok(()),
        Some(release) => bail!("{expectation}, but `{}` is Java {release}", java.display()),
        None => bail!("{expectation}, but `{} -version` prints {banner:?}", java.display()),
    }
}

/// Returns the feature release in the output of `java -version`. Up to 8, it follows `1.`.
fn parse_java_release(banner: &str) -> Option<u32> {
    let (_, version) = banner.split_once("version \"")?;
    let version = version.strip_prefix("1.").unwrap_or(version);
    version.split(|character: char| !character.is_ascii_digit()).next()?.parse().ok()
}

fn remove_requirement(requirements: &str, package_name: &str) -> String {
    let prefix = format!("{package_name}==");
    requirements.split_inclusive('\n').filter(|line| !line.starts_with(&prefix)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parses_java_release_from_each_version_scheme() {
        assert_eq!(parse_java_release("openjdk version \"17.0.15\" 2025-04-15"), Some(17));
        assert_eq!(parse_java_release("java version \"1.8.0_452\""), Some(8));
        assert_eq!(parse_java_release("Picked up options\nopenjdk version \"26-ea\""), Some(26));
        assert_eq!(parse_java_release("Unable to locate a Java Runtime."), None);
    }

    #[test]
    fn reports_java_home_without_java() {
        let directory = tempfile::tempdir().unwrap();
        let shell = shell().unwrap();
        shell.set_var("JAVA_HOME", directory.path());
        let error = check_java(&shell).unwrap_err().to_string();
        assert!(error.ends_with("bin/java` does not run"), "{error}");
    }

    #[test]
    fn removes_only_pyspark_from_suite_requirements() {
        let path = root().join(SUITE_DIRECTORY).join("requirements.txt");
        let requirements = std::fs::read_to_string(path).unwrap();
        let remaining = remove_requirement(&requirements, "pyspark");
        assert!(!remaining.contains("pyspark"));
        assert_eq!(remaining.lines().count(), requirements.lines().count() - 1);
    }
}
