//! Talks to one tree's workload binaries, a fresh process for each request.

use std::fs::File;
use std::io::{Read, Seek};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use anyhow::{Context, Result, bail};
use indicatif::{ProgressBar, ProgressStyle};
use parqtune_measure::protocol::{Action, Declaration, Job, REPLY_FILE, Request, Settings};
use parqtune_measure::{Role, Variant, Workload};
use serde::de::DeserializeOwned;

use crate::binaries::{Binaries, target};

pub fn default_settings() -> Settings {
    Settings { threads: 1, fixtures: target().join("fixtures"), ..Settings::default() }
}

pub struct Worker {
    pub binaries: Binaries,
    settings: Settings,
}

impl Worker {
    pub fn new(binaries: Binaries, settings: Settings) -> Self {
        Self { binaries, settings }
    }

    pub fn list(&self) -> Result<Vec<Declaration>> {
        self.ask(&self.binaries.timed, Action::List)
    }

    pub fn request(&self, action: Action, directory: &Path) -> Result<String> {
        Ok(serde_json::to_string(&self.create_request(action, directory))?)
    }

    pub fn create_request(&self, action: Action, directory: &Path) -> Request {
        Request {
            action,
            settings: self.settings.clone(),
            folder: directory.to_owned(),
            is_interleaved: false,
        }
    }

    pub fn ask<T: DeserializeOwned>(&self, binary: &Path, action: Action) -> Result<T> {
        let directory = tempfile::tempdir()?;
        let request = self.create_request(action, directory.path());
        WorkerProcess::spawn(binary, &request, Stdio::null())?.wait_for_reply()
    }
}

/// A running workload binary. It is killed if it is dropped before it has replied.
pub struct WorkerProcess {
    child: Child,
    reply_path: PathBuf,
    /// A file, since a full pipe would block a process whose socket is being read.
    stderr: File,
}

impl WorkerProcess {
    pub fn spawn(binary: &Path, request: &Request, stdin: Stdio) -> Result<Self> {
        let stderr = tempfile::tempfile()?;
        let child = Command::new(binary)
            .arg(serde_json::to_string(request)?)
            .env("CRITERION_HOME", &request.folder)
            .stdin(stdin)
            .stdout(Stdio::null())
            .stderr(stderr.try_clone()?)
            .spawn()
            .with_context(|| format!("cannot run {}", binary.display()))?;
        Ok(Self { child, reply_path: request.folder.join(REPLY_FILE), stderr })
    }

    pub fn wait_for_reply<T: DeserializeOwned>(&mut self) -> Result<T> {
        let status = self.child.wait()?;
        if status.success() {
            return Ok(serde_json::from_slice(&std::fs::read(&self.reply_path)?)?);
        }
        let mut message = Vec::new();
        self.stderr.rewind()?;
        self.stderr.read_to_end(&mut message)?;
        match String::from_utf8_lossy(&message).trim() {
            "" => bail!("{status}"),
            message => bail!("{}", message.lines().take(4).collect::<Vec<_>>().join(" ")),
        }
    }
}

impl Drop for WorkerProcess {
    fn drop(&mut self) {
        // Both do nothing once the process has been waited for.
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// The working tree, and the revision that it is compared with.
pub struct Sides {
    pub ours: Worker,
    pub base: Option<Worker>,
}

impl Sides {
    /// Who runs `variant`, and what it is asked.
    pub fn job(&self, workload: &Workload, variant: &Variant) -> (&Worker, Job) {
        let (worker, name) = match &self.base {
            Some(base) if variant.role == Role::Revision => (base, "after"),
            _ => (&self.ours, &variant.name[..]),
        };
        (
            worker,
            Job {
                family: workload.family.clone(),
                size: workload.size.unwrap_or(0),
                variant: name.to_owned(),
            },
        )
    }
}

/// Shows progress as a bar on a terminal, and as a line for each workload elsewhere.
pub struct Progress(ProgressBar);

impl Progress {
    pub fn new(stage: &'static str, steps: usize) -> Self {
        let style =
            ProgressStyle::with_template("{prefix} {bar:30} {pos}/{len} {elapsed} {wide_msg}");
        Self(
            ProgressBar::new(steps as u64)
                .with_style(style.expect("the template is valid"))
                .with_prefix(stage),
        )
    }

    pub fn step(&self, name: &str) {
        if self.0.message() != name {
            self.0.set_message(name.to_owned());
            self.0.inc(1);
            if self.0.is_hidden() && self.0.length() > Some(1) {
                eprintln!(
                    "{} {}/{} {name}",
                    self.0.prefix(),
                    self.0.position(),
                    self.0.length().unwrap_or(0)
                );
            }
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.0.finish_and_clear();
    }
}
