//! Reads a Git repository. Nothing here writes to its working tree, index or administrative files.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

use crate::common;

/// How `git ls-tree` starts the entry of a submodule, before its commit.
const SUBMODULE_ENTRY_PREFIX: &[u8] = b"160000 commit ";

fn create_git_command(directory: &Path) -> Command {
    let mut command = Command::new("git");
    command.current_dir(directory).arg("--no-optional-locks").stdin(Stdio::null());
    // A hook sets these, and they would redirect the commands for submodules.
    for name in ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE"] {
        command.env_remove(name);
    }
    command
}

/// Returns the standard output of `command`, without its last newline.
fn read_output(command: &mut Command) -> Result<Vec<u8>> {
    let output = command.output().context("cannot run git")?;
    ensure!(output.status.success(), "git: {}", String::from_utf8_lossy(&output.stderr).trim());
    let mut stdout = output.stdout;
    stdout.pop_if(|byte| *byte == b'\n');
    Ok(stdout)
}

fn split_records(output: &[u8]) -> impl Iterator<Item = &[u8]> {
    output.split(|&byte| byte == 0).filter(|record| !record.is_empty())
}

fn parse_path(bytes: &[u8]) -> PathBuf {
    OsStr::from_bytes(bytes).into()
}

pub struct Repository {
    /// The top of the working tree, which may not exist for a submodule.
    root: PathBuf,
    git_directory: PathBuf,
}

impl Repository {
    /// Opens the repository that contains the current directory.
    pub fn discover() -> Result<Self> {
        Self::open(Path::new(".")).context("--cargo-bench must run in a Git working tree")
    }

    fn open(directory: &Path) -> Result<Self> {
        let read_path = |flag| {
            let output = read_output(create_git_command(directory).args(["rev-parse", flag]))?;
            anyhow::Ok(parse_path(&output).canonicalize()?)
        };
        Ok(Self {
            root: read_path("--show-toplevel")?,
            git_directory: read_path("--absolute-git-dir")?,
        })
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    fn create_command(&self, work_tree: &Path) -> Command {
        let mut command = create_git_command(work_tree);
        command.env("GIT_DIR", &self.git_directory).env("GIT_WORK_TREE", work_tree);
        command
    }

    fn read_text(&self, arguments: &[&str]) -> Result<String> {
        Ok(String::from_utf8(read_output(self.create_command(&self.root).args(arguments))?)?)
    }

    /// Returns the full id of the commit that `revision` names.
    pub fn resolve_commit(&self, revision: &str) -> Result<String> {
        let resolve =
            |name: &str| self.read_text(&["rev-parse", "--verify", "--end-of-options", name]);
        // In two steps, because a suffix would become part of a revision such as `:/text`.
        let commit = resolve(revision).and_then(|object| resolve(&format!("{object}^{{commit}}")));
        commit.ok().filter(|commit| !commit.starts_with('^')).with_context(|| {
            format!(
                "unknown revision: --base {revision} is not a commit in {}",
                self.root.display()
            )
        })
    }

    /// Returns the short id of `HEAD`, and whether the working tree differs from it.
    pub fn describe_working_tree(&self) -> Result<String> {
        let head = self.read_text(&["rev-parse", "--short", "HEAD"])?;
        let status = self.read_text(&["status", "--porcelain", "--untracked-files=no"])?;
        Ok(if status.is_empty() { head } else { format!("{head} with uncommitted changes") })
    }

    /// Returns the ignored files and directories, relative to the root.
    pub fn list_ignored_paths(&self) -> Result<Vec<PathBuf>> {
        let arguments =
            ["ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory"];
        let output = read_output(self.create_command(&self.root).args(arguments))?;
        Ok(split_records(&output).map(|path| parse_path(path).components().collect()).collect())
    }

    /// Writes the files of `commit` and of its submodules under `staging_directory`, and returns their root.
    pub fn export_commit(&self, commit: &str, staging_directory: &Path) -> Result<PathBuf> {
        let destination = staging_directory.join("tree");
        self.export_tree(commit, &destination, &staging_directory.join("index"))?;
        Ok(destination)
    }

    /// Uses a temporary index, because `git archive` omits the files marked `export-ignore`.
    fn export_tree(&self, commit: &str, destination: &Path, index_path: &Path) -> Result<()> {
        fs::create_dir_all(destination)?;
        for arguments in [["read-tree", commit], ["checkout-index", "--all"]] {
            let mut command = self.create_command(destination);
            for setting in ["splitIndex", "sparseCheckout", "fsmonitor"] {
                command.args(["-c", &format!("core.{setting}=false")]);
            }
            command.args(["-c", "submodule.recurse=false", "-c", "core.hooksPath=/dev/null"]);
            read_output(command.env("GIT_INDEX_FILE", index_path).args(arguments))?;
        }
        fs::remove_file(index_path)?;

        let entries =
            read_output(self.create_command(destination).args(["ls-tree", "-r", "-z", commit]))?;
        for entry in split_records(&entries) {
            let Some(entry) = entry.strip_prefix(SUBMODULE_ENTRY_PREFIX) else {
                continue;
            };
            let tab_index =
                entry.iter().position(|&byte| byte == b'\t').context("git ls-tree gave no path")?;
            let submodule_commit = str::from_utf8(&entry[..tab_index])?;
            let path = parse_path(&entry[tab_index + 1..]);
            match self.open_submodule(&path)? {
                Some(submodule) => submodule
                    .export_tree(submodule_commit, &destination.join(&path), index_path)
                    .with_context(|| {
                        let path = path.display();
                        format!("cannot read commit {submodule_commit} of the submodule {path}; fetch it there")
                    })?,
                None => common::notes(&[format!(
                    "the submodule {} is not initialized, so it is empty in the base",
                    path.display()
                )]),
            }
        }
        Ok(())
    }

    /// Opens the submodule at `path`, also if the working tree no longer has it.
    fn open_submodule(&self, path: &Path) -> Result<Option<Self>> {
        let root = self.root.join(path);
        if root.join(".git").exists() {
            return Self::open(&root).map(Some);
        }
        let git_directory = self.git_directory.join("modules").join(path);
        Ok(git_directory.is_dir().then_some(Self { root, git_directory }))
    }
}
