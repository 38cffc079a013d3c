//! An input that changes while a command runs is an error, and is never reported as corrupt.

use std::fs::{self, File};
use std::io::Read;
use std::ops::ControlFlow;
use std::os::fd::AsRawFd;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::process::Child;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use parqtune_rewrite::{Options, Rewrite};

use super::fixtures::{build_table, list_names, spawn_command, wait_until};
use crate::support::Folder;

const CHANGE_MESSAGE: &str = "it changed while it was being read";

/// Replaces the file by an equal one with the same mtime.
fn replace_by_rename(path: &Path) {
    let copy = path.with_extension("next");
    fs::copy(path, &copy).unwrap();
    File::open(&copy).unwrap().set_modified(path.metadata().unwrap().modified().unwrap()).unwrap();
    fs::rename(copy, path).unwrap();
}

/// Overwrites the data pages in place, and keeps the size and the mtime.
fn corrupt_in_place(path: &Path) {
    let before = path.metadata().unwrap();
    let file = File::options().write(true).open(path).unwrap();
    file.write_all_at(&vec![0xff; before.len() as usize / 2], 4).unwrap();
    file.set_modified(before.modified().unwrap()).unwrap();
}

fn remove_file(path: &Path) {
    fs::remove_file(path).unwrap();
}

const CHANGES: [fn(&Path); 3] = [replace_by_rename, corrupt_in_place, remove_file];

#[track_caller]
fn assert_reports_change(child: Child, arguments: &str) {
    let output = child.wait_with_output().unwrap();
    let stderr = String::from_utf8_lossy(&output.stderr);
    assert!(stderr.contains(CHANGE_MESSAGE), "{arguments}: {stderr}");
    assert_eq!(output.status.code(), Some(2), "{arguments}");
}

#[test]
fn a_scan_to_stdout_fails_if_the_open_file_changes() {
    for change_file in CHANGES {
        for arguments in ["scan in --format csv", "scan in --format csv --limit 90000"] {
            let directory = Folder::new();
            directory.parquet("in", &build_table(100_000), None);
            let mut child = spawn_command(&directory, "true", arguments);
            // The rows do not fit in the pipe, so the scan cannot end before they are read.
            child.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
            change_file(&directory.path("in"));
            assert_reports_change(child, arguments);
        }
    }
}

/// A write lease, which blocks another process in `open` until it is dropped.
struct Lease(File);

impl Lease {
    fn acquire(path: &Path) -> Self {
        let lease = Self(File::open(path).unwrap());
        // A child of another test may hold an inherited descriptor of the file until its `exec`.
        while lease.call_fcntl(libc::F_SETLEASE, libc::F_WRLCK) != 0 {
            assert_eq!(std::io::Error::last_os_error().raw_os_error(), Some(libc::EAGAIN));
        }
        // Without an owner, a blocked `open` sends no SIGIO.
        lease.call_fcntl(libc::F_SETOWN, 0);
        lease
    }

    fn is_blocking_a_reader(&self) -> bool {
        self.call_fcntl(libc::F_GETLEASE, 0) != libc::F_WRLCK
    }

    fn call_fcntl(&self, command: i32, argument: i32) -> i32 {
        // SAFETY: the descriptor is open, and these commands take an integer and touch no memory.
        unsafe { libc::fcntl(self.0.as_raw_fd(), command, argument) }
    }
}

#[test]
fn every_command_fails_if_a_file_that_it_has_opened_is_replaced() {
    let directory = Folder::new();
    for name in ["in/first.parquet", "in/second.parquet", "data"] {
        directory.parquet(name, &build_table(10), None);
    }
    for command in [
        "scan in --count",
        "scan in --where 'k < 0' -o out.csv",
        "explain in --where 'k = 1'",
        "inspect in --html out.html",
        "inspect in --profile",
        "verify in",
        "verify in data",
        "advise in --where 'k = 1'",
        "rewrite in -o out",
    ] {
        let arguments = format!("{command} --threads 1");
        let lease = Lease::acquire(&directory.path("in/second.parquet"));
        let mut child = spawn_command(&directory, "true", &arguments);
        wait_until(&mut child, || lease.is_blocking_a_reader());
        replace_by_rename(&directory.path("in/first.parquet"));
        drop(lease);
        assert_reports_change(child, command);
        assert_eq!(list_names(&directory.path(".")), ["data", "in"], "{command}");
    }
}

#[test]
fn a_rewrite_commits_nothing_if_its_input_changes_at_any_step() {
    for change_file in CHANGES {
        for output_name in ["in", "out"] {
            // Each run changes the input at a later progress report, up to the one before the commit.
            for step in 0.. {
                let directory = Folder::new();
                let input = directory.path("in");
                directory.parquet("in", &build_table(100), None);
                let options = Options { overwrite: true, threads: 1, ..Options::default() };
                let rewrite =
                    Rewrite::plan(&[&input], directory.path(output_name), options).unwrap();
                let report_count = AtomicUsize::new(0);
                let changed_contents = OnceLock::new();
                let result = rewrite.run_watched(&|_| {
                    if report_count.fetch_add(1, Ordering::Relaxed) == step {
                        change_file(&input);
                        changed_contents.set(fs::read(&input).ok()).unwrap();
                    }
                    ControlFlow::Continue(())
                });
                let Some(expected) = changed_contents.get() else {
                    assert!(step > 0 && result.is_ok());
                    break;
                };
                let error = result.unwrap_err().to_string();
                assert!(error.contains("changed while"), "step {step}: {error}");
                assert_eq!(&fs::read(&input).ok(), expected);
                assert!(list_names(&directory.path(".")).iter().all(|name| name == "in"));
            }
        }
    }
}
