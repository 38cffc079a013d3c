//! Inputs, and child processes that a test can act on while they run.

use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::Arc;

use arrow_array::{ArrayRef, Int64Array, RecordBatch};
use rustix::process::{Pid, Signal};

use crate::support::Folder;

/// Returns a column `k` with the distinct values `row_count` down to 1.
pub fn build_table(row_count: i64) -> RecordBatch {
    let values: ArrayRef = Arc::new(Int64Array::from_iter_values((1..=row_count).rev()));
    RecordBatch::try_from_iter([("k", values)]).unwrap()
}

pub fn list_names(directory: &Path) -> Vec<String> {
    let entries = directory.read_dir().unwrap();
    let mut names: Vec<_> =
        entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}

/// Starts `parqtune` with piped output, after the shell command `setup`.
pub fn spawn_command(directory: &Folder, setup: &str, arguments: &str) -> Child {
    Command::new("sh")
        .args(["-c", &format!("{setup} && exec \"$0\" \"$@\""), env!("CARGO_BIN_EXE_parqtune")])
        .args(shlex::split(arguments).unwrap())
        .current_dir(directory.path("."))
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap()
}

/// Polls `condition`, and fails if `child` exits before it holds.
#[track_caller]
pub fn wait_until(child: &mut Child, mut condition: impl FnMut() -> bool) {
    while !condition() {
        assert_eq!(child.try_wait().unwrap(), None, "the command exited early");
        std::thread::yield_now();
    }
}

pub fn send_signal(child: &Child, signal: Signal) {
    rustix::process::kill_process(Pid::from_child(child), signal).unwrap();
}
