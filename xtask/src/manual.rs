//! Runs the `cargo xtask` commands that the manual shows.

use std::fs;
use std::path::{Path, PathBuf};

use clap::Parser;
use parqtune_measure::protocol::Action;

use crate::worker::default_settings;
use crate::{Command, ask, root, run};

/// The arguments of each `cargo xtask` in `text`.
fn commands(text: &str) -> Vec<String> {
    let text = text.replace("\\\n", "");
    let starts = text.split("cargo xtask ").skip(1);
    starts.filter_map(|rest| Some(rest.split(['`', '\n']).next()?.to_owned())).collect()
}

fn parse(command: &str) -> Command {
    let words = shlex::split(&command.replace(['[', ']'], "")).unwrap();
    Command::try_parse_from(["xtask".into()].into_iter().chain(words))
        .unwrap_or_else(|error| panic!("{command}: {error}"))
}

fn all_commands() -> Vec<String> {
    let pages = fs::read_dir(root().join("docs")).unwrap().map(|entry| entry.unwrap().path());
    let pages = pages.chain([root().join("README.md")]);
    let mut all =
        Vec::from_iter(pages.flat_map(|page| commands(&fs::read_to_string(page).unwrap())));
    assert!(all.len() > 20);
    all.iter_mut().for_each(|command| *command = command.split(" #").next().unwrap().trim().into());
    all.sort();
    all.dedup();
    all
}

#[test]
fn every_command_is_understood() {
    all_commands().iter().for_each(|command| drop(parse(command)));
}

/// `command` with its placeholders filled in, and for a benchmark with one round of few workloads.
fn briefly(command: &str, folder: &Path) -> String {
    const NAME: &str = "sort/i64/random/8192";
    let baseline = fs::read_to_string(root().join(".ci/baseline")).unwrap();
    let (file, record) = (folder.join("files/a.parquet"), folder.join("run.json"));
    let fill = |word: &str| match word {
        "NAME" | "[FILTER]" => NAME.into(),
        "REV" | "main" => baseline.trim().into(),
        "FILE" => format!("{file:?}"),
        "DIR" => format!("{:?}", folder.join("files")),
        "KEYS" => "l_partkey".into(),
        "SQL" => "'l_partkey < 9'".into(),
        "A.json" | "B.json" => format!("{record:?}"),
        word => word.to_owned(),
    };
    let filled = Vec::from_iter(command.split(' ').map(fill)).join(" ");
    let filter = match command.split(' ').collect::<Vec<_>>()[..] {
        ["bench", "--suite", "scan", ..] => "by-arrow-rs/user",
        ["bench", "--suite", "rewrite", ..] => "100kB",
        ["bench", "--suite", "survey", ..] => "survey/tiny",
        ["bench", "--suite", "calls"] => "calls/bind",
        ["bench", "--threads", ..] => "sort/threads",
        ["bench", "--input", ..] => "input",
        ["bench", filter, ..] if !filter.starts_with("--") => &format!("--suite {NAME}"),
        ["bench", ..] | ["flamegraph"] => NAME,
        ["self-test", "verdicts"] => "--runs 1",
        ["self-test", "gate-unchanged"] => "--runs 1 cache/cleanup",
        ["self-test", "gate-faults"] => "--fault rescans",
        _ => "",
    };
    match command.starts_with("bench") {
        true => format!("{filled} {filter} --warmups 0 --repeats 1 --output {folder:?}"),
        false => format!("{filled} {filter}"),
    }
}

/// The tutorial has its own test. `.ci/run` itself runs the gate and `test`, which would recurse.
#[test]
#[ignore = "builds in release mode; .ci/run runs it"]
fn every_other_command_runs() {
    /// These build DataFusion or another tree, or take five minutes. They run if they contain `$SLOW`.
    const SLOW: [&str; 3] = ["bench --peers", "self-test gate", "advice"];
    let folder = tempfile::tempdir().unwrap();
    // This workload generates the small file that the placeholders stand for.
    run(parse(&briefly("bench --suite rewrite", folder.path()))).unwrap();
    let events: PathBuf = ask(Action::Fixture("events".into()), default_settings()).unwrap();
    let file = events.with_file_name("lineitem-1800.parquet");
    fs::create_dir(folder.path().join("files")).unwrap();
    fs::copy(file, folder.path().join("files/a.parquet")).unwrap();
    for command in all_commands() {
        let is_slow = SLOW.iter().any(|slow| command.starts_with(slow));
        if command.starts_with("bench layout")
            || command == "gate"
            || matches!(parse(&command), Command::Test(_))
            || is_slow && !std::env::var("SLOW").is_ok_and(|part| command.contains(&part))
        {
            continue;
        }
        let failures = run(parse(&briefly(&command, folder.path())));
        let failures = failures.unwrap_or_else(|error| panic!("{command}: {error:#}"));
        // Its findings are about wall time, which no test judges. Unequal outputs are an error.
        assert!(failures.is_empty() || command == "self-test verdicts", "{command}: {failures:?}");
    }
}

#[test]
#[ignore = "builds in release mode; .ci/run runs it"]
fn the_tutorials_commands_keep_the_row_groups_that_it_says() {
    let commands = commands(&fs::read_to_string(root().join("docs/layout.md")).unwrap());
    let expected = [2..=2, 1..=1, 2..=2, 1..=2];
    assert_eq!(commands.len(), expected.len());
    for (command, kept) in commands.iter().zip(expected) {
        let folder = tempfile::tempdir().unwrap();
        let brief = format!("--warmups 0 --repeats 1 --no-counts --output {:?}", folder.path());
        assert_eq!(run(parse(&format!("{command} {brief}"))).unwrap(), [""; 0]);
        let report = fs::read_to_string(folder.path().join("report.md")).unwrap();
        let mut rows = report.lines().map(|line| Vec::from_iter(line.split(" | ")));
        let header = rows.find(|cells| cells.contains(&"candidate groups")).unwrap();
        let column = header.iter().position(|&name| name == "candidate groups").unwrap();
        let row = rows.find(|cells| cells[0].contains("sorted-4096-zstd")).unwrap();
        assert!(kept.contains(&row[column].parse().unwrap()), "{command}: {row:?}");
    }
}
