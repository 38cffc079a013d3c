//! Terminating signals remove staged outputs, and give the exit code 128 + signal.

use std::fs;
use std::io::Read;

use rustix::process::Signal;

use super::fixtures::{build_table, list_names, send_signal, spawn_command, wait_until};
use crate::support::Folder;

/// Creates `in`, which takes far longer to read than a test runs, and the empty directory `out`.
fn create_long_input() -> Folder {
    let directory = Folder::new();
    directory.parquet("data", &build_table(200_000), None);
    for index in 0..300 {
        fs::hard_link(directory.path("data"), directory.path(&format!("in/k2={index}/a.parquet")))
            .unwrap();
    }
    fs::create_dir(directory.path("out")).unwrap();
    directory
}

/// Returns whether this process, and so its children, ignore `signal`, as a background job does.
fn is_ignored(signal: Signal) -> bool {
    let status = fs::read_to_string("/proc/self/status").unwrap();
    let mask = status.lines().find_map(|line| line.strip_prefix("SigIgn:")).unwrap();
    u64::from_str_radix(mask.trim(), 16).unwrap() & (1 << (signal.as_raw() - 1)) != 0
}

#[test]
fn every_terminating_signal_removes_the_staged_output() {
    let directory = create_long_input();
    let output_directory = directory.path("out");
    let commands = [
        "scan in -o out/rows.csv",
        "rewrite in -o out/new --sort k",
        "rewrite in -o out",
        "bench --before 'touch {out}; sleep 600' --after 'true {out}' --input data",
    ];
    let signals = [
        Signal::HUP,
        Signal::INT,
        Signal::QUIT,
        Signal::TERM,
        Signal::USR1,
        Signal::USR2,
        Signal::ALARM,
        Signal::XCPU,
        Signal::VTALARM,
        Signal::PROF,
        Signal::ABORT,
        Signal::IO,
    ];
    for (signal, arguments) in signals.into_iter().zip(commands.iter().cycle()) {
        if is_ignored(signal) {
            continue;
        }
        let mut child = spawn_command(&directory, "export TMPDIR=$PWD/out", arguments);
        wait_until(&mut child, || !list_names(&output_directory).is_empty());
        send_signal(&child, signal);
        assert_eq!(child.wait().unwrap().code(), Some(128 + signal.as_raw()), "{arguments}");
        assert_eq!(list_names(&output_directory), [""; 0], "{arguments}: {signal:?}");
    }
}

#[test]
fn an_ignored_signal_stays_ignored_and_a_scan_to_stdout_has_the_same_exit_code() {
    let directory = create_long_input();
    let mut child = spawn_command(&directory, "trap '' HUP", "scan in --format csv");
    let mut stdout = child.stdout.take().unwrap();
    stdout.read_exact(&mut [0]).unwrap();
    send_signal(&child, Signal::HUP);
    // This is more than the pipe holds, so the scan continues after the signal.
    stdout.read_exact(&mut vec![0; 2 << 20]).unwrap();
    send_signal(&child, Signal::TERM);
    assert_eq!(child.wait().unwrap().code(), Some(143));
}
